/* An ordinary CUDA program that checks its own results. Each argument is a step:
 *
 * - fp32:N:TIMES, fp64:..., tf32:..., adding:..., captured:...: products, with a kernel before each
 * - bare:N:TIMES: products in fp32, with no kernels
 * - kernels:TIMES: only kernels
 * - busy: from here on, another thread launches kernels too
 * - context: makes a second context
 * - reset: resets the device
 * - chatter: writes to stderr
 * - stall: from here on, a stream waits for the end of the program
 * - pause: makes the file "paused", and waits for the file "go"
 *
 * It prints "right" or "wrong", and on stderr the worst error of a product. */
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <random>
#include <string>
#include <thread>
#include <vector>

static std::atomic<bool> is_wrong, is_over;
static double worst_error;

static void check(int status)
{
    if (status == 0)
        return;
    printf("failed with %d\n", status);
    fflush(stdout);
    _exit(3);
}

template <typename T> static T *upload(const std::vector<T> &values)
{
    T *copy;
    check(cudaMalloc(&copy, values.size() * sizeof(T)));
    check(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return copy;
}

__host__ __device__ static unsigned scrambled(unsigned x)
{
    for (int i = 0; i < 16; i++)
        x = x * 1664525U + 1013904223U;
    return x;
}

__global__ void scramble(unsigned *words, unsigned seed)
{
    words[threadIdx.x] = scrambled(seed + threadIdx.x);
}

struct other_work {
    static const unsigned count = 256;
    unsigned *words = upload(std::vector<unsigned>(count));
    unsigned seed = 0;

    void launch(cudaStream_t stream)
    {
        scramble<<<1, count, 0, stream>>>(words, ++seed);
    }

    void judge(cudaStream_t stream)
    {
        std::vector<unsigned> seen(count);
        check(cudaMemcpyAsync(seen.data(), words, sizeof(unsigned) * count, cudaMemcpyDeviceToHost,
                              stream));
        check(cudaStreamSynchronize(stream));
        for (unsigned i = 0; i < count; i++)
            if (seen[i] != scrambled(seed + i))
                is_wrong = true;
    }
};

static int multiply(cublasHandle_t blas, int n, const float *a, const float *b, float beta,
                    float *c)
{
    const float one = 1;
    return cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &beta, c, n);
}

static int multiply(cublasHandle_t blas, int n, const double *a, const double *b, double beta,
                    double *c)
{
    const double one = 1;
    return cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &beta, c, n);
}

/* Wrong is beyond what docs/energy.md says can pass unseen. */
template <typename T>
static void judge_product(const std::vector<T> &seen, const std::vector<double> &exact, size_t n)
{
    const double roundoff = std::numeric_limits<T>::epsilon() / 2;
    const double allowed = 5 * roundoff * (13 + std::sqrt(n)) * std::sqrt(n);
    for (size_t column = 0; column < n; column++) {
        double squares = 0;
        for (size_t i = column * n; i < (column + 1) * n; i++)
            squares += exact[i] * exact[i];
        for (size_t i = column * n; i < (column + 1) * n; i++) {
            const double error = std::fabs(seen[i] - exact[i]) / std::sqrt(squares / (double)n);
            worst_error = std::fmax(worst_error, error);
            if (!(error <= allowed))
                is_wrong = true;
        }
    }
}

template <typename T> static void run_products(const std::string &kind, int size, long times)
{
    const size_t n = size, bytes = n * n * sizeof(T);
    std::mt19937 random(size);
    std::uniform_real_distribution<T> values(-1, 1);
    std::vector<T> a(n * n), b(n * n), start(n * n), seen(n * n);
    for (std::vector<T> *matrix : {&a, &b, &start})
        for (T &value : *matrix)
            value = values(random);
    const T beta = kind == "adding";
    std::vector<double> exact(n * n);
    for (size_t j = 0; j < n; j++) {
        for (size_t i = 0; i < n; i++)
            exact[j * n + i] = beta * start[j * n + i];
        for (size_t k = 0; k < n; k++)
            for (size_t i = 0; i < n; i++)
                exact[j * n + i] += (double)a[k * n + i] * b[j * n + k];
    }

    T *a_there = upload(a), *b_there = upload(b), *c_there = upload(start);
    cublasHandle_t blas;
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cublasCreate(&blas));
    check(cublasSetStream(blas, stream));
    if (kind == "tf32")
        check(cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH));
    cudaGraphExec_t exec = nullptr;
    if (kind == "captured") {
        cudaGraph_t graph;
        check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        check(multiply(blas, size, a_there, b_there, beta, c_there));
        check(cudaStreamEndCapture(stream, &graph));
        check(cudaGraphInstantiate(&exec, graph));
    }
    other_work other;
    for (long i = 0; i < times; i++) {
        check(cudaMemcpyAsync(c_there, start.data(), bytes, cudaMemcpyHostToDevice, stream));
        if (kind != "bare") /* it is still in flight when the product is submitted */
            other.launch(cudaStreamPerThread);
        check(exec ? cudaGraphLaunch(exec, stream)
                   : multiply(blas, size, a_there, b_there, beta, c_there));
        check(cudaMemcpyAsync(seen.data(), c_there, bytes, cudaMemcpyDeviceToHost, stream));
        check(cudaStreamSynchronize(stream));
        if (kind != "bare")
            other.judge(cudaStreamPerThread);
        judge_product(seen, exact, n);
    }
}

static void run_kernels(long times)
{
    other_work other;
    for (long i = 0; i < times && !is_over; i++) {
        other.launch(cudaStreamPerThread);
        other.judge(cudaStreamPerThread);
    }
}

static void wait_for_go()
{
    check(cudaFree(nullptr));
    close(creat("paused", 0644));
    for (int i = 0; i < 60000 && access("go", F_OK) != 0; i++)
        usleep(1000);
}

static void stall_a_stream()
{
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaLaunchHostFunc(
        stream,
        [](void *) {
            for (int i = 0; i < 120000 && !is_over; i++)
                usleep(1000);
        },
        nullptr));
}

static void make_context()
{
    CUcontext context;
    check(cudaFree(nullptr));
    check(cuCtxCreate(&context, nullptr, 0, 0));
    check(cuCtxPopCurrent(&context));
}

int main(int argc, char **argv)
{
    std::thread busy;
    for (int i = 1; i < argc; i++) {
        const std::string step = argv[i], kind = step.substr(0, step.find(':'));
        char *rest = argv[i] + kind.size();
        const long first = *rest ? strtol(rest + 1, &rest, 10) : 0;
        const long second = *rest ? strtol(rest + 1, &rest, 10) : 0;
        if (kind == "kernels")
            run_kernels(first);
        else if (kind == "busy")
            busy = std::thread(run_kernels, std::numeric_limits<long>::max());
        else if (kind == "context")
            make_context();
        else if (kind == "reset")
            check(cudaDeviceReset());
        else if (kind == "chatter")
            fprintf(stderr, "%500s\n", "a message");
        else if (kind == "stall")
            stall_a_stream();
        else if (kind == "pause")
            wait_for_go();
        else if (kind == "fp64")
            run_products<double>(kind, (int)first, second);
        else
            run_products<float>(kind, (int)first, second);
    }
    is_over = true;
    if (busy.joinable())
        busy.join();
    fprintf(stderr, "worst error: %.3g\n", worst_error);
    puts(is_wrong ? "wrong" : "right");
    return 0;
}
