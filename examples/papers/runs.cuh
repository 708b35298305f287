/* One workload with its arrays, on the GPU or on the CPU. A seed gives both the same inputs. */
#pragma once

#include <memory>

#include "workload.cuh"

struct problem {
    const workload &work;
    unsigned size;
    uint64_t seed;
};

class gpu_run
{
  public:
    explicit gpu_run(const problem &to_solve);

    /* Runs once, on fresh inputs. */
    void solve();
    std::vector<uint32_t> result() const;
    uint64_t digest() const;

    /* Of one run: the median of a few batches, after a warm-up. It spoils the result. */
    double milliseconds();

  private:
    double time_batches(unsigned runs);

    problem task;
    plan layout;
    std::vector<std::unique_ptr<void, cudaError_t (*)(void *)>> memory;
    std::vector<float *> arrays;
    unsigned long long *digest_sum;
    double last_milliseconds = 0;
};

class cpu_run
{
  public:
    explicit cpu_run(const problem &to_solve);

    void solve();
    uint32_t result(size_t index) const;
    uint64_t digest() const;

    /* The median of a few runs. It spoils the result. */
    double milliseconds();

  private:
    problem task;
    plan layout;
    std::vector<std::unique_ptr<float[]>> memory;
    std::vector<float *> arrays;
};
