/* What streams promise, and must still promise when their work hops. */
#include "runtime.cuh"

#include <pthread.h>
#include <unistd.h>

enum {
    PATIENCE_US = 2000 * 1000
};

__global__ void slow_store(volatile unsigned *word, unsigned value)
{
    wait_for(NULL, 20 * 1000);
    *word = value;
}

__global__ void copy_word(volatile unsigned *to, const volatile unsigned *from)
{
    *to = *from;
}

/* This is what breaks when a program is handed a green context in place of its own. */
CASE(blocking_streams_order_with_the_null_stream)
{
    cudaStream_t stream = new_stream();
    unsigned *word;
    unsigned seen = 0;
    volatile unsigned *copied = new_flags(1);
    CHECK(cudaMalloc(&word, sizeof *word));
    for (unsigned round = 0; round < 2; round++) { /* the first loads kernels, which also waits */
        slow_store<<<1, 1, 0, stream>>>(word, 1);
        CHECK(cudaMemcpy(&seen, word, sizeof seen, cudaMemcpyDeviceToHost));
        REQUIRE(seen == 1);

        slow_store<<<1, 1>>>(word, 2);
        copy_word<<<1, 1, 0, stream>>>(copied, word);
        CHECK(cudaStreamSynchronize(stream));
        REQUIRE(*copied == 2);

        slow_store<<<1, 1, 0, cudaStreamPerThread>>>(word, 3);
        copy_word<<<1, 1>>>(copied, word);
        CHECK(cudaStreamSynchronize(NULL));
        REQUIRE(*copied == 3);
    }
    launch_witness(stream, 1);
    launch_witness(NULL, 2);
    launch_witness(stream, 3);
}

static void CUDART_CB copy_on_host(void *words)
{
    ((volatile unsigned *)words)[1] = ((volatile unsigned *)words)[0];
}

CASE(events_and_host_functions_see_the_work)
{
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    cudaStream_t other = new_stream(cudaStreamNonBlocking);
    volatile unsigned *words = new_flags(3);
    cudaEvent_t start;
    cudaEvent_t end;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    CHECK(cudaEventRecord(start, stream));
    slow_store<<<1, 1, 0, stream>>>(words, 7);
    CHECK(cudaEventRecord(end, stream));
    CHECK(cudaLaunchHostFunc(stream, copy_on_host, (void *)words));
    CHECK(cudaStreamWaitEvent(other, end));
    copy_word<<<1, 1, 0, other>>>(words + 2, words);
    CHECK(cudaStreamSynchronize(other));
    CHECK(cudaStreamSynchronize(stream));
    float milliseconds;
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    REQUIRE(words[1] == 7 && words[2] == 7 && milliseconds > 19);
    launch_witness(other, 1);
}

static void CUDART_CB slow_host_store(void *word)
{
    usleep(20 * 1000);
    *(volatile unsigned *)word = 1;
}

static void CUDART_CB slow_callback(cudaStream_t, cudaError_t, void *word)
{
    slow_host_store(word);
}

/* Kernels that follow each other skip the wait for their stream. Nothing in between may be missed.
 */
CASE(kernels_wait_for_what_comes_between_them)
{
    enum {
        HOST_FUNCTION,
        CALLBACK,
        EVENT,
        GRAPH,
        LEGACY_STREAM,
        WAYS
    };
    cudaStream_t stream = new_stream();
    cudaStream_t other = new_stream(cudaStreamNonBlocking);
    volatile unsigned *words = new_flags(2);
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CHECK(cudaStreamBeginCapture(other, cudaStreamCaptureModeGlobal));
    slow_store<<<1, 1, 0, other>>>(words, 1);
    CHECK(cudaStreamEndCapture(other, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph));
    for (int way = 0; way < WAYS; way++) {
        words[0] = words[1] = 0;
        if (way == EVENT) {
            slow_store<<<1, 1, 0, other>>>(words, 1);
            CHECK(cudaEventRecord(event, other));
        }
        for (int i = 0; i < 3; i++)
            copy_word<<<1, 1, 0, stream>>>(words + 1, words + 1);
        if (way == HOST_FUNCTION)
            CHECK(cudaLaunchHostFunc(stream, slow_host_store, (void *)words));
        else if (way == CALLBACK)
            CHECK(cudaStreamAddCallback(stream, slow_callback, (void *)words, 0));
        else if (way == EVENT)
            CHECK(cudaStreamWaitEvent(stream, event));
        else if (way == GRAPH)
            CHECK(cudaGraphLaunch(exec, stream));
        else
            slow_store<<<1, 1>>>(words, 1);
        copy_word<<<1, 1, 0, stream>>>(words + 1, words);
        CHECK(cudaDeviceSynchronize());
        REQUIRE(words[1] == 1);
    }
    launch_witness(stream, 1);
}

CASE(five_kernels_in_a_row)
{
    for (unsigned step = 0; step < 5; step++)
        launch_witness(NULL, step);
}

/* Each kernel needs the one that is launched after it. */
__global__ void relay(volatile unsigned *flags, unsigned index, unsigned count)
{
    if (index + 1 == count || wait_for(flags + index + 1, PATIENCE_US))
        flags[index] = 1;
}

CASE(streams_run_at_once)
{
    enum {
        STREAMS = 8
    };
    cudaStream_t streams[STREAMS];
    volatile unsigned *flags = new_flags(STREAMS);
    for (cudaStream_t &stream : streams)
        stream = new_stream(cudaStreamNonBlocking);
    relay<<<1, 1>>>(flags + STREAMS - 1, 0, 1);
    CHECK(cudaDeviceSynchronize());
    flags[STREAMS - 1] = 0;
    for (unsigned i = 0; i < STREAMS; i++)
        relay<<<1, 1, 0, streams[i]>>>(flags, i, STREAMS);
    CHECK(cudaDeviceSynchronize());
    REQUIRE(flags[0]);
    launch_witness(streams[0], 1);
}

__global__ void __launch_bounds__(1024) crowd(volatile unsigned *started)
{
    if (threadIdx.x == 0) {
        started[blockIdx.x] = 1;
        wait_for(NULL, 2000);
    }
    __syncthreads();
}

__global__ void __launch_bounds__(1024) overtake(volatile unsigned *out, volatile unsigned *last)
{
    if (threadIdx.x == 0)
        *out = *last ? 1 : 2;
}

static bool overtakes(cudaStream_t urgent)
{
    const unsigned blocks = 100 * sm_count();
    volatile unsigned *started = new_flags(blocks + 1);
    cudaStream_t ordinary = new_stream(cudaStreamNonBlocking);
    crowd<<<1, 1024, 0, ordinary>>>(started + blocks);
    overtake<<<1, 1024, 0, urgent>>>(started + blocks, started);
    CHECK(cudaDeviceSynchronize());
    crowd<<<blocks, 1024, 0, ordinary>>>(started);
    while (!started[0] && cudaStreamQuery(ordinary) == cudaErrorNotReady)
        continue;
    overtake<<<1, 1024, 0, urgent>>>(started + blocks, started + blocks - 1);
    CHECK(cudaDeviceSynchronize());
    return started[blocks] == 2;
}

CASE(priority_is_kept)
{
    cudaStreamAttrValue highest = {};
    CHECK(cudaDeviceGetStreamPriorityRange(NULL, &highest.priority));
    REQUIRE(overtakes(new_stream(cudaStreamNonBlocking, highest.priority)));

    cudaStream_t promoted = new_stream(cudaStreamNonBlocking);
    launch_witness(promoted, 1);
    CHECK(cudaStreamSetAttribute(promoted, cudaStreamAttributePriority, &highest));
    REQUIRE(overtakes(promoted));
}

__global__ void count_up(unsigned *counter, const struct witness *state)
{
    *counter += 1 + state->faulty[sm_id()];
}

enum {
    THREADS = 16,
    LAUNCHES = 200
};

struct worker {
    pthread_t thread;
    cudaStream_t shared;
    unsigned *own_count;
    unsigned *shared_count;
};

static void *work(void *argument)
{
    const struct worker *worker = (const struct worker *)argument;
    for (unsigned i = 0; i < LAUNCHES; i++) {
        cudaStream_t own = i % 20 ? cudaStreamPerThread : new_stream(cudaStreamNonBlocking);
        if (own != cudaStreamPerThread)
            CHECK(cudaStreamSynchronize(cudaStreamPerThread));
        count_up<<<1, 1, 0, own>>>(worker->own_count, witness);
        count_up<<<1, 1, 0, worker->shared>>>(worker->shared_count, witness);
        if (own != cudaStreamPerThread) {
            CHECK(cudaStreamSynchronize(own));
            CHECK(cudaStreamDestroy(own));
        }
    }
    CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    CHECK(cudaGetLastError());
    return NULL;
}

/* The counters are not atomic, so two kernels of one stream that overlap lose a count. */
CASE(many_threads)
{
    unsigned *counts = (unsigned *)new_flags(THREADS + 1);
    cudaStream_t shared = new_stream(cudaStreamNonBlocking);
    struct worker workers[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        workers[i] = {0, shared, counts + i, counts + THREADS};
        REQUIRE(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    for (const struct worker &worker : workers)
        pthread_join(worker.thread, NULL);
    launch_witness(shared, 1);
    CHECK(cudaDeviceSynchronize());
    for (unsigned i = 0; i <= THREADS; i++)
        if (counts[i] != (i < THREADS ? 1 : THREADS) * LAUNCHES)
            witness_corrupt();
}

/* A fence that parked a block on the bad SM would hang in each of these. */
CASE(synchronising_calls_return)
{
    launch_witness(NULL, 1);
    void *memory;
    CHECK(cudaMalloc(&memory, 1 << 20));
    CHECK(cudaFree(memory));
    CHECK(cudaMallocHost(&memory, 1 << 20));
    CHECK(cudaFreeHost(memory));
    for (unsigned i = 0; i < 100; i++)
        CHECK(cudaStreamDestroy(new_stream()));
    CHECK(cudaDeviceSynchronize());
    launch_witness(NULL, 2);
}
