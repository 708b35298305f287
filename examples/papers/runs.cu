#include "runs.cuh"

#include <atomic>
#include <chrono>

enum {
    THREADS = 256,
    WORDS_PER_BLOCK = 16 * THREADS,
    SAMPLES = 3,
    BATCH_MILLISECONDS = 2,
    BATCH_LIMIT = 16,
};

/* SplitMix64's output for the state `key`. */
static __host__ __device__ uint64_t mix(uint64_t key)
{
    uint64_t z = key * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static uint64_t first_key(const problem &task, size_t array)
{
    return mix(mix(task.seed) + array + 1);
}

static __host__ __device__ void fill_word(float *word, uint64_t key, bool random_bits)
{
    const uint32_t bits = (uint32_t)mix(key);
    if (random_bits)
        memcpy(word, &bits, sizeof bits);
    else
        *word = (float)((int)(bits % 64) - 32);
}

/* A digest is the sum of these, so any thread may add any of them. */
static __host__ __device__ uint64_t digest_term(size_t index, uint32_t word)
{
    return mix((uint64_t)index << 32 | word);
}

static double median(const double (&three)[3])
{
    return std::clamp(three[0], std::min(three[1], three[2]), std::max(three[1], three[2]));
}

__global__ void fill_array(float *words, size_t count, uint64_t key, bool random_bits)
{
    const size_t stride = (size_t)gridDim.x * THREADS;
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += stride)
        fill_word(&words[i], key + i, random_bits);
}

__global__ void add_to_digest(unsigned long long *digest, const uint32_t *words, size_t count)
{
    const size_t stride = (size_t)gridDim.x * THREADS;
    unsigned long long sum = 0;
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += stride)
        sum += digest_term(i, words[i]);
    for (unsigned lanes = 16; lanes > 0; lanes /= 2)
        sum += __shfl_down_sync(~0U, sum, lanes);
    if (threadIdx.x % 32 == 0)
        atomicAdd(digest, sum);
}

static unsigned blocks_for(size_t words)
{
    return (unsigned)((words + WORDS_PER_BLOCK - 1) / WORDS_PER_BLOCK);
}

gpu_run::gpu_run(const problem &to_solve) : task(to_solve), layout(task.work.plan_for(task.size))
{
    const auto allocate = [this](size_t bytes) {
        void *address = nullptr;
        check(cudaMalloc(&address, bytes));
        memory.emplace_back(address, cudaFree);
        return address;
    };
    for (const array_plan &array : layout.arrays)
        arrays.push_back((float *)allocate(array.words * sizeof(float)));
    digest_sum = (unsigned long long *)allocate(sizeof *digest_sum);
}

void gpu_run::solve()
{
    for (size_t i = 0; i < arrays.size(); i++) {
        const array_plan &array = layout.arrays[i];
        fill_array<<<blocks_for(array.words), THREADS>>>(arrays[i], array.words, first_key(task, i),
                                                         array.random_bits);
    }
    task.work.on_gpu(task.size, arrays.data());
    check(cudaGetLastError());
}

std::vector<uint32_t> gpu_run::result() const
{
    std::vector<uint32_t> words(layout.arrays[0].words);
    check(cudaMemcpy(words.data(), arrays[0], words.size() * sizeof words[0], cudaMemcpyDefault));
    return words;
}

uint64_t gpu_run::digest() const
{
    const size_t words = layout.arrays[0].words;
    uint64_t sum = 0;
    check(cudaMemset(digest_sum, 0, sizeof sum));
    add_to_digest<<<blocks_for(words), THREADS>>>(digest_sum, (const uint32_t *)arrays[0], words);
    check(cudaGetLastError());
    check(cudaMemcpy(&sum, digest_sum, sizeof sum, cudaMemcpyDefault));
    return sum;
}

/* Nothing waits between the warm-up and the batches, so the GPU has no idle start to count. */
double gpu_run::time_batches(unsigned runs)
{
    cudaEvent_t ends[1 + SAMPLES];
    for (cudaEvent_t &end : ends)
        check(cudaEventCreate(&end));
    for (unsigned batch = 0; batch <= SAMPLES; batch++) {
        for (unsigned run = 0; run < (batch == 0 ? 1 : runs); run++)
            task.work.on_gpu(task.size, arrays.data());
        check(cudaEventRecord(ends[batch]));
    }
    check(cudaGetLastError());
    check(cudaEventSynchronize(ends[SAMPLES]));
    double samples[SAMPLES];
    for (unsigned i = 0; i < SAMPLES; i++) {
        float elapsed = 0;
        check(cudaEventElapsedTime(&elapsed, ends[i], ends[i + 1]));
        samples[i] = (double)elapsed / runs;
    }
    for (cudaEvent_t end : ends)
        check(cudaEventDestroy(end));
    return median(samples);
}

double gpu_run::milliseconds()
{
    if (last_milliseconds == 0)
        last_milliseconds = time_batches(1);
    const double runs = std::min<double>(1 + BATCH_MILLISECONDS / last_milliseconds, BATCH_LIMIT);
    return last_milliseconds = time_batches((unsigned)runs);
}

cpu_run::cpu_run(const problem &to_solve) : task(to_solve), layout(task.work.plan_for(task.size))
{
    for (const array_plan &array : layout.arrays)
        arrays.push_back(memory.emplace_back(new float[array.words]).get());
}

void cpu_run::solve()
{
    for (size_t i = 0; i < arrays.size(); i++) {
        float *words = arrays[i];
        const uint64_t key = first_key(task, i);
        const bool random_bits = layout.arrays[i].random_bits;
        in_parallel(layout.arrays[i].words, [=](size_t begin, size_t end) {
            for (size_t at = begin; at < end; at++)
                fill_word(&words[at], key + at, random_bits);
        });
    }
    task.work.on_cpu(task.size, arrays.data());
}

uint32_t cpu_run::result(size_t index) const
{
    uint32_t word;
    memcpy(&word, &arrays[0][index], sizeof word);
    return word;
}

uint64_t cpu_run::digest() const
{
    std::atomic<uint64_t> total(0);
    in_parallel(layout.arrays[0].words, [&](size_t begin, size_t end) {
        uint64_t sum = 0;
        for (size_t i = begin; i < end; i++)
            sum += digest_term(i, result(i));
        total += sum;
    });
    return total;
}

double cpu_run::milliseconds()
{
    using clock = std::chrono::steady_clock;
    double samples[SAMPLES];
    for (double &sample : samples) {
        const clock::time_point start = clock::now();
        task.work.on_cpu(task.size, arrays.data());
        sample = std::chrono::duration<double, std::milli>(clock::now() - start).count();
    }
    return median(samples);
}
