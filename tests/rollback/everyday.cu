/* Kernels as users write them, built once with their marks and once for --checkpoint auto. Every
 * case prints a digest of what it computed. */
#include <cstring>

#include "../../examples/checkpoint/support.cuh"
#include "clock.cuh"

#ifdef UNMARKED
#define cushion_checkpoint()
#else
#include <cushion/checkpoint.h>
#endif

constexpr int BLOCKS = 4, THREADS = 120, ALL = BLOCKS * THREADS, LONG = 1 << 17;
#define OWN (blockIdx.x * blockDim.x + threadIdx.x)

/* More stores for each thread than its log holds, in an inner loop. */
__global__ void strides(float *data, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        for (unsigned i = OWN; i < LONG; i += gridDim.x * blockDim.x) {
            data[i] = fmaf(data[i], 0.5f, (float)round);
            if (i / ALL % 8 == 0)
                cushion_checkpoint();
        }
    }
}

/* Each sum is one thread's, so the order of its terms is fixed. */
__global__ void own_sums(const float *terms, float *sums)
{
    if (threadIdx.x % 7 == 3)
        return;
    for (int i = 0; i < 9; i++) {
        atomicAdd(&sums[OWN], terms[OWN + i * ALL] * (i % 2 ? 1e4f : 1));
        if (i == 4)
            cushion_checkpoint();
    }
}

/* Masks of half a warp, which name lanes that have returned or do not exist. */
__global__ void tiles(const float *in, float *out)
{
    const unsigned half = 0xffffU << (threadIdx.x & 16);
    float x = in[OWN];
    for (unsigned round = 2; round < 5; round++) {
        if (threadIdx.x % 11 == round)
            return;
        cushion_checkpoint();
        x += (float)__popc(__ballot_sync(half, x > 0.5f) & half);
        __syncwarp(half);
        out[OWN] = x;
    }
}

/* It starts and ends with a branch that only some threads take. */
__global__ void counts(const float *in, unsigned *totals)
{
    __shared__ unsigned bins[16];
    if (threadIdx.x < 16)
        bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&bins[(int)(in[OWN] * 16)], 1);
    cushion_checkpoint();
    __syncthreads();
    if (threadIdx.x < 16)
        atomicAdd(&totals[threadIdx.x], bins[threadIdx.x]);
}

/* Its input can be loaded again after a rollback, unless it is also the output. */
__global__ void reverses(const float4 *in, float4 *out)
{
    const float4 four = in[OWN];
    cushion_checkpoint();
    out[OWN] = make_float4(four.w * 3, four.z, four.y, four.x);
    cushion_checkpoint();
    out[ALL + OWN] = make_float4(four.x * 5, four.y, four.z, four.w);
}

/* Threads read each other's stores, but only within their block. */
__global__ void sorts(float *data)
{
    float *own = data + blockIdx.x * blockDim.x;
    const unsigned i = threadIdx.x;
    for (unsigned run = 2; run <= blockDim.x; run *= 2) {
        for (unsigned gap = run / 2; gap > 0; gap /= 2) {
            const float low = own[i], high = own[i ^ gap];
            __syncthreads();
            if (!(i & gap) && (low > high) == !(i & run)) {
                own[i] = high;
                own[i ^ gap] = low;
            }
            __syncthreads();
        }
        cushion_checkpoint();
    }
}

static __device__ void pause()
{
    for (const uint64_t start = now(); now() - start < 200000000;)
        __nanosleep(10000);
}

/* Two blocks read each other's results while both run. */
__global__ void peeks(float *data)
{
    cushion_checkpoint();
    data[blockIdx.x] = data[ALL + blockIdx.x] * 3;
    pause();
    data[2 + blockIdx.x] = data[1 - blockIdx.x]; /* races */
    pause();
}

static void in_streams(float *data)
{
    cudaStream_t streams[3];
    for (cudaStream_t &stream : streams) {
        check(cudaStreamCreate(&stream));
        sorts<<<20, 64, 0, stream>>>(data + (&stream - streams) * 20 * 64);
    }
    for (cudaStream_t stream : streams)
        check(cudaStreamDestroy(stream));
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        array<float> first(LONG, 1), second(8 * ALL, 2);
        float *in = first.values, *out = second.values;
#define CASE(text) if (strcmp(argv[i], #text) == 0)
#define GRID <<<BLOCKS, THREADS>>>
        CASE(strides) strides GRID(in, 2);
        CASE(own_sums) own_sums GRID(in, out);
        CASE(tiles) tiles GRID(in, out);
        CASE(counts) counts GRID(in, (unsigned *)out);
        CASE(reverses) reverses GRID((float4 *)in, (float4 *)out);
        CASE(reverses_in_place) reverses GRID((float4 *)in, (float4 *)in);
        CASE(sorts) in_streams(in);
        CASE(peeks) peeks<<<2, 1>>>(out);
        check(cudaGetLastError());
        check(cudaDeviceSynchronize());
        printf("%016llx\n", first.digest() + 3 * second.digest());
    }
    return 0;
}
