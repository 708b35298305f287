/* An ordinary CUDA program for the virtual card's tests. Each result is one line. */
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

static void check(cudaError_t status)
{
    if (status == cudaSuccess)
        return;
    printf("%s, then %s\n", cudaGetErrorName(status), cudaGetErrorName(cudaDeviceSynchronize()));
    exit(3);
}

template <typename T> static T *upload(const std::vector<T> &values)
{
    T *copy;
    check(cudaMalloc(&copy, values.size() * sizeof(T)));
    check(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return copy;
}

template <typename T> static std::vector<T> download(const T *values, size_t count)
{
    std::vector<T> copy(count);
    check(cudaMemcpy(copy.data(), values, count * sizeof(T), cudaMemcpyDeviceToHost));
    return copy;
}

static void say_waiting()
{
    close(creat("waiting", 0644));
}

static void wait_for_go(void *)
{
    for (int i = 0; i < 60000 && access("go", F_OK) != 0; i++)
        usleep(1000);
}

/* Whether work is submitted at once, but runs only when the file "go" is there. */
static bool defers;

template <typename Work> static void print_milliseconds(Work work)
{
    cudaEvent_t start, end;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    if (defers)
        check(cudaLaunchHostFunc(nullptr, wait_for_go, nullptr));
    check(cudaEventRecord(start));
    work();
    if (defers)
        say_waiting();
    check(cudaEventRecord(end));
    check(cudaEventSynchronize(end));
    float milliseconds;
    check(cudaEventElapsedTime(&milliseconds, start, end));
    printf("ms %.6f\n", milliseconds);
}

/* Prints "wrong INDEX BITS" for each element that differs, with the bits that do. */
template <typename T> static void print_wrong(const std::vector<T> &values, T expected)
{
    for (size_t i = 0; i < values.size(); i++) {
        unsigned long long got = 0, wanted = 0;
        memcpy(&got, &values[i], sizeof(T));
        memcpy(&wanted, &expected, sizeof(T));
        if (got != wanted)
            printf("wrong %zu %llx\n", i, got ^ wanted);
    }
}

/* Multiplies matrices of ones. Alpha is -1, so a flip of the sum shows as that same flip. */
template <typename Input, typename Output>
static void multiply(cudaDataType input, cudaDataType output, cublasComputeType_t compute, int n,
                     int times, int batches)
{
    const size_t elements = (size_t)n * n, all = elements * batches;
    const Input *ones = upload(std::vector<Input>(elements, 1));
    Output *result = upload(std::vector<Output>(all));
    const Output alpha = output == CUDA_R_32I ? 1 : -1, beta = 0;
    cublasHandle_t handle;
    cublasCreate(&handle);
    for (int i = 0; i < times; i++) {
        print_milliseconds([&] {
            cublasGemmStridedBatchedEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &alpha, ones,
                                       input, n, 0, ones, input, n, 0, &beta, result, output, n,
                                       elements, batches, compute, CUBLAS_GEMM_DEFAULT);
        });
        print_wrong(download(result, all), alpha * n);
    }
    cublasDestroy(handle);
}

/* Writes the odd words, with the same values every time. */
extern "C" __global__ void count_up(const unsigned *steps, unsigned *words)
{
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned i = 0; i < steps[0]; i++)
        sum = sum * steps[1] + 1;
    words[2 * (blockIdx.x * blockDim.x + threadIdx.x) + 1] = sum - steps[0];
}

static void run_kernels(unsigned steps, int times)
{
    const unsigned blocks = 8, threads = 64, count = 2 * blocks * threads;
    const unsigned *input = upload(std::vector<unsigned>{steps, 1});
    unsigned *words = upload(std::vector<unsigned>(count));
    for (int i = 0; i < times; i++) {
        print_milliseconds([&] { count_up<<<blocks, threads>>>(input, words); });
        print_wrong(download(words, count), 0U);
    }
}

static void copy(size_t bytes)
{
    std::vector<char> host(bytes);
    char *device = upload(host);
    print_milliseconds([&] { cudaMemcpy(device, host.data(), bytes, cudaMemcpyHostToDevice); });
}

static void leave_a_child()
{
    if (fork() != 0)
        return;
    wait_for_go(nullptr);
    _exit(0);
}

/* Runs steps of the form NAME[:SIZE[:TIMES[:BATCHES]]]. */
int main(int argc, char **argv)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    for (int i = 1; i < argc; i++) {
        char *rest = argv[i];
        const std::string step = strsep(&rest, ":");
        const auto next_number = [&] {
            return rest ? (int)strtol(strsep(&rest, ":"), nullptr, 10) : 1;
        };
        const int size = next_number(), times = next_number(), batches = next_number();
        if (step == "fp32")
            multiply<float, float>(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, size, times,
                                   batches);
        else if (step == "fp64")
            multiply<double, double>(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, size, times,
                                     batches);
        else if (step == "int8")
            multiply<signed char, int>(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, size, times,
                                       batches);
        else if (step == "kernel")
            run_kernels(size, times);
        else if (step == "copy")
            copy(size);
        else if (step == "sleep")
            print_milliseconds([&] { usleep(1000 * size); });
        else if (step == "context")
            check(cudaFree(nullptr));
        else if (step == "reset")
            check(cudaDeviceReset());
        else if (step == "defer")
            defers = true;
        else if (step == "fork")
            leave_a_child();
        else if (step == "pause")
            say_waiting(), wait_for_go(nullptr);
        else
            return 2;
    }
}
