/* Runs small kernels whose results CUDA defines, and prints a digest of each: divergence, calls,
 * barriers, waiting, clusters, the heap and printf. Every spin is bounded. */
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
#include <stdio.h>
#include <stdlib.h>

extern "C" {
#include "base/hash.h"
}

namespace cg = cooperative_groups;

enum {
    WORDS = 8192,
    SPIN_LIMIT = 1 << 22
};
#define FULL 0xffffffffU
#define SPIN_WHILE(condition) for (int spins = 0; spins < SPIN_LIMIT && (condition); spins++)

static __device__ unsigned thread_number()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

static __device__ unsigned mix(unsigned x)
{
    x = (x ^ x >> 15) * 0x2c1b3c6dU;
    return x ^ x >> 13;
}

static __global__ void geometry(unsigned *out)
{
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[block * 128 + thread] =
        __ballot_sync(__activemask(), (int)threadIdx.y & 1) + blockDim.z * gridDim.z;
}

static __global__ void loops_and_switches(unsigned *out)
{
    unsigned n = thread_number() + 1, steps = 0;
    for (; n != 1; steps++) {
        n = n & 1 ? 3 * n + 1 : n / 2;
        switch (mix(n) % 11) {
        case 0:
            continue;
        case 1:
            steps += 3;
            break;
        case 2:
            for (unsigned i = 0; i < n % 5; i++)
                steps ^= mix(i + steps) & 4;
            break;
        case 3:
            if (steps > 150)
                return;
            break;
        case 4:
            steps += __popc(n);
            break;
        case 5:
            steps += n % 7;
        }
    }
    out[thread_number()] = steps;
}

static __global__ void reconvergence(unsigned *out)
{
    unsigned value = thread_number();
    for (unsigned i = 0; i < threadIdx.x % 7; i++)
        value = value & 2 ? mix(value) : value / 3 + out[WORDS - 1];
    out[thread_number()] = __activemask() + value;
}

static __global__ void shuffles_across_branches(unsigned *out)
{
    unsigned value = mix(thread_number());
    if (threadIdx.x % 3) {
        value = __shfl_xor_sync(FULL, value + 1, 1);
        __syncwarp();
        value += __ballot_sync(FULL, (int)value & 1);
    } else {
        value = 7 * __shfl_xor_sync(FULL, ~value, 2);
        __syncwarp();
        value -= __ballot_sync(FULL, (int)value & 2);
    }
    out[thread_number()] = value;
}

static __global__ void groups(unsigned *out)
{
    cg::thread_block block = cg::this_thread_block();
    unsigned value = mix(thread_number());
    value += cg::reduce(cg::tiled_partition<8>(block), value, cg::plus<unsigned>());
    value ^= cg::inclusive_scan(cg::tiled_partition<32>(block), value);
    value += cg::reduce(cg::tiled_partition<64>(block), value, cg::greater<unsigned>());
    cg::coalesced_group same = cg::labeled_partition(cg::tiled_partition<32>(block), value % 3);
    out[thread_number()] = same.shfl(value, 0) + same.thread_rank();
}

static __device__ __noinline__ unsigned fibonacci(unsigned n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

struct record {
    double weight;
    short parts[5];
    char tag;
};

static __device__ __noinline__ record shifted(record in, unsigned *counter, int by)
{
    for (int i = 0; i < 5; i++)
        in.parts[(i + by) % 5] = (short)(in.parts[(i + by) % 5] + (*counter)++);
    in.weight *= by;
    return in;
}

static __device__ __noinline__ unsigned with_barrier(unsigned value)
{
    __shared__ unsigned exchange[128];
    extern __shared__ unsigned dynamic[];
    exchange[threadIdx.x] = value;
    dynamic[threadIdx.x] = ~value;
    __syncthreads();
    return exchange[127 - threadIdx.x] * 3 + dynamic[threadIdx.x ^ 33];
}

static __device__ unsigned doubled(unsigned x)
{
    return 2 * x;
}

static __device__ unsigned (*operations[3])(unsigned) = {mix, doubled, fibonacci};
static __constant__ unsigned primes[8] = {2, 3, 5, 7, 11};
static __device__ const unsigned *middle_prime = primes + 2;

struct shape {
    virtual __device__ unsigned area(unsigned side) const
    {
        return side * side;
    }
};
struct triangle : shape {
    __device__ unsigned area(unsigned side) const override
    {
        return side * (side + 1) / 2;
    }
};

static __global__ void calls(unsigned *out)
{
    __shared__ unsigned counters[128];
    unsigned id = thread_number(), own = id;
    counters[threadIdx.x] = 3 * id;
    unsigned *places[3] = {&own, &counters[threadIdx.x], &out[id]};
    record result = shifted({1.5, {1, 2, 3, 4, 5}, 'x'}, places[id % 3], (int)id % 4);
    shape square;
    triangle half;
    const shape *volatile chosen = id & 4 ? &square : &half;
    unsigned value = operations[id % 3](id % 9) + chosen->area(id) + primes[id % 8] + *middle_prime;
    out[id] =
        with_barrier(value + own + result.parts[id % 5] + (unsigned)result.weight + result.tag);
}

static __global__ void barriers_after_exits(unsigned *out)
{
    __shared__ unsigned values[128];
    values[threadIdx.x] = mix(thread_number());
    for (unsigned live = 100; live; live /= 2) {
        __syncthreads();
        if (threadIdx.x >= live)
            return;
        unsigned other = values[live - 1 - threadIdx.x];
        out[thread_number()] = values[threadIdx.x] = other + __syncthreads_count((int)other & 1);
    }
}

static __global__ void named_barriers(unsigned *out)
{
    __shared__ volatile unsigned mailbox[64];
    for (unsigned round = 0; round < 20; round++) {
        if (threadIdx.x < 64) {
            mailbox[threadIdx.x] = mix(round + thread_number());
            asm volatile("bar.arrive 1, 128; bar.sync 2, 128;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 128;" ::: "memory");
            out[thread_number()] += mailbox[127 - threadIdx.x] * round;
            asm volatile("bar.arrive 2, 128;" ::: "memory");
        }
    }
}

static __global__ void lock_within_warps(unsigned *out)
{
    volatile unsigned *total = out + 1;
    SPIN_WHILE(atomicCAS(out, 0, 1));
    __threadfence();
    *total = *total + thread_number();
    __threadfence();
    atomicExch(out, 0);
}

/* Each thread waits for the one after it, the last block's last thread going first. */
static __global__ void chain_backwards(unsigned *out)
{
    unsigned id = thread_number();
    cuda::atomic_ref<unsigned, cuda::thread_scope_device> next(out[id + 1]), own(out[id]);
    SPIN_WHILE(id + 1 < gridDim.x * blockDim.x && !next.load(cuda::memory_order_acquire))
    __nanosleep(20);
    own.store(mix(next.load() + id) | 1, cuda::memory_order_release);
}

static __global__ void grid_barrier(unsigned *out)
{
    cg::grid_group grid = cg::this_grid();
    for (unsigned round = 0; round < 5; round++) {
        unsigned other = out[grid.size() - 1 - thread_number()];
        grid.sync();
        out[thread_number()] = mix(other + thread_number());
        grid.sync();
    }
}

static __global__ void __cluster_dims__(4) clusters(unsigned *out)
{
    __shared__ unsigned values[128], total;
#ifdef __NVCC__ /* clang, which lints this file, has no clusters */
    cg::cluster_group cluster = cg::this_cluster();
    values[threadIdx.x] = mix(thread_number());
    total = 0;
    cluster.sync();
    unsigned *remote = cluster.map_shared_rank(values, (cluster.block_rank() + 1) % 4);
    atomicAdd(cluster.map_shared_rank(&total, threadIdx.x % 4), remote[threadIdx.x]);
    cluster.sync();
    out[thread_number()] = total + cluster.query_shared_rank(remote) + __clusterIdx().x;
#else
    out[0] = values[0] + total;
#endif
}

static __global__ void asynchronous_copies(unsigned *out)
{
    alignas(16) __shared__ unsigned first[256], second[256];
    __shared__ uint64_t storage;
    auto &ready = *(cuda::barrier<cuda::thread_scope_block> *)&storage;
    cg::thread_block block = cg::this_thread_block();
    unsigned *own = out + blockIdx.x * 256;
    own[threadIdx.x] = mix(thread_number());
    own[threadIdx.x + 128] = thread_number();
    if (!threadIdx.x)
        init(&ready, block.size());
    __threadfence();
    asm volatile("fence.proxy.async;" ::: "memory");
    block.sync();
    cg::memcpy_async(block, first, own, sizeof first);
    cg::wait(block);
    cuda::memcpy_async(block, second, own, cuda::aligned_size_t<16>(sizeof second), ready);
    ready.arrive_and_wait();
    own[threadIdx.x] = first[255 - threadIdx.x] + second[threadIdx.x ^ 5];
}

static __global__ void heap(unsigned *out)
{
    unsigned count = thread_number() % 40 + 1;
    unsigned *numbers = (unsigned *)malloc(count * sizeof *numbers);
    for (unsigned i = 0; i < count; i++)
        numbers[i] = mix(i + thread_number());
    __syncthreads();
    for (unsigned i = 0; i < count; i++)
        out[thread_number()] += numbers[i];
    free(numbers);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot succeed
    out[thread_number()] += !malloc((size_t)1 << 40);
}

/* libdevice builds these from exactly specified instructions. */
static __global__ void library_math(unsigned *out)
{
    double x = (int)mix(thread_number()) * 0x1p-26;
    float y = (float)x;
    double wide = sin(x * 1e6) + exp(x) + fmod(x, 0.7) + sqrt(fabs(x)) + round(x);
    __half2 pair = __hfma2(__floats2half2_rn(y, -y), __float2half2_rn(0.3F), __float2half2_rn(1));
    out[2 * thread_number()] = __double2loint(wide) ^ __double2hiint(wide);
    out[2 * thread_number() + 1] = __float_as_uint(cosf(y) + __low2float(__habs2(pair)) +
                                                   __bfloat162float(__float2bfloat16(y)));
}

static __global__ void tensor_product(unsigned *out)
{
    namespace wmma = nvcuda::wmma;
    alignas(32) __shared__ __half factors[2][16 * 32];
    for (unsigned i = threadIdx.x; i < 2 * 16 * 32; i += blockDim.x)
        factors[i % 2][i / 2] = __float2half((float)(int)mix(i + 1) * 0x1p-29F);
    __syncthreads();
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    wmma::fill_fragment(sum, 0.25F);
    for (unsigned k = 0; k < 32; k += 16) {
        wmma::load_matrix_sync(a, factors[0] + k, 32);
        wmma::load_matrix_sync(b, factors[1] + k, 32);
        wmma::mma_sync(sum, a, b, sum);
    }
    wmma::store_matrix_sync((float *)out, sum, 24, wmma::mem_col_major);
}

static __global__ void printing(unsigned *out)
{
    char word[] = "local";
    out[0] = printf("%d|%5u|%-5x|%#o|%+d|%c|%%|%05d\n", -7, 7U, 255U, 8U, 3, 'z', -42);
    out[1] = printf("%lld|%llu|%lx|%hd|%hu\n", -5000000000LL, ~0ULL, 1UL << 40, (short)-2, 9);
    out[2] = printf("%f|%.2e|%g|%10.3f|%a|%G\n", 1.5, 12345.678, 1e-5, -2.0F, 0.75, 1e20);
    out[3] = printf("%s|%8s|%-8s|%.3s|%p\n", "text", word, word, word, (void *)0x1234);
    out[4] = printf("plain\n");
}

static void check(cudaError_t status, const char *name)
{
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "behaviour: %s in %s\n", cudaGetErrorName(status), name);
    exit(1);
}

int main()
{
    static const struct {
        const char *name;
        void (*kernel)(unsigned *);
        dim3 grid, block;
    } cases[] = {
#define CASE(kernel, grid, block) {#kernel, kernel, grid, block}
        CASE(geometry, dim3(2, 3, 4), dim3(5, 3, 7)),
        CASE(loops_and_switches, 8, 100),
        CASE(reconvergence, 4, 128),
        CASE(shuffles_across_branches, 4, 64),
        CASE(groups, 4, 128),
        CASE(calls, 4, 128),
        CASE(barriers_after_exits, 4, 128),
        CASE(named_barriers, 4, 128),
        CASE(lock_within_warps, 4, 64),
        CASE(chain_backwards, 4, 48),
        CASE(grid_barrier, 12, 96),
        CASE(clusters, 16, 128),
        CASE(asynchronous_copies, 4, 128),
        CASE(heap, 4, 64),
        CASE(library_math, 16, 128),
        CASE(tensor_product, 1, 32),
        CASE(printing, 1, 1),
    };
    static unsigned results[WORDS];
    unsigned *out;
    void *arguments[] = {&out};
    check(cudaDeviceSetLimit(cudaLimitStackSize, 4096), "cudaDeviceSetLimit");
    check(cudaMalloc(&out, sizeof results), "cudaMalloc");
    for (const auto &test : cases) {
        const void *kernel = (const void *)test.kernel;
        check(cudaMemset(out, 0, sizeof results), test.name);
        check(test.kernel == grid_barrier
                  ? cudaLaunchCooperativeKernel(kernel, test.grid, test.block, arguments, 0, 0)
                  : cudaLaunchKernel(kernel, test.grid, test.block, arguments, 512, 0),
              test.name);
        check(cudaDeviceSynchronize(), test.name);
        check(cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost), test.name);
        printf("%016lx %s\n", hash_bytes(results, sizeof results), test.name);
        fflush(stdout);
    }
    return 0;
}
