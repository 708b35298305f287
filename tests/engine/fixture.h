/* A device, one buffer and kernels written inline, for the engine's tests. */
#pragma once

#include "job.h"
#include "support/test.h"

enum {
    SMS = 8,
    WORDS = 4096
};

extern struct vgpu_device *device;
extern uint32_t *words; /* zeroed device memory, the kernels' one parameter */
extern struct job job;

int open_device(void **state);
int close_device(void **state);
#define DEVICE_TEST(test) cmocka_unit_test_setup_teardown(test, open_device, close_device)

/* Replaces the device, and drops its modules. */
void reopen_device(struct vgpu_config config);

struct vgpu_module *load_module(const char *declarations);

/* A kernel named k, from `declarations` at module level and a body that starts on line 2. The body
 * has the registers a, b, c (32 bits), x, y (64), p, q; `words`; `id`, the thread's number in a
 * grid of one dimension; and `own`, the address of words[id]. */
struct vgpu_kernel *kernel_of(const char *declarations, const char *body, ...)
    __attribute__((format(printf, 2, 3)));

struct vgpu_launch launch_of(struct vgpu_kernel *kernel, unsigned blocks, unsigned threads);

/* Runs it as `job`. */
CUresult run_launch(struct vgpu_launch launch);

/* Waits, for at most a minute, until a kernel has made the word nonzero. */
void await_word(unsigned index);

/* A seeded number below the limit. */
uint32_t random_below(uint64_t *state, uint32_t limit);
