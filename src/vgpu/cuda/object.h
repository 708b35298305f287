/* The driver's one lock, and the objects behind its handles. A handle is the object's address, and
 * is looked up before use, so that a stale or foreign one is an error and not a crash. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

#include "vgpu/cuda/device.h"

/* The lock nests, so one entry point may call another. */
bool driver_lock(void);
void driver_unlock(const bool *locked);

/* Holds the lock until the end of the enclosing block. */
#define LOCK() __attribute__((cleanup(driver_unlock))) const bool locked = driver_lock()

/* The first line of an entry point. */
#define ENTER()                                                                                    \
    TRY(driver_ready());                                                                           \
    LOCK()

/* Runs something slow, or the program's code, with the lock released. */
void driver_run_unlocked(void (*function)(void *), void *argument);

struct object_type {
    size_t size;
    void (*clean_up)(void *object); /* frees what it holds; may be NULL */
};

/* The first member of whatever has a handle. */
struct object {
    void *handle;
    const struct object_type *type;
    uint64_t id; /* never used again, unlike the address */
    UT_hash_handle hh;
    struct object **owner; /* a list whose members end together, or NULL */
    struct object *prev, *next;
};

/* Zeroed but for its header; NULL when out of memory. */
void *object_create(const struct object_type *type, struct object **owner);
void object_destroy(void *handle);
void object_destroy_all(struct object **owner);

bool object_is(const void *handle, const struct object_type *type);

#define REQUIRE_HANDLE(handle, type)                                                               \
    TRY(object_is(handle, &(type)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE)
#define REQUIRE_MEMORY(pointer) TRY((pointer) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY)

/* Sleeps, with the lock released, until the condition is signalled. */
void driver_wait(pthread_cond_t *condition);
