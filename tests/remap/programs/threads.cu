/* Host threads that share streams. */
#include "seeded.cuh"

#include <atomic>
#include <thread>
#include <vector>

enum {
    TURNS = 40,
    NODES = 300, /* so that most of the time goes on placing them */
};

/* Every block must see the same order of kernels, whichever that is. */
static void take_turns(cudaStream_t first, cudaStream_t second)
{
    const size_t size = witness_blocks * sizeof *witness->values;
    struct witness *state;
    CHECK(cudaMalloc(&state, sizeof *state));
    CHECK(cudaMemcpy(state, witness, sizeof *state, cudaMemcpyHostToDevice));
    const auto launch = [&](cudaStream_t stream, unsigned step) {
        for (int i = 0; i < TURNS; i++)
            witness_kernel<<<witness_blocks, WITNESS_THREADS, 0, stream>>>(state, step);
        CHECK(cudaGetLastError());
    };
    unsigned *seen = (unsigned *)new_flags(witness_blocks);
    const auto is_uniform = [&] {
        CHECK(cudaMemcpyAsync(seen, state->values, size, cudaMemcpyDeviceToHost, second));
        CHECK(cudaStreamSynchronize(second));
        return std::vector<unsigned>(seen, seen + witness_blocks) ==
               std::vector<unsigned>(witness_blocks, seen[0]);
    };
    std::thread threads[] = {std::thread(launch, first, 1), std::thread(launch, second, 2)};
    bool uniform = true;
    for (int i = 0; i < TURNS; i++)
        uniform &= is_uniform();
    for (std::thread &each : threads)
        each.join();
    if (!is_uniform() || !uniform)
        witness_corrupt();
    CHECK(cudaFree(state));
}

CASE(threads_share_a_stream)
{
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    take_turns(stream, stream);
}

CASE(threads_meet_in_the_null_stream)
{
    take_turns(NULL, NULL);
    take_turns(NULL, new_stream());
    take_turns(cudaStreamPerThread, NULL);
}

__global__ void do_nothing(void)
{
}

/* Some launch will be under way just as the fence changes. */
CASE(graph_launches_meet_a_growing_map)
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < NODES; i++)
        do_nothing<<<1, 1, 0, stream>>>();
    CHECK(cudaStreamEndCapture(stream, &graph));
    std::atomic<bool> grown(false);
    const auto keep_launching = [&] {
        cudaGraphExec_t exec;
        CHECK(cudaGraphInstantiate(&exec, graph));
        cudaGraphExecUpdateResultInfo outcome;
        while (!grown) {
            CHECK(cudaGraphExecUpdate(exec, graph, &outcome));
            CHECK(cudaGraphUpload(exec, stream));
        }
        CHECK(cudaGraphLaunch(exec, stream));
    };
    std::thread launcher(keep_launching);
    // NOLINTNEXTLINE(cert-env33-c): the command is the thing under test
    REQUIRE(system("for sm in 8 10 12 14; do cushion map add --gpu 0 $sm >&2; sleep 0.15; done") ==
            0);
    grown = true;
    launcher.join();
    launch_witness(stream, 1);
}
