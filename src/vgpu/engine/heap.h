/* The memory behind malloc and free in kernels. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* A buddy allocator whose records are outside the memory that kernels can damage. */
struct heap {
    pthread_mutex_t lock;
    size_t limit;
    char *base;     /* allocated on first use */
    unsigned order; /* it spans 2^order units */
    /* A binary tree over the units: 1 + the order of the largest free piece below each node. */
    uint8_t *largest;
};

void heap_init(struct heap *heap);
void heap_destroy(struct heap *heap);

/* Has no effect once the heap is in use, as in CUDA. */
void heap_set_limit(struct heap *heap, size_t bytes);

/* 0 when there is no room. */
uint64_t heap_allocate(struct heap *heap, uint64_t size);

/* False unless heap_allocate gave that address. */
bool heap_free(struct heap *heap, uint64_t address);
