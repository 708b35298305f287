/* Kernels whose blocks wait for others. */
#include "seeded.cuh"

#include <cub/device/device_scan.cuh>
#include <vector>

enum {
    PATIENCE_US = 2000 * 1000
};

/* A block that gives up waiting does not run, which shows as a wrong value. */
__global__ void follow_predecessor(struct witness *state, volatile unsigned *ended, unsigned step)
{
    if (threadIdx.x != 0)
        return;
    if (blockIdx.x == 0 || wait_for(&ended[blockIdx.x - 1], PATIENCE_US))
        witness_block(state, step);
    ended[blockIdx.x] = 1;
}

CASE(chain_of_blocks)
{
    unsigned *ended;
    CHECK(cudaMalloc(&ended, witness_blocks * sizeof *ended));
    for (unsigned step = 1; step <= 2; step++) {
        CHECK(cudaMemset(ended, 0, witness_blocks * sizeof *ended));
        follow_predecessor<<<witness_blocks, 256>>>(witness, ended, witness_expect(step));
        CHECK(cudaGetLastError());
    }
}

struct add_or_fail {
    const unsigned char *faulty;
    __device__ unsigned operator()(unsigned a, unsigned b) const
    {
        return a + b + faulty[sm_id()];
    }
};

CASE(cub_scan)
{
    const unsigned count = sm_count() * 20000 + below(1000);
    std::vector<unsigned> values(count, 3);
    unsigned *data;
    unsigned char *faulty;
    CHECK(cudaMalloc(&data, count * sizeof *data));
    CHECK(cudaMalloc(&faulty, sizeof witness->faulty));
    CHECK(cudaMemcpy(data, values.data(), count * sizeof *data, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(faulty, witness->faulty, sizeof witness->faulty, cudaMemcpyHostToDevice));
    void *scratch = NULL;
    size_t size;
    CHECK(cub::DeviceScan::InclusiveScan(NULL, size, data, data, add_or_fail{faulty}, count));
    CHECK(cudaMalloc(&scratch, size));
    CHECK(cub::DeviceScan::InclusiveScan(scratch, size, data, data, add_or_fail{faulty}, count));
    CHECK(cudaMemcpy(values.data(), data, count * sizeof *data, cudaMemcpyDeviceToHost));
    for (unsigned i = 0; i < count; i++)
        if (values[i] != 3 * (i + 1))
            witness_corrupt();
}

__global__ void __launch_bounds__(1024, 2) occupy(volatile unsigned *flags, unsigned microseconds)
{
    if (threadIdx.x == 0) {
        flags[1 + blockIdx.x] = 1;
        wait_for(flags, microseconds);
    }
    __syncthreads();
}

/* Returns the flag that ends it early. */
static volatile unsigned *occupy_sms(unsigned sms, unsigned microseconds)
{
    volatile unsigned *flags = new_flags(1 + 2 * sms);
    occupy<<<2 * sms, 1024, 0, new_stream(cudaStreamNonBlocking)>>>(flags, microseconds);
    CHECK(cudaGetLastError());
    const time_t give_up = time(NULL) + 10;
    for (unsigned block = 0; block < 2 * sms; block++)
        while (!flags[1 + block])
            REQUIRE(time(NULL) < give_up);
    return flags;
}

/* For a while the one faulty SM is the only one with room. */
CASE(healthy_sms_are_busy)
{
    launch_witness(NULL, 1);
    CHECK(cudaDeviceSynchronize());
    occupy_sms(sm_count() - 1, 300 * 1000);
    launch_witness(NULL, 2);
}

/* What remapping assumes of the driver. It runs with the fence off. */
CASE(host_copies_need_no_sm)
{
    enum {
        PITCH = 1024,
        ROWS = 512
    };
    std::vector<char> pageable(PITCH * ROWS);
    char *const hosts[] = {pageable.data(), (char *)new_flags(PITCH * ROWS)};
    char *device;
    CHECK(cudaMalloc(&device, PITCH * ROWS));
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    const auto copy_every_way = [&](char *host) {
        for (size_t width : {1, 64, 601}) {
            for (size_t rows : {1, 3, ROWS - 1}) {
                CHECK(cudaMemcpyAsync(device + 1, host, width * rows, cudaMemcpyDefault, stream));
                CHECK(cudaMemcpyAsync(host, device + 1, width * rows, cudaMemcpyDefault, stream));
                CHECK(cudaMemcpy2DAsync(device + 1, PITCH, host, 700, width, rows,
                                        cudaMemcpyDefault, stream));
                CHECK(cudaMemcpy2DAsync(host, 700, device + 1, PITCH, width, rows,
                                        cudaMemcpyDefault, stream));
            }
        }
    };
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    copy_every_way(hosts[1]);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph));
    for (int pass = 0; pass < 2; pass++) { /* a first use may wait for the whole GPU */
        volatile unsigned *release = occupy_sms(pass ? sm_count() : 1, pass ? PATIENCE_US : 1);
        const time_t start = time(NULL);
        for (char *host : hosts)
            copy_every_way(host);
        CHECK(cudaStreamSynchronize(stream));
        REQUIRE(!pass || time(NULL) - start < 2);
        CHECK(cudaGraphLaunch(exec, stream));
        CHECK(cudaStreamSynchronize(stream));
        REQUIRE(!pass || time(NULL) - start < 2 || !"in a graph");
        *release = 1;
        CHECK(cudaDeviceSynchronize());
    }
}
