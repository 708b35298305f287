#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Grows as it reads, because files in /proc have no size. */
static char *read_stream(FILE *stream, size_t limit, size_t *size)
{
    char *data = NULL;
    *size = 0;
    for (size_t capacity = 4096;; capacity = capacity > limit / 2 ? limit + 1 : capacity * 2) {
        char *grown = realloc(data, capacity + 1);
        if (!grown)
            break;
        data = grown;
        *size += fread(data + *size, 1, capacity - *size, stream);
        if (ferror(stream))
            break;
        if (*size > limit) {
            errno = EFBIG;
            break;
        }
        if (feof(stream)) {
            data[*size] = '\0';
            return data;
        }
    }
    free(data);
    return NULL;
}

char *file_read(const char *path, size_t limit, size_t *size, struct error *error)
{
    FILE *stream = fopen(path, "re");
    char *data = stream ? read_stream(stream, limit, size) : NULL;
    const int cause = errno;
    if (stream)
        fclose(stream);
    if (!data && cause == EFBIG)
        error_set(error, "%s is larger than the limit of %zu bytes", path, limit);
    else if (!data)
        error_set(error, "cannot read %s: %s", path, strerror(cause));
    errno = cause;
    return data;
}

static bool write_all(int descriptor, const char *data, size_t size)
{
    while (size > 0) {
        const ssize_t written = write(descriptor, data, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return false;
        data += written;
        size -= (size_t)written;
    }
    return true;
}

/* A rename is on disk only once its folder is. */
static bool sync_folder_of(char *path)
{
    const int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    const bool synced = fsync(folder) == 0;
    close(folder);
    return synced;
}

bool file_replace(const char *path, const void *data, size_t size, enum file_durability durability,
                  struct error *error)
{
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s" FILE_DRAFT_MARK "XXXXXX", path) >= (int)sizeof draft)
        return error_set(error, "cannot write %s: %s", path, strerror(ENAMETOOLONG));
    const int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0)
        return error_set(error, "cannot write %s: %s", path, strerror(errno));

    const bool durable = durability == FILE_DURABLE;
    bool written = fchmod(descriptor, 0644) == 0 && write_all(descriptor, data, size) &&
                   (!durable || fsync(descriptor) == 0);
    written &= close(descriptor) == 0;
    if (!written || rename(draft, path) != 0) {
        error_set(error, "cannot write %s: %s", path, strerror(errno));
        unlink(draft);
        return false;
    }
    if (durable && !sync_folder_of(draft))
        return error_set(error, "cannot flush %s to disk: %s", path, strerror(errno));
    return true;
}

bool file_make_folder(const char *path, struct error *error)
{
    char prefix[PATH_MAX];
    const size_t length = strlen(path);
    if (length >= sizeof prefix)
        return error_set(error, "cannot create %s: %s", path, strerror(ENAMETOOLONG));
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        snprintf(prefix, sizeof prefix, "%.*s", (int)end, path);
        struct stat folder;
        if (mkdir(prefix, 0755) == 0 && stat(prefix, &folder) == 0)
            chmod(prefix, folder.st_mode | 0755); /* a strict umask must not hide root's maps */
        else if (errno != EEXIST)
            return error_set(error, "cannot create %s: %s", prefix, strerror(errno));
    }
    return true;
}
