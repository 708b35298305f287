/* The ranges of the host's memory that kernels may touch. */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "vgpu/engine/state.h"

enum {
    ALIGNMENT = 512,
    PAGE = 4096,
    MAPPED_SIZE = 128 << 10, /* and up: straight from the kernel, which zeroes it lazily */
    HUGE_PAGE = 2 << 20,
    /* Belongs to no range, so that an overrun is an error and not another buffer's damage. */
    SMALL_GAP = PAGE,
    MAPPED_GAP = 1 << 20,
};

_Atomic uint64_t range_generation;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static void *ranges;

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const struct vgpu_range *a = left, *b = right;
    uintptr_t a_base = (uintptr_t)a->base, b_base = (uintptr_t)b->base;
    if (a_base < b_base)
        return b_base - a_base >= a->size ? -1 : 0;
    return a_base > b_base && a_base - b_base >= b->size;
}

static bool add_range(struct vgpu_range range)
{
    struct vgpu_range *copy = malloc(sizeof *copy);
    if (!copy)
        return false;
    *copy = range;
    pthread_rwlock_wrlock(&lock);
    struct vgpu_range **entry = tsearch(copy, &ranges, compare);
    bool added = entry && *entry == copy;
    pthread_rwlock_unlock(&lock);
    if (!added)
        free(copy);
    return added;
}

static void *obtain(size_t size)
{
    if (size < MAPPED_SIZE) {
        size_t alignment = size < PAGE ? ALIGNMENT : PAGE;
        void *base = aligned_alloc(alignment, align_up(size + SMALL_GAP, alignment));
        return base ? memset(base, 0, size) : NULL;
    }
    if (size > SIZE_MAX / 2)
        return NULL;
    void *base =
        mmap(NULL, size + MAPPED_GAP, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return NULL;
    if (size >= HUGE_PAGE)
        madvise(base, size, MADV_HUGEPAGE);
    return base;
}

static void give_back(void *base, size_t size)
{
    if (size < MAPPED_SIZE)
        free(base);
    else
        munmap(base, size + MAPPED_GAP);
}

void *vgpu_allocate(size_t size, void *owner)
{
    void *base = obtain(size);
    if (base && !add_range((struct vgpu_range){.base = base, .size = size, .owner = owner})) {
        give_back(base, size);
        return NULL;
    }
    return base;
}

bool vgpu_register(void *base, size_t size, void *owner)
{
    return add_range(
        (struct vgpu_range){.base = base, .size = size, .registered = true, .owner = owner});
}

bool vgpu_release(void *base)
{
    struct vgpu_range key = {.base = base, .size = 1}, *range = NULL;
    pthread_rwlock_wrlock(&lock);
    struct vgpu_range **entry = tfind(&key, &ranges, compare);
    if (entry && (*entry)->base == base) {
        range = *entry;
        tdelete(&key, &ranges, compare);
        range_generation++;
    }
    pthread_rwlock_unlock(&lock);
    if (!range)
        return false;
    if (!range->registered)
        give_back(base, range->size);
    free(range);
    return true;
}

bool vgpu_find_range(const void *address, struct vgpu_range *range)
{
    struct vgpu_range key = {.base = (char *)address, .size = 1};
    pthread_rwlock_rdlock(&lock);
    struct vgpu_range **entry = tfind(&key, &ranges, compare);
    if (entry)
        *range = **entry;
    pthread_rwlock_unlock(&lock);
    return entry;
}
