/* The memory behind malloc and free in kernels. */
#include "vgpu/engine/heap.h"

#include <stdlib.h>
#include <string.h>

#include "vgpu/engine/engine.h"

enum {
    UNIT = 16,
    DEFAULT_LIMIT = 8 << 20,
    MAX_ORDER = 32,
};

void heap_init(struct heap *heap)
{
    *heap = (struct heap){.limit = DEFAULT_LIMIT};
    pthread_mutex_init(&heap->lock, NULL);
}

void heap_destroy(struct heap *heap)
{
    if (heap->base)
        vgpu_release(heap->base);
    free(heap->largest);
    pthread_mutex_destroy(&heap->lock);
}

void heap_set_limit(struct heap *heap, size_t bytes)
{
    pthread_mutex_lock(&heap->lock);
    if (!heap->base)
        heap->limit = bytes;
    pthread_mutex_unlock(&heap->lock);
}

static unsigned order_of(uint64_t bytes)
{
    unsigned order = 0;
    while (order <= MAX_ORDER && (uint64_t)UNIT << order < bytes)
        order++;
    return order;
}

static bool open_heap(struct heap *heap)
{
    heap->order = order_of(heap->limit) + 1; /* pieces are rounded up to as much as double */
    heap->largest = heap->order <= MAX_ORDER ? malloc((size_t)2 << heap->order) : NULL;
    heap->base = heap->largest ? vgpu_allocate((size_t)UNIT << heap->order, NULL) : NULL;
    if (!heap->base) {
        free(heap->largest);
        heap->largest = NULL;
        return false;
    }
    for (unsigned depth = 0; depth <= heap->order; depth++)
        memset(heap->largest + ((size_t)1 << depth), (int)(heap->order - depth + 1),
               (size_t)1 << depth);
    return true;
}

/* Sets a node of that order, and brings its ancestors up to date. */
static void mark(struct heap *heap, size_t node, unsigned order, unsigned largest)
{
    heap->largest[node] = (uint8_t)largest;
    for (; node > 1; node /= 2, order++) {
        unsigned own = heap->largest[node], buddy = heap->largest[node ^ 1];
        bool both_free = own == order + 1 && buddy == own;
        heap->largest[node / 2] = (uint8_t)((own > buddy ? own : buddy) + both_free);
    }
}

uint64_t heap_allocate(struct heap *heap, uint64_t size)
{
    unsigned order = order_of(size);
    uint64_t address = 0;
    pthread_mutex_lock(&heap->lock);
    if (size <= heap->limit && (heap->base || open_heap(heap)) && heap->largest[1] > order) {
        size_t node = 1;
        for (unsigned at = heap->order; at > order; at--)
            node = 2 * node + (heap->largest[2 * node] <= order);
        mark(heap, node, order, 0);
        address = (uintptr_t)heap->base + ((node << order) - ((size_t)1 << heap->order)) * UNIT;
    }
    pthread_mutex_unlock(&heap->lock);
    return address;
}

bool heap_free(struct heap *heap, uint64_t address)
{
    bool freed = false;
    pthread_mutex_lock(&heap->lock);
    uint64_t offset = address - (uintptr_t)heap->base, units = (uint64_t)1 << heap->order;
    if (heap->base && offset % UNIT == 0 && offset / UNIT < units) {
        /* The piece is the lowest full node above its first unit. */
        size_t node = units + offset / UNIT;
        unsigned order = 0;
        for (; heap->largest[node] && node % 2 == 0; node /= 2)
            order++;
        freed = !heap->largest[node];
        if (freed)
            mark(heap, node, order, order + 1);
    }
    pthread_mutex_unlock(&heap->lock);
    return freed;
}
