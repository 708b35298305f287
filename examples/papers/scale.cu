/* Scales an array in place, one element a thread: about the least that a block can do. */
#include "workload.cuh"

enum {
    THREADS = 256
};

/* Near 1, so that timed repeats stay finite. */
static const float FACTOR = 1.001F;

__global__ void scale_values(float *values, float factor)
{
    values[blockIdx.x * THREADS + threadIdx.x] *= factor;
}

static plan plan_for(unsigned n)
{
    return {{{n, false}}, n / THREADS};
}

static void on_gpu(unsigned n, float *const *arrays)
{
    scale_values<<<n / THREADS, THREADS>>>(arrays[0], FACTOR);
}

static void on_cpu(unsigned n, float *const *arrays)
{
    float *values = arrays[0];
    in_parallel(n, [=](size_t begin, size_t end) {
        for (size_t i = begin; i < end; i++)
            values[i] *= FACTOR;
    });
}

const workload scale = {"scale", "values", 1 << 26, 1 << 17, plan_for, on_gpu, on_cpu};
