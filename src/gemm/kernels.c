#include "gemm/kernels.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/param.h>

#include "driver/symbols.h"

extern const unsigned char checksums_image[], replays_image[];

static const char *const names[KERNEL_COUNT] = {
    [KERNEL_CHECKSUMS_OPEN] = "cushion_checksums_open",
    [KERNEL_CHECKSUMS_WEIGH] = "cushion_checksums_weigh",
    [KERNEL_CHECKSUMS_JUDGE] = "cushion_checksums_judge",
    [KERNEL_REPLAYS_OPEN] = "cushion_replays_open",
    [KERNEL_REPLAYS_DIGEST] = "cushion_replays_digest",
    [KERNEL_REPLAYS_DIGEST_INPUTS] = "cushion_replays_digest_inputs",
    [KERNEL_REPLAYS_SETTLE] = "cushion_replays_settle",
};

static CUkernel kernels[KERNEL_COUNT];
static struct error load_error;

/* These go the program's way, through the fence if there is one. */
static __typeof__(cuLaunchKernel) *launch;
static __typeof__(cuStreamWaitEvent) *wait_for_event;

static void *as_the_program_binds(const char *name, void *otherwise)
{
    void *found = system_dlsym()(RTLD_DEFAULT, name);
    dlerror();
    return found ? found : otherwise;
}

static void load_libraries(void)
{
    launch = as_the_program_binds("cuLaunchKernel", (void *)cuda.cuLaunchKernel);
    wait_for_event = as_the_program_binds("cuStreamWaitEvent", (void *)cuda.cuStreamWaitEvent);
    CUlibrary library = NULL;
    for (int i = 0; i < KERNEL_COUNT; i++) {
        const void *image = i == KERNEL_CHECKSUMS_OPEN ? checksums_image
                            : i == KERNEL_REPLAYS_OPEN ? replays_image
                                                       : NULL;
        if ((image && !DRIVER_CALL(&load_error, cuLibraryLoadData, &library, image, NULL, NULL, 0,
                                   NULL, NULL, 0)) ||
            !DRIVER_CALL(&load_error, cuLibraryGetKernel, &kernels[i], library, names[i]))
            return;
    }
}

bool kernels_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_libraries);
    if (load_error.message[0]) {
        *error = load_error;
        return false;
    }
    CUfunction function;
    for (int i = 0; i < KERNEL_COUNT; i++)
        if (!DRIVER_CALL(error, cuKernelGetFunction, &function, kernels[i]))
            return false;
    return true;
}

void kernel_launch(struct queue *queue, enum check_kernel kernel, int64_t blocks,
                   const struct check_job *job, void *more)
{
    if (queue->result == CUDA_SUCCESS)
        queue->result =
            launch((CUfunction)kernels[kernel], (unsigned)MAX(blocks, 1), 1, 1, CHECK_THREADS, 1, 1,
                   0, queue->stream, (void *[]){(void *)job, more}, NULL);
}

void queue_wait(struct queue *later, CUevent event)
{
    if (later->result == CUDA_SUCCESS)
        later->result = wait_for_event(later->stream, event, 0);
}

void queue_record(struct queue *queue, CUevent event)
{
    if (queue->result == CUDA_SUCCESS)
        queue->result = cuda.cuEventRecord(event, queue->stream);
}
