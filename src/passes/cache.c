/* An entry is two checksummed zstd frames: the whole key, and the value. So a hit is never a hash
 * collision, and damage is a miss. Entries appear by rename, which needs no lock. */
#include "passes/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>
#include <zstd.h>

#include "base/file.h"
#include "base/paths.h"

enum {
    MAX_FRAME = 1 << 30,
    MAX_ENTRIES = 2048, /* keeps trimming quick */
};

static bool path_of_entry(const struct cache *cache, struct bytes key, struct path *folder,
                          struct path *entry)
{
    struct error ignored;
    unsigned hash = 0;
    HASH_VALUE(key.data, key.size, hash);
    return key.size <= MAX_FRAME && path_of_cache(folder, cache->name, &ignored) &&
           path_format(entry, &ignored, "%s/%08x-%zx", folder->text, hash, key.size);
}

/* Unpacks the frame at the start of `rest`, and moves past it. */
static char *take_frame(struct bytes *rest, size_t *size)
{
    const size_t packed = ZSTD_findFrameCompressedSize(rest->data, rest->size);
    *size = ZSTD_getFrameContentSize(rest->data, rest->size);
    char *data = ZSTD_isError(packed) || *size > MAX_FRAME ? NULL : malloc(*size + 1);
    if (!data || ZSTD_decompress(data, *size, rest->data, packed) != *size) {
        free(data);
        return NULL;
    }
    data[*size] = '\0';
    *rest = (struct bytes){(const char *)rest->data + packed, rest->size - packed};
    return data;
}

char *cache_load(const struct cache *cache, struct bytes key, size_t *size)
{
    struct path folder;
    struct path path;
    struct error ignored;
    struct bytes rest = {0};
    char *entry = path_of_entry(cache, key, &folder, &path)
                      ? file_read(path.text, cache->capacity, &rest.size, &ignored)
                      : NULL;
    rest.data = entry;
    char *stored_key = entry ? take_frame(&rest, size) : NULL;
    const bool is_ours = stored_key && *size == key.size && !memcmp(stored_key, key.data, key.size);
    free(stored_key);
    char *value = is_ours ? take_frame(&rest, size) : NULL;
    free(entry);
    if (value)
        utimensat(AT_FDCWD, path.text, NULL, 0);
    return value;
}

struct stored_file {
    int64_t used_ns;
    size_t size;
    const char *name;
};

static int newest_first(const void *a, const void *b)
{
    const int64_t first = ((const struct stored_file *)a)->used_ns;
    const int64_t second = ((const struct stored_file *)b)->used_ns;
    return (first < second) - (first > second);
}

/* Drafts that killed processes left behind age and go like any entry. */
static void trim(const struct cache *cache, int folder)
{
    struct dirent **names = NULL;
    const int name_count = scandirat(folder, ".", &names, NULL, NULL);
    struct stored_file *files = name_count > 0 ? calloc((size_t)name_count, sizeof *files) : NULL;
    size_t count = 0;
    for (int i = 0; files && i < name_count; i++) {
        struct stat status;
        if (fstatat(folder, names[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            files[count++] =
                (struct stored_file){status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec,
                                     (size_t)status.st_size, names[i]->d_name};
    }
    if (files)
        qsort(files, count, sizeof *files, newest_first);
    for (size_t i = 0, total = 0; i < count; i++) {
        total += files[i].size;
        if (total > cache->capacity || i >= MAX_ENTRIES)
            unlinkat(folder, files[i].name, 0);
    }
    free(files);
    for (int i = 0; i < name_count; i++)
        free(names[i]);
    free((void *)names);
}

/* Returns the malloc'ed entry, or NULL. */
static char *pack(struct bytes key, struct bytes value, size_t *size)
{
    const struct bytes parts[] = {key, value};
    const size_t capacity = ZSTD_compressBound(key.size) + ZSTD_compressBound(value.size);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    char *entry = context ? malloc(capacity) : NULL;
    *size = 0;
    for (int i = 0; entry && i < 2; i++) {
        ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
        const size_t packed =
            ZSTD_compress2(context, entry + *size, capacity - *size, parts[i].data, parts[i].size);
        *size += packed;
        if (ZSTD_isError(packed)) {
            free(entry);
            entry = NULL;
        }
    }
    ZSTD_freeCCtx(context);
    return entry;
}

void cache_store(const struct cache *cache, struct bytes key, struct bytes value)
{
    struct path folder;
    struct path path;
    struct error ignored;
    if (!path_of_entry(cache, key, &folder, &path) || !file_make_folder(folder.text, &ignored))
        return;
    const int descriptor = open(folder.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return;
    /* Entries hold the user's code, and the state folder may be one that everyone can read. */
    size_t size = 0;
    char *entry = fchmod(descriptor, S_IRWXU) == 0 ? pack(key, value, &size) : NULL;
    if (entry && size <= cache->capacity &&
        file_replace(path.text, entry, size, FILE_DISPOSABLE, &ignored))
        trim(cache, descriptor);
    free(entry);
    close(descriptor);
}
