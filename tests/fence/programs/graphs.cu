/* Graphs, however they are made and updated, and a fence that changes under them. */
#include "runtime.cuh"

#include <initializer_list>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static cudaKernelNodeParams *witness_node(unsigned step)
{
    static unsigned held_step;
    static void *arguments[] = {&witness, &held_step};
    static cudaKernelNodeParams params;
    held_step = step;
    params.func = (void *)witness_kernel;
    params.gridDim = witness_blocks;
    params.blockDim = WITNESS_THREADS;
    params.kernelParams = arguments;
    return &params;
}

/* A chain of witnesses with steps first, first + 1, ... */
static cudaGraph_t build_chain(unsigned first, unsigned count, cudaGraphNode_t *nodes)
{
    cudaGraph_t graph;
    CHECK(cudaGraphCreate(&graph, 0));
    for (unsigned i = 0; i < count; i++)
        CHECK(cudaGraphAddKernelNode(&nodes[i], graph, i ? &nodes[i - 1] : NULL, i ? 1 : 0,
                                     witness_node(first + i)));
    return graph;
}

static cudaGraph_t build_one(unsigned step)
{
    cudaGraphNode_t node;
    return build_chain(step, 1, &node);
}

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t exec;
    CHECK(cudaGraphInstantiate(&exec, graph));
    return exec;
}

static cudaStream_t begin_capture(void)
{
    cudaStream_t stream = new_stream();
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    return stream;
}

static cudaGraphExec_t end_capture(cudaStream_t stream)
{
    cudaGraph_t graph;
    CHECK(cudaStreamEndCapture(stream, &graph));
    cudaGraphExec_t exec = instantiate(graph);
    CHECK(cudaGraphDestroy(graph));
    return exec;
}

static void launch(cudaGraphExec_t exec)
{
    CHECK(cudaGraphLaunch(exec, NULL));
}

static void update(cudaGraphExec_t exec, cudaGraph_t graph)
{
    cudaGraphExecUpdateResultInfo outcome;
    CHECK(cudaGraphExecUpdate(exec, graph, &outcome));
    CHECK(cudaGraphDestroy(graph));
}

CASE(captured_graph)
{
    cudaStream_t branch = new_stream();
    cudaEvent_t event;
    CHECK(cudaEventCreate(&event));
    cudaStream_t stream = begin_capture();
    launch_witness(stream, 1);
    CHECK(cudaEventRecord(event, stream));
    CHECK(cudaStreamWaitEvent(branch, event));
    launch_witness(branch, 2);
    CHECK(cudaEventRecord(event, branch));
    CHECK(cudaStreamWaitEvent(stream, event));
    cudaGraphExec_t exec = end_capture(stream);
    launch(exec);
    launch_witness(NULL, 3);
    witness_expect(1);
    witness_expect(2);
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaGraphExecDestroy(exec));
}

CASE(built_graph_instantiated_twice)
{
    cudaGraph_t graph = build_one(witness_expect(1));
    launch(instantiate(graph));
    witness_expect(1);
    launch(instantiate(graph));
}

CASE(child_graph)
{
    cudaGraph_t parent;
    cudaGraphNode_t node;
    CHECK(cudaGraphCreate(&parent, 0));
    CHECK(cudaGraphAddChildGraphNode(&node, parent, NULL, 0, build_one(witness_expect(1))));
    cudaGraphExec_t exec = instantiate(parent);
    launch(exec);
    CHECK(cudaGraphExecChildGraphNodeSetParams(exec, node, build_one(witness_expect(2))));
    launch(exec);
}

CASE(graph_update)
{
    cudaGraphExec_t exec = instantiate(build_one(1));
    update(exec, build_one(witness_expect(2)));
    launch(exec);
}

static void CUDART_CB set_to_one(void *word)
{
    *(volatile unsigned *)word = 1;
}

CASE(node_updates)
{
    enum {
        WORDS = 1024
    };
    unsigned *words;
    CHECK(cudaMalloc(&words, 2 * WORDS * sizeof *words));
    volatile unsigned *out = new_flags(3);
    cudaGraphNode_t nodes[5];
    cudaGraph_t graph = build_chain(1, 1, nodes);
    cudaMemsetParams fill = {words, 0, 1, sizeof *words, WORDS, 1};
    cudaHostNodeParams host = {set_to_one, (void *)(out + 1)};
    const size_t size = WORDS * sizeof *words;
    CHECK(cudaGraphAddMemsetNode(&nodes[1], graph, &nodes[0], 1, &fill));
    CHECK(cudaGraphAddMemcpyNode1D(&nodes[2], graph, &nodes[1], 1, words, words + WORDS, size,
                                   cudaMemcpyDefault));
    CHECK(cudaGraphAddMemcpyNode1D(&nodes[3], graph, &nodes[2], 1, (void *)out, words + WORDS,
                                   sizeof *out, cudaMemcpyDefault));
    CHECK(cudaGraphAddHostNode(&nodes[4], graph, &nodes[3], 1, &host));
    cudaGraphExec_t exec = instantiate(graph);

    fill.value = 9;
    host.userData = (void *)(out + 2);
    CHECK(cudaGraphExecKernelNodeSetParams(exec, nodes[0], witness_node(witness_expect(2))));
    CHECK(cudaGraphExecMemsetNodeSetParams(exec, nodes[1], &fill));
    CHECK(cudaGraphExecMemcpyNodeSetParams1D(exec, nodes[2], words + WORDS, words, size,
                                             cudaMemcpyDefault));
    CHECK(cudaGraphExecHostNodeSetParams(exec, nodes[4], &host));
    launch(exec);
    CHECK(cudaDeviceSynchronize());
    REQUIRE(out[0] == 9 && out[1] == 0 && out[2] == 1);
}

CASE(cluster_node)
{
    cudaGraphNode_t nodes[2];
    cudaGraph_t graph = build_chain(witness_expect(1), 2, nodes);
    cudaKernelNodeAttrValue cluster = {};
    cluster.clusterDim = {4, 1, 1};
    CHECK(cudaGraphKernelNodeSetAttribute(nodes[1], cudaLaunchAttributeClusterDimension, &cluster));
    cudaGraphExec_t exec = instantiate(graph);
    CHECK(cudaGraphExecKernelNodeSetParams(exec, nodes[1], witness_node(witness_expect(5))));
    launch(exec);
}

static cudaGraphExec_t capture_with_allocation(void)
{
    void *scratch;
    cudaStream_t stream = begin_capture();
    CHECK(cudaMallocAsync(&scratch, 1 << 16, stream));
    CHECK(cudaMemsetAsync(scratch, 1, 1 << 16, stream));
    launch_witness(stream, 1);
    CHECK(cudaFreeAsync(scratch, stream));
    return end_capture(stream);
}

CASE(allocation_nodes)
{
    launch(capture_with_allocation());
}

CASE(conditional_node)
{
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphNodeParams params = {};
    params.type = cudaGraphNodeTypeConditional;
    params.conditional.type = cudaGraphCondTypeIf;
    params.conditional.size = 1;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphConditionalHandleCreate(&params.conditional.handle, graph, 1,
                                           cudaGraphCondAssignDefault));
    CHECK(cudaGraphAddNode(&node, graph, NULL, NULL, 0, &params));
    CHECK(cudaGraphAddKernelNode(&node, params.conditional.phGraph_out[0], NULL, 0,
                                 witness_node(witness_expect(1))));
    launch(instantiate(graph));
}

/* Runs everything before the fault is known, and judges only what comes after. */
CASE(fence_changes)
{
    cudaStream_t stream = begin_capture();
    launch_witness(stream, 1);
    cudaGraphExec_t captured = end_capture(stream);
    cudaGraphExec_t updated = instantiate(build_one(0));
    update(updated, build_one(2));
    cudaGraphNode_t nodes[3];
    cudaGraphExec_t edited = instantiate(build_chain(10, 3, nodes));
    CHECK(cudaGraphExecKernelNodeSetParams(edited, nodes[0], witness_node(3)));
    CHECK(cudaGraphNodeSetEnabled(edited, nodes[1], 0));
    launch(captured);
    launch_witness(stream, 0);
    CHECK(cudaDeviceSynchronize());
    REQUIRE(witness_reached_faulty());

    witness_mark_faulty();
    witness_reset(sm_count());
    launch_witness(stream, 7);
    for (unsigned step : {1, 2, 3, 12, 3, 11, 4})
        witness_expect(step);
    CHECK(cudaGraphLaunch(captured, stream));
    launch(updated);
    launch(edited);
    CHECK(cudaGraphNodeSetEnabled(edited, nodes[1], 1));
    CHECK(cudaGraphExecKernelNodeSetParams(edited, nodes[2], witness_node(4)));
    launch(edited);
    for (cudaGraphExec_t exec : {captured, updated, edited})
        CHECK(cudaGraphExecDestroy(exec));
}

/* The map changes while this process can open no file. */
CASE(fence_changes_while_the_map_is_unreadable)
{
    launch_witness(NULL, 0);
    CHECK(cudaDeviceSynchronize());
    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    // NOLINTNEXTLINE(cert-env33-c): the command is the thing under test
    FILE *editor = popen("read -r go; cushion map add --gpu 0 \"$FAULTY_SMS\" >&2", "we");
    const struct rlimit none = {0, files.rlim_max};
    REQUIRE(editor && setrlimit(RLIMIT_NOFILE, &none) == 0 && pclose(editor) == 0);
    usleep(300 * 1000);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
    usleep(600 * 1000);
    witness_reset(sm_count());
    launch_witness(NULL, 1);
}

CASE(fence_changes_under_a_fixed_graph)
{
    cudaGraphExec_t exec = capture_with_allocation();
    witness_mark_faulty();
    launch(exec);
}
