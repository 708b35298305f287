/* job [THREADS]: an ordinary program with some of everything. Each thread runs a pipeline in its
 * own stream, first call by call and then as a graph. It prints a digest of all results.
 *
 * All sums are exact, so a repaired product has the bits of a sound one. The graph has its own
 * kernels and its own cuBLAS call, so that a fault can be aimed at either half. */
#include <cublas_v2.h>
#include <cushion/checkpoint.h>
#include <thread>
#include <vector>

#include "../../examples/checkpoint/support.cuh"
#include "job.h"

enum {
    SIDE = 128,
    DEPTH = 32,
    OPERAND = SIDE * DEPTH,
    OUTPUT = SIDE * SIDE,
    BLOCK = 32,
};

template <bool in_graph> __global__ void marked(float *values)
{
    float *value = values + blockIdx.x * blockDim.x + threadIdx.x;
    for (int round = 0; round < 2; round++) {
        *value = 2 * *value + 1;
        cushion_checkpoint();
    }
}

template <bool in_graph> __global__ void unmarked(float *sums, const float *values)
{
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    sums[i] += values[i];
}

static void check(cublasStatus_t status)
{
    check(status == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown);
}

struct pipeline {
    cudaStream_t stream;
    cublasHandle_t blas;
    float *a, *b, *product, *sums, *input, *output;

    pipeline()
    {
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        check(cublasCreate(&blas));
        check(cublasSetStream(blas, stream));
        for (float **array : {&a, &b, &product, &sums})
            check(cudaMalloc(array, OUTPUT * sizeof(float)));
        for (float **array : {&input, &output})
            check(cudaMallocHost(array, OUTPUT * sizeof(float)));
    }

    pipeline(const pipeline &) = delete;
    ~pipeline()
    {
        for (float *array : {a, b, product, sums})
            check(cudaFree(array));
        for (float *array : {input, output})
            check(cudaFreeHost(array));
        check(cublasDestroy(blas));
        check(cudaStreamDestroy(stream));
    }

    template <bool in_graph> void submit()
    {
        const float one = 1, zero = 0;
        check(cudaMemcpyAsync(a, input, OPERAND * sizeof(float), cudaMemcpyHostToDevice, stream));
        marked<in_graph><<<OPERAND / BLOCK, BLOCK, 0, stream>>>(a);
        check(cudaMemcpyAsync(b, a, OPERAND * sizeof(float), cudaMemcpyDeviceToDevice, stream));
        check(in_graph ? cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, DEPTH, &one, a,
                                      CUDA_R_32F, SIDE, b, CUDA_R_32F, DEPTH, &zero, product,
                                      CUDA_R_32F, SIDE, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)
                       : cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, DEPTH, &one, a,
                                     SIDE, b, DEPTH, &zero, product, SIDE));
        check(cudaMemsetAsync(sums, 0, OUTPUT * sizeof(float), stream));
        unmarked<in_graph><<<OUTPUT / BLOCK, BLOCK, 0, stream>>>(sums, product);
        check(
            cudaMemcpyAsync(output, sums, OUTPUT * sizeof(float), cudaMemcpyDeviceToHost, stream));
        check(cudaGetLastError());
    }

    cudaGraphExec_t capture()
    {
        cudaGraph_t graph;
        cudaGraphExec_t exec;
        check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        submit<true>();
        check(cudaStreamEndCapture(stream, &graph));
        check(cudaGraphInstantiate(&exec, graph));
        check(cudaGraphDestroy(graph));
        return exec;
    }
};

static void work(uint64_t *digest, int thread)
{
    pipeline own;
    cudaGraphExec_t graph = NULL;
    for (int step = 0; step < JOB_STEPS; step++) {
        for (int i = 0; i < OPERAND; i++)
            own.input[i] = (float)(int)(8 * seeded(thread * JOB_STEPS + step, i));
        if (step == JOB_DIRECT_STEPS)
            graph = own.capture();
        if (graph)
            check(cudaGraphLaunch(graph, own.stream));
        else
            own.submit<false>();
        check(cudaStreamSynchronize(own.stream));
        for (int i = 0; i < OUTPUT; i++)
            *digest = scramble(*digest ^ ((const uint32_t *)own.output)[i]);
    }
    check(cudaGraphExecDestroy(graph));
}

int main(int argc, char **argv)
{
    std::vector<uint64_t> digests(argc > 1 ? strtoul(argv[1], NULL, 10) : (size_t)JOB_THREADS);
    std::vector<std::thread> threads;
    threads.reserve(digests.size());
    for (uint64_t &digest : digests)
        threads.emplace_back(work, &digest, (int)threads.size());
    uint64_t total = 0;
    for (size_t i = 0; i < threads.size(); i++) {
        threads[i].join();
        total = scramble(total ^ digests[i]);
    }
    printf("%016lx\n", total);
    return 0;
}
