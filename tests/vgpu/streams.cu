/* The rules that order streams and events. Also built with per-thread default streams. */
#include <pthread.h>
#include <sys/wait.h>

#include "digits.cuh"

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
static const bool per_thread = true;
#else
static const bool per_thread = false;
#endif

/* Whether work in `second` waits for earlier work in `first`. */
static bool follows(cudaStream_t first, cudaStream_t second, bool expected)
{
    int *number = new_number();
    int *gate = close_gate(first);
    append<<<1, 1, 0, first>>>(number, 1);
    append<<<1, 1, 0, second>>>(number, 2);
    if (!expected)
        OK(cudaStreamSynchronize(second));
    open_gate(gate);
    OK(cudaDeviceSynchronize());
    TRUE(*number == 12 || *number == 21);
    return *number == 12;
}

#define FOLLOWS(first, second, expected) EQUAL(follows(first, second, expected), expected)

static void legacy_stream_orders_blocking_streams(void)
{
    cudaStream_t blocking = new_stream(cudaStreamDefault);
    FOLLOWS(blocking, blocking, true);
    FOLLOWS(blocking, cudaStreamLegacy, true);
    FOLLOWS(cudaStreamLegacy, blocking, true);
    FOLLOWS(cudaStreamPerThread, cudaStreamLegacy, true);
    FOLLOWS(cudaStreamLegacy, cudaStreamPerThread, true);
    FOLLOWS(blocking, new_stream(cudaStreamDefault), false);
    FOLLOWS(blocking, cudaStreamPerThread, false);
    FOLLOWS(new_stream(), cudaStreamLegacy, false);
    FOLLOWS(cudaStreamLegacy, new_stream(), false);
}

static void stream_zero_is_the_one_compiled_for(void)
{
    FOLLOWS(new_stream(cudaStreamDefault), 0, !per_thread);
    FOLLOWS(cudaStreamPerThread, 0, true);
}

static void *read_stream_id(void *id)
{
    OK(cudaStreamGetId(cudaStreamPerThread, (unsigned long long *)id));
    return NULL;
}

static void threads_have_their_own_stream(void)
{
    unsigned long long mine, again, theirs;
    pthread_t thread;
    read_stream_id(&mine);
    OK(pthread_create(&thread, NULL, read_stream_id, &theirs));
    OK(pthread_join(thread, NULL));
    read_stream_id(&again);
    TRUE(mine == again && mine != theirs);
}

static void destroyed_stream_finishes_its_work(void)
{
    int *number = new_number();
    cudaStream_t stream = new_stream(cudaStreamDefault);
    int *gate = close_gate(stream);
    append<<<1, 1, 0, stream>>>(number, 1);
    OK(cudaStreamDestroy(stream));
    append<<<1, 1, 0, cudaStreamLegacy>>>(number, 2);
    open_gate(gate);
    OK(cudaStreamSynchronize(cudaStreamLegacy));
    EQUAL(*number, 12);
}

static void wait_takes_the_latest_record(void)
{
    int *number = new_number();
    cudaStream_t first = new_stream(), second = new_stream();
    cudaEvent_t event = new_event();
    OK(cudaEventQuery(event));
    int *gate = close_gate(first);
    append<<<1, 1, 0, first>>>(number, 1);
    OK(cudaEventRecord(event, first));
    EQUAL(cudaEventQuery(event), cudaErrorNotReady);
    OK(cudaStreamWaitEvent(second, event));
    OK(cudaEventRecord(event, new_stream()));
    OK(cudaEventSynchronize(event));
    append<<<1, 1, 0, second>>>(number, 2);
    EQUAL(cudaStreamQuery(second), cudaErrorNotReady);
    OK(cudaGetLastError());
    open_gate(gate);
    OK(cudaStreamSynchronize(second));
    EQUAL(*number, 12);
}

static void events_measure_time(void)
{
    cudaEvent_t start = new_event(), end = new_event(), untimed;
    float milliseconds;
    EQUAL(cudaEventElapsedTime(&milliseconds, start, end), cudaErrorInvalidResourceHandle);
    OK(cudaEventRecord(start));
    OK(cudaEventSynchronize(start));
    int *gate = close_gate(0);
    OK(cudaEventRecord(end));
    EQUAL(cudaEventElapsedTime(&milliseconds, start, end), cudaErrorNotReady);
    open_gate(gate);
    OK(cudaEventSynchronize(end));
    OK(cudaEventElapsedTime(&milliseconds, start, end));
    TRUE(milliseconds >= 19);
    OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    OK(cudaEventRecord(untimed));
    OK(cudaEventSynchronize(untimed));
    EQUAL(cudaEventElapsedTime(&milliseconds, start, untimed), cudaErrorInvalidResourceHandle);
}

static void append_status(cudaStream_t, cudaError_t status, void *number)
{
    *(int *)number = *(int *)number * 10 + 2 + status;
}

static void callbacks_run_in_order(void)
{
    int *number = new_number();
    append<<<1, 1>>>(number, 1);
    OK(cudaStreamAddCallback(0, append_status, number, 0));
    append<<<1, 1>>>(number, 3);
    OK(cudaStreamSynchronize(0));
    EQUAL(*number, 123);
}

static void priorities_are_clamped(void)
{
    int least, greatest, priority;
    cudaStream_t stream;
    OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    TRUE(greatest < least);
    OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100));
    OK(cudaStreamGetPriority(stream, &priority));
    EQUAL(priority, greatest);
}

static void stream_waits_for_a_word(void)
{
    int *number = new_number(), *word = shared_ints(1);
    cudaStream_t waiter = new_stream(), writer = new_stream();
    int *gate = close_gate(writer);
    append<<<1, 1, 0, writer>>>(number, 1);
    OK(cuStreamWriteValue32(writer, (CUdeviceptr)word, 7, 0));
    OK(cuStreamWaitValue32(waiter, (CUdeviceptr)word, 5, CU_STREAM_WAIT_VALUE_GEQ));
    append<<<1, 1, 0, waiter>>>(number, 2);
    open_gate(gate);
    OK(cudaStreamSynchronize(waiter));
    EQUAL(*number, 12);
}

static __global__ void count(int *counter)
{
    atomicAdd(counter, 1);
}

static void *submit_many(void *counter)
{
    for (int i = 0; i < 200; i++) {
        cudaStream_t stream = new_stream(i % 2);
        int *scratch;
        OK(cudaMallocAsync(&scratch, 64, stream));
        OK(cudaMemsetAsync(scratch, 0, 64, stream));
        count<<<2, 32, 0, i % 3 ? stream : 0>>>((int *)counter);
        OK(cudaFreeAsync(scratch, stream));
        OK(i % 7 ? cudaSuccess : cudaDeviceSynchronize());
        OK(cudaStreamDestroy(stream));
    }
    return NULL;
}

static void threads_submit_together(void)
{
    int *counter = device_ints(1);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        OK(pthread_create(&threads[i], NULL, submit_many, counter));
    for (int i = 0; i < 4; i++)
        OK(pthread_join(threads[i], NULL));
    OK(cudaDeviceSynchronize());
    EQUAL(read_int(counter), 4 * 200 * 64);
}

static __global__ void take_ticket(int *counter, int *ticket, int delay)
{
    for (int i = 0; i < delay; i++)
        atomicAdd(counter + 1, 1);
    *ticket = atomicAdd(counter, 1);
}

/* Both grids become ready together, and the first has many more blocks than the card holds. */
static void urgent_stream_overtakes(void)
{
    enum {
        BLOCKS = 2048
    };
    int *counter = device_ints(2), *tickets = shared_ints(2);
    cudaStream_t plain = new_stream(), urgent;
    cudaEvent_t start = new_event();
    OK(cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, -1));
    int *gate = close_gate(plain);
    OK(cudaEventRecord(start, plain));
    OK(cudaStreamWaitEvent(urgent, start));
    take_ticket<<<BLOCKS, 1, 40 << 10, plain>>>(counter, &tickets[0], 2000);
    take_ticket<<<1, 1, 40 << 10, urgent>>>(counter, &tickets[1], 0);
    open_gate(gate);
    OK(cudaDeviceSynchronize());
    TRUE(tickets[1] < BLOCKS / 2);
}

static int status_of_child(void (*body)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        body();
        _exit(0);
    }
    EQUAL(waitpid(child, &status, 0), child);
    return status;
}

static void find_cuda_unusable(void)
{
    void *memory;
    EQUAL(cudaMalloc(&memory, 1), cudaErrorInitializationError);
}

static void only_a_child_forked_early_can_use_cuda(void)
{
    OK(status_of_child(callbacks_run_in_order));
    callbacks_run_in_order();
    OK(status_of_child(find_cuda_unusable));
    callbacks_run_in_order();
}

static void whole_contexts_record_and_wait(void)
{
    int *number = new_number();
    cudaStream_t first = new_stream(), second = new_stream();
    cudaEvent_t event = new_event();
    CUcontext context;
    OK(cuCtxGetCurrent(&context));
    int *gate = close_gate(first);
    append<<<1, 1, 0, first>>>(number, 1);
    OK(cuCtxRecordEvent(context, event));
    OK(cuCtxWaitEvent(context, event));
    append<<<1, 1, 0, second>>>(number, 2);
    open_gate(gate);
    OK(cudaStreamSynchronize(second));
    EQUAL(*number, 12);
}

static void attributes_are_copied(void)
{
    cudaStream_t from = new_stream(), to = new_stream();
    cudaStreamAttrValue value = {};
    value.syncPolicy = cudaSyncPolicyYield;
    OK(cudaStreamSetAttribute(from, cudaStreamAttributeSynchronizationPolicy, &value));
    OK(cudaStreamGetAttribute(to, cudaStreamAttributeSynchronizationPolicy, &value));
    TRUE(value.syncPolicy != cudaSyncPolicyYield);
    OK(cudaStreamCopyAttributes(to, from));
    OK(cudaStreamGetAttribute(to, cudaStreamAttributeSynchronizationPolicy, &value));
    EQUAL(value.syncPolicy, cudaSyncPolicyYield);
}

MAIN(CASE(legacy_stream_orders_blocking_streams, ANY_GPU),
     CASE(stream_zero_is_the_one_compiled_for, ANY_GPU),
     CASE(threads_have_their_own_stream, ANY_GPU),
     CASE(destroyed_stream_finishes_its_work, ANY_GPU), CASE(wait_takes_the_latest_record, ANY_GPU),
     CASE(events_measure_time, ANY_GPU), CASE(callbacks_run_in_order, ANY_GPU),
     CASE(priorities_are_clamped, ANY_GPU), CASE(urgent_stream_overtakes, VIRTUAL_ONLY),
     CASE(stream_waits_for_a_word, ANY_GPU), CASE(threads_submit_together, ANY_GPU),
     CASE(only_a_child_forked_early_can_use_cuda, ANY_GPU_ALONE),
     CASE(whole_contexts_record_and_wait, ANY_GPU), CASE(attributes_are_copied, ANY_GPU))
