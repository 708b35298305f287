#include "passes/machine.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "passes/inject.h"

static sem_t grid_ended;

void machine_reset(struct machine *machine)
{
    memset(machine->mirror, 0, sizeof *machine->mirror);
    memset(machine->run, 0, sizeof *machine->run);
    *machine->state = (struct injection_state){.mirror = (uintptr_t)machine->mirror,
                                               .run_claims = (uintptr_t)machine->run->claims};
}

int machine_start(void **state)
{
    static struct machine machine;
    struct error error;
    machine = (struct machine){
        .device = vgpu_device_create(&(struct vgpu_config){.sm_count = SMS}, &error),
        .state = vgpu_allocate(sizeof *machine.state, NULL),
        .mirror = vgpu_allocate(sizeof *machine.mirror, NULL),
        .run = vgpu_allocate(sizeof *machine.run, NULL),
        .in = vgpu_allocate(THREADS * sizeof(uint32_t), NULL),
        .out = vgpu_allocate(THREADS * sizeof(uint32_t), NULL)};
    for (unsigned i = 0; i < THREADS; i++)
        memcpy(&machine.in[i], &(float){(float)i + 1}, sizeof(float));
    machine_reset(&machine);
    *state = &machine;
    return sem_init(&grid_ended, 0, 0);
}

int machine_stop(void **state)
{
    struct machine *machine = *state;
    vgpu_device_destroy(machine->device);
    vgpu_release(machine->state);
    vgpu_release(machine->mirror);
    vgpu_release(machine->run);
    vgpu_release(machine->in);
    vgpu_release(machine->out);
    return sem_destroy(&grid_ended);
}

static void note_end(void *machine, const struct vgpu_result *result)
{
    ((struct machine *)machine)->status = result->status;
    if (result->status != CUDA_SUCCESS)
        print_message("%s\n", result->message);
    sem_post(&grid_ended);
}

static char *instrumented_text(const struct machine *machine, const char *spec, const char *top,
                               const char *body)
{
    static struct fault_list faults;
    char whole[4096];
    snprintf(
        whole, sizeof whole,
        "mov.u32 %%r7, %%ctaid.x; mov.u32 %%r8, %%ntid.x; mov.u32 %%r9, %%tid.x;"
        "mad.lo.u32 %%r9, %%r7, %%r8, %%r9; mad.wide.u32 %%in, %%r9, 4, %%in;"
        "mad.wide.u32 %%out, %%r9, 4, %%out; ld.global.b32 %%r0, [%%in]; mov.b32 %%f0, %%r0; %s",
        body);
    struct ptx_module *module = parse_kernel(top, whole);
    const struct injection injection = {.faults = &faults, .real_card = machine->real_card};
    struct error error;
    if (spec && (!faults_parse(&faults, spec, &error) ||
                 inject_faults(module, &injection, &error) != PASS_CHANGED))
        fail_msg("%s: %s", spec, error.message);
    char *text = print(module);
    ptx_free(module);
    return text;
}

void machine_run(struct machine *machine, const char *spec, const char *top, const char *body,
                 unsigned blocks, unsigned threads)
{
    struct error error;
    char *text = instrumented_text(machine, spec, top, body);
    struct vgpu_module *module = vgpu_module_load(machine->device, text, strlen(text), &error);
    free(text);
    assert_non_null(module);
    size_t size = 0;
    void **symbol = vgpu_module_variable(module, INJECTION_SYMBOL, &size);
    if (symbol)
        *symbol = machine->state;
    memset(machine->out, 0, THREADS * sizeof(uint32_t));
    const void *parameters[] = {machine->in, machine->out};
    const struct vgpu_launch launch = {.kernel = vgpu_module_kernel(module, "k"),
                                       .parameters = (const void *)parameters,
                                       .grid = {blocks, 1, 1},
                                       .block = {threads, 1, 1},
                                       .done = note_end,
                                       .context = machine};
    assert_int_equal(vgpu_launch(machine->device, &launch, &error), CUDA_SUCCESS);
    vgpu_host_waits(machine->device, true);
    sem_wait(&grid_ended);
    vgpu_host_waits(machine->device, false);
    vgpu_module_unload(module);
}
