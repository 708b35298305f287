/* Runs whatever parses as PTX on the virtual GPU: no kernel may harm the host. */
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#include "vgpu/engine/engine.h"

enum {
    BUFFER_BYTES = 1 << 16,
    PATIENCE_NANOSECONDS = 5000000,
};

static void finish(void *ended, const struct vgpu_result *result)
{
    (void)result;
    sem_post(ended);
}

static void run_kernel(struct vgpu_device *device, struct vgpu_kernel *kernel, void *buffer)
{
    static void *parameters[VGPU_PARAMETER_BYTES / sizeof(void *) + 1];
    for (size_t i = 0; i < sizeof parameters / sizeof *parameters; i++)
        parameters[i] = buffer;
    sem_t ended;
    sem_init(&ended, 0, 0);
    struct error error;
    struct vgpu_launch launch = {.kernel = kernel,
                                 .parameters = parameters,
                                 .grid = {2, 1, 1},
                                 .block = {40, 1, 1},
                                 .dynamic_shared = 256,
                                 .done = finish,
                                 .context = &ended};
    if (vgpu_launch(device, &launch, &error) != CUDA_SUCCESS)
        return;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + PATIENCE_NANOSECONDS) / 1000000000;
    deadline.tv_nsec = (deadline.tv_nsec + PATIENCE_NANOSECONDS) % 1000000000;
    for (int late = sem_timedwait(&ended, &deadline); late; late = sem_wait(&ended))
        vgpu_cancel(device, CUDA_ERROR_LAUNCH_TIMEOUT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct vgpu_device *device;
    static void *buffer;
    struct error error;
    if (!device) {
        device = vgpu_device_create(&(struct vgpu_config){.sm_count = 1}, &error);
        buffer = vgpu_allocate(BUFFER_BYTES, NULL);
    }
    struct vgpu_module *module = vgpu_module_load(device, (const char *)data, size, &error);
    if (!module)
        return 0;
    for (unsigned i = 0; i < vgpu_module_kernel_count(module); i++)
        run_kernel(device, vgpu_module_kernel_at(module, i), buffer);
    vgpu_module_unload(module);
    return 0;
}
