#include "vgpu/card/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/paths.h"

#define MAGIC UINT64_C(0x3164726163687363)

/* A change is written to the spare state, and one store then makes that the current one. So the
 * lock of a process that has died can be taken over with nothing to repair. */
struct card_image {
    _Atomic uint64_t magic; /* set last */
    pthread_mutex_t lock;
    _Atomic unsigned version;
    struct card_state states[2];
};

static bool cannot_use(const char *path, struct error *error)
{
    return error_set(error, "cannot use %s: %s", path, strerror(errno));
}

static bool is_foreign(const char *path, struct error *error)
{
    return error_set(error, "%s is not a virtual card's file; delete it", path);
}

static void switch_on(struct card_image *image)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&image->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    image->magic = MAGIC;
}

static void unmap(struct card_file *file)
{
    if (file->image)
        munmap(file->image, sizeof *file->image);
    file->image = NULL;
}

/* Also finishes a file whose maker was killed. */
static bool map_locked(struct card_file *file, int descriptor, struct error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return cannot_use(file->path, error);
    if (status.st_size && status.st_size != sizeof *file->image)
        return is_foreign(file->path, error);
    if (!status.st_size && (errno = posix_fallocate(descriptor, 0, sizeof *file->image)))
        return cannot_use(file->path, error);
    void *image =
        mmap(NULL, sizeof *file->image, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (image == MAP_FAILED)
        return cannot_use(file->path, error);
    file->image = image;
    file->inode = status.st_ino;
    if (!file->image->magic)
        switch_on(file->image);
    return true;
}

static bool map(struct card_file *file, struct error *error)
{
    const int descriptor = open(file->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
    if (descriptor < 0)
        return cannot_use(file->path, error);
    const bool mapped = TEMP_FAILURE_RETRY(flock(descriptor, LOCK_EX)) == 0
                            ? map_locked(file, descriptor, error)
                            : cannot_use(file->path, error);
    flock(descriptor, LOCK_UN); /* the mapping would keep it */
    close(descriptor);
    return mapped;
}

static bool find_path(struct card_file *file, struct error *error)
{
    struct path state, folder, path;
    if (!path_of_state(&state, error) || !path_format(&folder, error, "%s/virtual", state.text) ||
        !path_format(&path, error, "%s/%s.card", folder.text, file->uuid.text) ||
        !file_make_folder(folder.text, error))
        return false;
    file->path = strdup(path.text);
    return file->path || cannot_use(path.text, error);
}

static bool is_mapped(const struct card_file *file)
{
    struct stat status;
    return file->image && stat(file->path, &status) == 0 && status.st_ino == file->inode &&
           status.st_size == sizeof *file->image;
}

static bool lock(struct card_file *file, struct card_state *state, struct error *error)
{
    struct card_image *image = file->image;
    if (image->magic != MAGIC)
        return is_foreign(file->path, error);
    int failure = pthread_mutex_lock(&image->lock);
    if (failure == EOWNERDEAD)
        failure = pthread_mutex_consistent(&image->lock);
    if (failure)
        return is_foreign(file->path, error);
    *state = image->states[image->version % 2];
    return true;
}

bool card_file_begin(struct card_file *file, struct card_state *state, struct error *error)
{
    if (!is_mapped(file)) {
        card_file_close(file);
        if (!find_path(file, error) || !map(file, error))
            return false;
    }
    return lock(file, state, error);
}

void card_file_end(struct card_file *file, const struct card_state *state)
{
    struct card_image *image = file->image;
    image->states[(image->version + 1) % 2] = *state;
    image->version++;
    pthread_mutex_unlock(&image->lock);
}

bool card_file_read(struct card_file *file, struct card_state *state, struct error *error)
{
    if (!card_file_begin(file, state, error))
        return false;
    pthread_mutex_unlock(&file->image->lock);
    return true;
}

void card_file_close(struct card_file *file)
{
    unmap(file);
    free(file->path);
    file->path = NULL;
}

bool card_state_read(const char *path, struct card_state *state, struct error *error)
{
    *state = (struct card_state){0};
    if (access(path, F_OK) != 0)
        return errno == ENOENT || cannot_use(path, error);
    struct card_file file = {.path = (char *)path};
    const bool read = map(&file, error) && lock(&file, state, error);
    if (read)
        pthread_mutex_unlock(&file.image->lock);
    unmap(&file);
    return read;
}

/* A user locks the byte at its process id, and the system lets go of that however it ends. */
int card_file_hold(const struct card_file *file, struct error *error)
{
    struct flock byte = {.l_type = F_RDLCK, .l_start = getpid(), .l_len = 1};
    const int descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0 && fcntl(descriptor, F_OFD_SETLK, &byte) == 0)
        return descriptor;
    cannot_use(file->path, error);
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

bool card_file_next_user(const struct card_file *file, pid_t *pid, struct error *error)
{
    const int descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return cannot_use(file->path, error);
    const off_t first = *pid + 1;
    bool asked = true;
    *pid = 0;
    /* The system names any one lock in a range, so narrow it until there is none. */
    for (off_t end = INT32_MAX; end > first; end = *pid) {
        struct flock range = {.l_type = F_WRLCK, .l_start = first, .l_len = end - first};
        asked = fcntl(descriptor, F_OFD_GETLK, &range) == 0 || cannot_use(file->path, error);
        if (!asked || range.l_type == F_UNLCK || range.l_start < first)
            break;
        *pid = (pid_t)range.l_start;
    }
    close(descriptor);
    return asked;
}
