/* A device, one buffer and kernels written inline, for the engine's tests. */
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct vgpu_device *device;
uint32_t *words;
struct job job;
static struct vgpu_module *modules[1024];
static unsigned module_count;

static void drop_device(void)
{
    if (device)
        vgpu_device_destroy(device);
    while (module_count)
        vgpu_module_unload(modules[--module_count]);
    device = NULL;
}

void reopen_device(struct vgpu_config config)
{
    struct error error;
    drop_device();
    device = vgpu_device_create(&config, &error);
    assert_non_null(device);
}

int open_device(void **state)
{
    (void)state;
    reopen_device((struct vgpu_config){.sm_count = SMS, .deadlock_ms = 50});
    words = vgpu_allocate(WORDS * sizeof *words, NULL);
    return !words;
}

int close_device(void **state)
{
    (void)state;
    drop_device();
    return !vgpu_release(words);
}

struct vgpu_module *load_module(const char *declarations)
{
    char *text;
    struct error error;
    assert_true(asprintf(&text, ".version 9.0 .target sm_90 .address_size 64 %s", declarations) >
                0);
    struct vgpu_module *module = vgpu_module_load(device, text, strlen(text), &error);
    free(text);
    if (!module)
        fail_msg("%s", error.message);
    assert_true(module_count < COUNT_OF(modules));
    return modules[module_count++] = module;
}

struct vgpu_kernel *kernel_of(const char *declarations, const char *body, ...)
{
    char *statements, *text;
    va_list arguments;
    va_start(arguments, body);
    int size = vasprintf(&statements, body, arguments);
    va_end(arguments);
    assert_true(size >= 0);
    assert_true(
        asprintf(&text,
                 "%s .entry k(.param .u64 buffer) { .reg .b32 a, b, c, id; .reg .pred p, q; "
                 ".reg .b64 x, y, words, own; ld.param.u64 words, [buffer]; "
                 "mov.u32 a, %%ctaid.x; mov.u32 b, %%ntid.x; mov.u32 c, %%tid.x; "
                 "mad.lo.u32 id, a, b, c; mad.wide.u32 own, id, 4, words;\n%s\n}",
                 declarations, statements) > 0);
    struct vgpu_kernel *kernel = vgpu_module_kernel(load_module(text), "k");
    free(statements);
    free(text);
    return kernel;
}

struct vgpu_launch launch_of(struct vgpu_kernel *kernel, unsigned blocks, unsigned threads)
{
    return (struct vgpu_launch){
        .kernel = kernel, .parameters = &words, .grid = {blocks, 1, 1}, .block = {threads, 1, 1}};
}

CUresult run_launch(struct vgpu_launch launch)
{
    job_start(&job, device, launch);
    return job_wait(&job);
}

void await_word(unsigned index)
{
    for (unsigned waited = 0; !__atomic_load_n(&words[index], __ATOMIC_ACQUIRE); waited++) {
        assert_true(waited < 60000);
        usleep(1000);
    }
}

uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * limit >> 32);
}
