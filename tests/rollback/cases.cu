/* Kernels that try each part of rollback. Every case prints a digest of what it computed. */
#include <cstring>
#include <cuda_fp16.h>
#include <cushion/checkpoint.h>
#include <unistd.h>

#include "../../examples/checkpoint/support.cuh"
#include "clock.cuh"
#include "passes/checkpoint_state.h"

constexpr int BLOCKS = 20, THREADS = 100, ALL = BLOCKS * THREADS;
#define OWN (blockIdx.x * blockDim.x + threadIdx.x)

static __device__ __forceinline__ float step(float x)
{
    return fmaf(x, 1.25f, 0.5f);
}

/* Stores of every width, in place, over each other and from different threads. */
__global__ void widths(float *data)
{
    float4 *wide = (float4 *)data + blockIdx.x * THREADS;
    for (int round = 0; round < 2; round++) {
        const float4 old = wide[threadIdx.x];
        wide[threadIdx.x] = make_float4(step(old.y), step(old.z), step(old.w), step(old.x));
        __syncthreads();
        float4 *other = &wide[(threadIdx.x + 37) % THREADS];
        ((uint8_t *)other)[1] += 3;
        ((uint16_t *)other)[2] += 5;
        ((uchar2 *)other)[4] = make_uchar2(((uint8_t *)other)[9], ((uint8_t *)other)[1]);
        __syncthreads();
        ((uint64_t *)&wide[THREADS - 1 - threadIdx.x])[1] += 7;
        __syncthreads();
        cushion_checkpoint();
        ((uint32_t *)other)[0] ^= 1;
        __syncthreads();
    }
}

/* Registers of each kind, local memory, and static and dynamic shared memory all change in the
 * loop. */
__global__ void state(float *data, int rounds)
{
    extern __shared__ uint8_t bytes[];
    __shared__ float ring[THREADS];
    float local[7];
    for (int i = 0; i < 7; i++)
        local[i] = data[OWN] + (float)i;
    ring[threadIdx.x] = local[0];
    bytes[threadIdx.x + 3] = threadIdx.x;
    __half half = 1;
    double wide = 2;
    bool odd = threadIdx.x & 1;
    for (int round = 0; round < rounds; round++) {
        __syncthreads();
        cushion_checkpoint();
        const float next =
            ring[(threadIdx.x + 1) % THREADS] + (float)bytes[(threadIdx.x + 9) % THREADS + 3];
        __syncthreads();
        ring[threadIdx.x] = step(next) + local[(round + threadIdx.x) % 7];
        local[(round * 3 + threadIdx.x) % 7] += next;
        bytes[threadIdx.x + 3] += odd ? 3 : 1;
        half = __hadd(half, half);
        wide = wide * 3 + next;
        odd = odd != (round == 1);
    }
    data[ALL + OWN] =
        ring[threadIdx.x] + local[threadIdx.x % 7] + __half2float(half) + (float)wide + (float)odd;
}

struct pair {
    float sum;
    short count;
};

static __device__ __noinline__ pair inner(float *where, pair so_far)
{
    *where = step(*where);
    cushion_checkpoint();
    return {so_far.sum + *where, (short)(so_far.count + 1)};
}

static __device__ __noinline__ float outer(float *where, int rounds)
{
    __shared__ float mine[THREADS];
    pair total = {0, 0};
    mine[threadIdx.x] = 1;
    for (int round = 0; round < rounds; round++) {
        total = inner(&mine[threadIdx.x], inner(where, total));
        __syncthreads();
    }
    return total.sum + (float)total.count;
}

__global__ void calls(float *data, int rounds)
{
    data[ALL + OWN] = outer(&data[OWN], rounds);
}

/* Threads store and leave at different times, while the rest go on to barriers and shuffles. */
__global__ void leavers(float *data)
{
    __shared__ float common[THREADS];
    float x = data[OWN];
    for (unsigned stay = 90; stay > 10; stay -= 20) {
        data[OWN] = common[threadIdx.x] = x = step(x + data[OWN]);
        if (threadIdx.x >= stay)
            return;
        x += (float)(__syncthreads_count(threadIdx.x % 3 == 0) +
                     __syncthreads_and(threadIdx.x < 50));
        x += __shfl_sync(~0U, x, 0) + common[threadIdx.x + 5];
        x += (float)(__syncthreads_or(threadIdx.x == 40));
        if (stay != 70)
            cushion_checkpoint();
    }
    data[ALL + OWN] = x;
}

/* Each thread takes its own number of checkpoints. */
__global__ void uneven(float *data)
{
    for (unsigned round = 0; round < threadIdx.x % 4; round++) {
        data[OWN] = step(data[OWN]);
        cushion_checkpoint();
    }
}

__global__ void partial(float *data)
{
    data[OWN] = step(data[OWN]);
    if (threadIdx.x % 3 == 0) {
        cushion_checkpoint(); /* dropped */
        data[OWN] += 1;
    }
    __syncthreads();
    data[ALL + OWN] = data[blockIdx.x * THREADS + (threadIdx.x + 1) % THREADS];
}

__global__ void map(const float *from, float *to)
{
    to[OWN] = step(from[OWN]);
    cushion_checkpoint();
    to[ALL + OWN] = step(from[ALL + OWN]);
}

__global__ void histogram(const float *data, unsigned long long *bins, float *sum)
{
    for (int half = 0; half < 2; half++) {
        atomicAdd(&bins[OWN % 7], __float_as_uint(step(data[half * ALL + OWN])));
        atomicAdd(sum, 1.0f);
        cushion_checkpoint();
    }
}

__global__ void publishes(const float *data, float *results, volatile int *flags)
{
    cushion_checkpoint();
    results[OWN] = step(data[OWN]);
    __threadfence();
    flags[OWN] = 1;
    flags[OWN] = 2;
}

__global__ void long_log(float *data, int rounds)
{
    cushion_checkpoint();
    for (int round = 0; round < rounds; round++) {
        float *word = &data[round % (rounds / 50) * THREADS + threadIdx.x];
        *word = step(*word) / 2;
    }
}

/* Its own check: the halves must add up to the whole. */
__global__ void checked(float *data, float whole)
{
    const float part = __fmul_rn(whole, 0.25f), rest = __fmul_rn(whole, 0.75f);
    cushion_assert(__fadd_rn(part, rest) == whole);
    data[OWN] += rest;
}

__global__ void never_holds(float *data)
{
    cushion_assert(data[OWN] > 5); /* false */
}

__global__ void tickets(unsigned *counter, float *data)
{
    cushion_checkpoint();
    data[atomicAdd(counter, 1) % ALL] = 1; /* refused */
}

__global__ void prints()
{
    cushion_checkpoint();
    printf("once\n");
}

__global__ void stuck(float *data, int stride)
{
    cushion_checkpoint();
    for (unsigned i = 1; i != 0; i += stride)
        data[i % THREADS] = (float)i;
}

__global__ void unmarked(float *data, int rounds)
{
    float x = data[OWN];
    for (int round = 0; round < rounds; round++)
        x = step(x) / 2;
    data[OWN] = x;
}

__global__ void unmarked_tickets(unsigned *counter, float *data)
{
    data[atomicAdd(counter, 1) % 32] = 1;
}

/* Waits in its second region, after a store there, for long enough that another kernel can strike.
 */
__global__ void lingers(float *data, bool fails_once)
{
    enum : uint64_t {
        WAIT_NS = 400000000
    };
    const float before = data[ALL + threadIdx.x];
    const uint64_t start = now();
    cushion_checkpoint();
    cushion_assert(!fails_once || now() - start > WAIT_NS);
    data[threadIdx.x] = step(data[threadIdx.x]) + before;
    while (now() - start <= WAIT_NS)
        __nanosleep(10000);
}

static __device__ void await_change(const float *word, float from)
{
    for (const uint64_t start = now();
         *(const volatile float *)word == from && now() - start < 5000000000;)
        __nanosleep(1000);
}

__global__ void strikes(float *data, float first, int target)
{
    await_change(data, first);
    cushion_damage((unsigned *)&data[target], 1 << 22);
}

__global__ void spoils_backups(const float *data, float first, backup_pool *const *symbol)
{
    await_change(data, first);
    const backup_pool *pool = *symbol;
    for (size_t unit = 0; unit < pool->sm_count * UNITS_PER_SM; unit++)
        pool->units[unit * UNIT_BYTES + FIRST_SAVED_ROW * ROW_BYTES] ^= 1;
}

template <typename action> static void beside_lingering(float *data, bool fails_once, action launch)
{
    cudaStream_t one, other;
    check(cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking));
    check(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    cudaFuncAttributes attributes; /* loading a kernel may wait for those that run */
    check(cudaFuncGetAttributes(&attributes, strikes));
    check(cudaFuncGetAttributes(&attributes, spoils_backups));
    check(cudaDeviceSynchronize());
    lingers<<<1, 1, 0, one>>>(data, fails_once);
    launch(other);
    check(cudaDeviceSynchronize());
}

static void in_graph(float *data)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    check(cudaStreamCreate(&stream));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    map<<<BLOCKS, THREADS, 0, stream>>>(data, data);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&exec, graph));
    for (int i = 0; i < 2; i++)
        check(cudaGraphLaunch(exec, stream));
    check(cudaGraphExecDestroy(exec));
    check(cudaGraphDestroy(graph));
}

static void run(const char *name)
{
    array<float> first(4 * ALL, 1), second(2 * ALL, 2);
    array<unsigned long long> counts(ALL, 3);
    float *data = first.values;
    const float start = seeded(1, 0);
    void *symbol;
    check(cudaGetSymbolAddress(&symbol, cushion_backups));
#define CASE(text) if (strcmp(name, #text) == 0)
#define GRID <<<BLOCKS, THREADS>>>
    CASE(widths) widths GRID(data);
    CASE(state) state<<<BLOCKS, THREADS, THREADS + 3>>>(data, 4);
    CASE(most_shared) state<<<2, THREADS, (48 << 10) - sizeof(float) * THREADS>>>(data, 2);
    CASE(calls) calls GRID(data, 2);
    CASE(leavers) leavers GRID(data);
    CASE(uneven) uneven GRID(data);
    CASE(partial) partial GRID(data);
    CASE(apart) map GRID(data, second.values);
    CASE(aliased) map GRID(data, data);
    CASE(crowd) map<<<ALL / 32, 32>>>(data, data);
    CASE(graph) in_graph(data);
    CASE(histogram) histogram GRID(data, counts.values, second.values);
    CASE(aliased_atomics) histogram GRID(data, counts.values, data + 3 * ALL);
    CASE(publishes) publishes GRID(data, second.values, (int *)counts.values);
    CASE(long_log) long_log<<<1, THREADS>>>(data, 300);
    CASE(checked) checked GRID(data, 8);
    CASE(never_holds) never_holds GRID(data);
    CASE(tickets) tickets GRID((unsigned *)counts.values, data);
    CASE(prints) prints<<<1, 1>>>();
    CASE(stuck) stuck<<<1, 1>>>(data, 2);
    CASE(unmarked) unmarked<<<2, 32>>>(data, 20000);
    CASE(unmarked_tickets) unmarked_tickets<<<1, 32>>>((unsigned *)counts.values, data);
    CASE(lingers) beside_lingering(data, true, [](cudaStream_t) {});
    CASE(damaged_output)
    beside_lingering(data, false,
                     [&](cudaStream_t stream) { strikes<<<1, 1, 0, stream>>>(data, start, 0); });
    CASE(damaged_input)
    beside_lingering(data, false,
                     [&](cudaStream_t stream) { strikes<<<1, 1, 0, stream>>>(data, start, ALL); });
    CASE(damaged_backup)
    beside_lingering(data, true, [&](cudaStream_t stream) {
        spoils_backups<<<1, 1, 0, stream>>>(data, start, (backup_pool **)symbol);
    });
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    printf("%016llx\n", first.digest() + 3 * second.digest() + 5 * counts.digest());
    fflush(stdout);
}

__global__ void finds_sm(unsigned *seen)
{
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    atomicOr(seen, sm == 2);
}

/* Until kernels keep off SM 2. */
static void await_fence()
{
    for (int tries = 0; tries < 3000; tries++, usleep(10000)) {
        array<unsigned> seen(1, 0);
        finds_sm<<<64, 32>>>(seen.values);
        if (!seen.at(0))
            return;
    }
    exit(1);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "reset") == 0)
            check(cudaDeviceReset());
        else if (strcmp(argv[i], "await_fence") == 0)
            await_fence();
        else
            run(argv[i]);
    }
    return 0;
}
