/* Matches a pattern of 32 x 32 values against an image by dyadic convolution: the Hadamard-ordered
 * fast Walsh transform of each, their product, and the transform of that. */
#include "workload.cuh"

enum {
    PATTERN = 32 * 32,
    CHUNK = 2048, /* values that one block transforms; the size is CHUNK times a power of RADIX */
    RADIX = 16,   /* values that one thread combines in each later pass */
    THREADS = CHUNK / RADIX,
};

static __host__ __device__ void butterfly(float &low, float &high)
{
    const float sum = low + high;
    high = low - high;
    low = sum;
}

/* The index of a pair's first value, where its second lies `stride` further on. */
static __host__ __device__ unsigned pair_start(unsigned pair, unsigned stride)
{
    return 2 * pair - (pair & (stride - 1));
}

/* The stages with strides below CHUNK. The input counts as 0 from `length` on. */
__global__ void transform_chunks(float *out, const float *in, unsigned length)
{
    __shared__ float chunk[CHUNK];
    const unsigned first = blockIdx.x * CHUNK;
    for (unsigned i = 0; i < CHUNK; i += THREADS) {
        const unsigned at = first + i + threadIdx.x;
        chunk[i + threadIdx.x] = at < length ? in[at] : 0;
    }
    __syncthreads();
    for (unsigned stride = 1; stride < CHUNK; stride *= 2) {
        for (unsigned i = 0; i < CHUNK / 2; i += THREADS) {
            const unsigned low = pair_start(i + threadIdx.x, stride);
            butterfly(chunk[low], chunk[low + stride]);
        }
        __syncthreads();
    }
    for (unsigned i = 0; i < CHUNK; i += THREADS)
        out[first + i + threadIdx.x] = chunk[i + threadIdx.x];
}

/* Four more stages, in place, from `stride` up. */
__global__ void combine_chunks(float *data, unsigned stride)
{
    const unsigned thread = blockIdx.x * THREADS + threadIdx.x, offset = thread & (stride - 1);
    float *first = data + (thread - offset) * RADIX + offset;
    float values[RADIX];
    for (unsigned i = 0; i < RADIX; i++)
        values[i] = first[i * stride];
#pragma unroll
    for (unsigned step = 1; step < RADIX; step *= 2)
#pragma unroll
        for (unsigned pair = 0; pair < RADIX / 2; pair++)
            butterfly(values[pair_start(pair, step)], values[pair_start(pair, step) + step]);
    for (unsigned i = 0; i < RADIX; i++)
        first[i * stride] = values[i];
}

__global__ void multiply_spectra(float *image, const float *pattern, float factor)
{
    for (unsigned i = 0; i < CHUNK; i += THREADS) {
        const unsigned at = blockIdx.x * CHUNK + i + threadIdx.x;
        image[at] *= pattern[at] * factor;
    }
}

enum {
    RESULT,
    IMAGE,
    PATTERN_VALUES,
    PATTERN_SPECTRUM
};

static plan plan_for(unsigned n)
{
    return {{{n, false}, {n, false}, {PATTERN, false}, {n, false}}, n / CHUNK};
}

static void transform_on_gpu(float *out, const float *in, unsigned length, unsigned n)
{
    transform_chunks<<<n / CHUNK, THREADS>>>(out, in, length);
    for (unsigned stride = CHUNK; stride < n; stride *= RADIX)
        combine_chunks<<<n / CHUNK, THREADS>>>(out, stride);
}

static void on_gpu(unsigned n, float *const *arrays)
{
    float *result = arrays[RESULT], *spectrum = arrays[PATTERN_SPECTRUM];
    transform_on_gpu(result, arrays[IMAGE], n, n);
    transform_on_gpu(spectrum, arrays[PATTERN_VALUES], PATTERN, n);
    multiply_spectra<<<n / CHUNK, THREADS>>>(result, spectrum, 1 / (float)n);
    transform_on_gpu(result, result, n, n);
}

/* Pairs `begin` to `end` of one stage. */
static void run_stage(float *data, size_t begin, size_t end, unsigned stride)
{
    const size_t run = std::min<size_t>(stride, CHUNK / 2);
    for (size_t pair = begin; pair < end; pair += run) {
        float *low = data + pair_start((unsigned)pair, stride);
        for (size_t i = 0; i < run; i++)
            butterfly(low[i], low[i + stride]);
    }
}

static void transform_on_cpu(float *out, const float *in, unsigned length, unsigned n)
{
    in_parallel(n / CHUNK, [=](size_t begin, size_t end) {
        for (size_t first = begin * CHUNK; first < end * CHUNK; first += CHUNK) {
            for (size_t at = first; at < first + CHUNK; at++)
                out[at] = at < length ? in[at] : 0;
            for (unsigned stride = 1; stride < CHUNK; stride *= 2)
                run_stage(out + first, 0, CHUNK / 2, stride);
        }
    });
    for (unsigned stride = CHUNK; stride < n; stride *= 2)
        in_parallel(n / CHUNK, [=](size_t begin, size_t end) {
            run_stage(out, begin * CHUNK / 2, end * CHUNK / 2, stride);
        });
}

static void on_cpu(unsigned n, float *const *arrays)
{
    float *result = arrays[RESULT], *spectrum = arrays[PATTERN_SPECTRUM];
    transform_on_cpu(result, arrays[IMAGE], n, n);
    transform_on_cpu(spectrum, arrays[PATTERN_VALUES], PATTERN, n);
    in_parallel(n, [=](size_t begin, size_t end) {
        for (size_t at = begin; at < end; at++)
            result[at] *= spectrum[at] * (1 / (float)n);
    });
    transform_on_cpu(result, result, n, n);
}

const workload walsh = {"walsh", "values", 1 << 23, 1 << 19, plan_for, on_gpu, on_cpu};
