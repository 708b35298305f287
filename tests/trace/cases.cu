/* Programs whose calls and work are known, to be traced. Each exits with 1 if its result is wrong.
 */
#include <cupti_activity.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BLOCKS = 256,
    THREADS = 32,
    COUNT = BLOCKS * THREADS,
    BYTES = COUNT * sizeof(float),
};

namespace cases
{
__global__ void add(float *numbers, float amount)
{
    numbers[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}
} // namespace cases

static float *on_gpu, *pinned, pageable[COUNT];
static cudaStream_t first, second;

static void set_up()
{
    cudaMalloc(&on_gpu, BYTES);
    cudaMallocHost(&pinned, BYTES);
    cudaStreamCreate(&first);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaMemcpy(on_gpu, pageable, BYTES, cudaMemcpyHostToDevice);
}

static void add_one(cudaStream_t stream, int blocks = BLOCKS)
{
    cases::add<<<blocks, THREADS, 0, stream>>>(on_gpu, 1);
}

static bool all_are(float wanted, int count = COUNT)
{
    for (int i = 0; i < count; i++)
        if (pinned[i] != wanted)
            return false;
    return cudaGetLastError() == cudaSuccess;
}

static void fetch(cudaStream_t stream)
{
    cudaMemcpyAsync(pinned, on_gpu, BYTES, cudaMemcpyDeviceToHost, stream);
}

static bool pipeline()
{
    set_up();
    cudaEvent_t added;
    cudaEventCreate(&added);
    cudaMemsetAsync(on_gpu, 0, BYTES / 2, first);
    add_one(first);
    cudaEventRecord(added, first);
    cudaStreamWaitEvent(second, added);
    fetch(second);
    cudaStreamSynchronize(second);
    return all_are(1);
}

static bool graph()
{
    set_up();
    cudaGraph_t captured;
    cudaGraphExec_t exec;
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    add_one(first);
    add_one(first);
    fetch(first);
    cudaStreamEndCapture(first, &captured);
    cudaGraphInstantiate(&exec, captured);
    cudaGraphLaunch(exec, first);
    cudaStreamSynchronize(first);
    return all_are(2);
}

static bool launches()
{
    set_up();
    for (int i = 0, most; i < 5; i++)
        cudaDeviceGetAttribute(&most, cudaDevAttrMaxThreadsPerBlock, 0);
    for (int i = 0; i < 50; i++)
        add_one(first, 1);
    fetch(first);
    cudaStreamSynchronize(first);
    return all_are(50, THREADS);
}

static bool two_uploads()
{
    set_up();
    cudaMemcpyAsync(on_gpu, pinned, BYTES / 2, cudaMemcpyHostToDevice, first);
    cudaMemcpyAsync(on_gpu + COUNT / 2, pinned, BYTES / 2, cudaMemcpyHostToDevice, second);
    return cudaDeviceSynchronize() == cudaSuccess;
}

/* Waits for the first GPU after it last gave work to the second. */
static bool two_gpus()
{
    set_up();
    cudaMemcpyAsync(on_gpu, pinned, BYTES, cudaMemcpyHostToDevice, second);
    void *other;
    cudaSetDevice(1);
    cudaMalloc(&other, BYTES);
    cudaMemset(other, 0, BYTES);
    cudaSetDevice(0);
    cudaDeviceSynchronize();
    cudaSetDevice(1);
    return cudaDeviceSynchronize() == cudaSuccess;
}

/* Its first launch is a captured one. */
static bool captures_first()
{
    cudaGraph_t captured;
    cudaGraphExec_t exec;
    cudaMalloc(&on_gpu, BYTES);
    cudaStreamCreate(&first);
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    add_one(first);
    cudaStreamEndCapture(first, &captured);
    cudaGraphInstantiate(&exec, captured);
    cudaGraphLaunch(exec, first);
    return cudaStreamSynchronize(first) == cudaSuccess && cudaGetLastError() == cudaSuccess;
}

/* The second stream is likely to get the handle of the first. */
static bool renews_stream()
{
    set_up();
    for (int i = 0; i < 2; i++) {
        cudaStreamDestroy(first);
        cudaStreamCreate(&first);
        add_one(first, 1);
        cudaStreamSynchronize(first);
    }
    return cudaGetLastError() == cudaSuccess;
}

static void *poll(void *)
{
    for (int i = 0; i < 20000; i++)
        cudaStreamQuery(cudaStreamPerThread);
    return NULL;
}

static bool threads()
{
    set_up();
    pthread_t all[4];
    for (pthread_t &thread : all)
        pthread_create(&thread, NULL, poll, NULL);
    for (pthread_t thread : all)
        pthread_join(thread, NULL);
    return true;
}

/* Dies once its kernel is in the file. */
static bool killed()
{
    pipeline();
    static char text[1 << 20];
    for (int tries = 0; tries < 6000 && !strstr(text, "cases::add"); tries++) {
        usleep(10000);
        const int file = open("t.json", O_RDONLY);
        if (read(file, text, sizeof text - 1) < 0)
            return false;
        close(file);
    }
    return raise(SIGKILL) == 0;
}

static bool forks()
{
    const bool right = pipeline();
    if (fork() == 0)
        exit(0);
    return wait(NULL) > 0 && right;
}

/* As a worker of Python's multiprocessing does, after a child of vfork did the same. */
static bool leaves()
{
    const bool right = pipeline();
    // NOLINTNEXTLINE(*unsafe-functions,cert-msc*,*insecureAPI.vfork): it is what is tested
    if (vfork() == 0)
        _exit(0);
    _exit(right && wait(NULL) > 0 && pipeline() ? 0 : 1);
}

/* From a signal handler, in a thread that has been cancelled. */
static bool leaves_abruptly()
{
    signal(SIGUSR1, _Exit);
    return pipeline() && pthread_cancel(pthread_self()) == 0 && raise(SIGUSR1) == 0;
}

static bool copies_batch()
{
    set_up();
    cudaMemcpy3DBatchOp copies[2] = {};
    for (size_t i = 0; i < 2; i++) {
        copies[i].src.type = copies[i].dst.type = cudaMemcpyOperandTypePointer;
        copies[i].src.op.ptr.ptr = pinned;
        copies[i].dst.op.ptr.ptr = on_gpu + i * COUNT / 2;
        copies[i].extent = {64, 8, 2 + i};
        copies[i].srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    }
    return cudaMemcpy3DBatchAsync(2, copies, 0, first) == cudaSuccess &&
           cudaStreamSynchronize(first) == cudaSuccess;
}

static bool resets()
{
    return pipeline() && cudaDeviceReset() == cudaSuccess && pipeline();
}

static void ignore(void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *)
{
}

static bool profiled()
{
    CUpti_SubscriberHandle handle;
    CUpti_SubscriberParams params = {CUpti_SubscriberParams_STRUCT_SIZE, "a rival", NULL, 0};
    void *cupti = dlopen("libcupti.so.13", RTLD_LAZY);
    const auto subscribe = (decltype(&cuptiSubscribe_v2))dlsym(cupti, "cuptiSubscribe_v2");
    return subscribe && subscribe(&handle, ignore, NULL, &params) == CUPTI_SUCCESS && pipeline();
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = (uint8_t *)calloc(1, *size = 1 << 20);
    *most_records = 0;
}

static void drop_buffer(CUcontext, uint32_t, uint8_t *, size_t, size_t)
{
}

/* Takes the records without asking to subscribe. */
static bool profiled_later()
{
    set_up();
    void *cupti = dlopen("libcupti.so.13", RTLD_LAZY);
    const auto take =
        (decltype(&cuptiActivityRegisterCallbacks))dlsym(cupti, "cuptiActivityRegisterCallbacks");
    return take && take(give_buffer, drop_buffer) == CUPTI_SUCCESS && pipeline();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        bool (*run)();
    } all[] = {{"pipeline", pipeline},
               {"graph", graph},
               {"launches", launches},
               {"threads", threads},
               {"killed", killed},
               {"two_uploads", two_uploads},
               {"forks", forks},
               {"leaves", leaves},
               {"leaves_abruptly", leaves_abruptly},
               {"copies_batch", copies_batch},
               {"resets", resets},
               {"two_gpus", two_gpus},
               {"captures_first", captures_first},
               {"renews_stream", renews_stream},
               {"profiled", profiled},
               {"profiled_later", profiled_later}};
    for (const auto &each : all)
        if (argc == 2 && strcmp(argv[1], each.name) == 0)
            return each.run() ? 0 : 1;
    return 2;
}
