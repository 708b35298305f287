/* inject_kernels [graph|reset|second-gpu|killed|outside]: prints how many values came out wrong. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "scale.h"

static void check(cudaError_t error)
{
    if (error == cudaSuccess)
        return;
    printf("%s", cudaGetErrorName(error));
    exit(2);
}

static void run(bool in_graph)
{
    float *values;
    cudaStream_t stream;
    check(cudaMallocHost(&values, VALUES * sizeof *values));
    check(cudaStreamCreate(&stream));
    fill(values);
    if (in_graph)
        check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    scale<<<BLOCKS, THREADS, 0, stream>>>(values, 2);
    check(cudaGetLastError());
    if (in_graph) {
        cudaGraph_t graph;
        cudaGraphExec_t exec;
        check(cudaStreamEndCapture(stream, &graph));
        check(cudaGraphInstantiate(&exec, graph));
        check(cudaGraphLaunch(exec, stream));
    }
    check(cudaDeviceSynchronize());
    print_wrong(values, 2);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    if (strcmp(how, "outside") == 0) {
        scale<<<1, THREADS>>>(NULL, 2);
        check(cudaDeviceSynchronize());
    }
    run(strcmp(how, "graph") == 0);
    if (strcmp(how, "killed") == 0)
        raise(SIGKILL);
    if (strcmp(how, "reset") == 0 || strcmp(how, "second-gpu") == 0) {
        check(how[0] == 'r' ? cudaDeviceReset() : cudaSetDevice(1));
        printf(" ");
        run(false);
    }
    return 0;
}
