/* Graphs: captured, built node by node, cloned, nested and updated. */
#include "digits.cuh"

static cudaGraph_t new_graph(void)
{
    cudaGraph_t graph;
    OK(cudaGraphCreate(&graph, 0));
    return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t exec;
    OK(cudaGraphInstantiate(&exec, graph));
    return exec;
}

static int digits_from(cudaGraphExec_t exec, int *number)
{
    *number = 0;
    OK(cudaGraphLaunch(exec, 0));
    OK(cudaStreamSynchronize(0));
    return *number;
}

/* Valid until the next call. */
static const cudaKernelNodeParams *appending(int *number, int digit)
{
    static int *kept_number, kept_digit;
    static void *arguments[] = {&kept_number, &kept_digit};
    static const cudaKernelNodeParams params = {(void *)append, 1, 1, 0, arguments, NULL};
    kept_number = number;
    kept_digit = digit;
    return &params;
}

static cudaGraphNode_t add_digit(cudaGraph_t graph, cudaGraphNode_t after, int *number, int digit)
{
    cudaGraphNode_t node;
    OK(cudaGraphAddKernelNode(&node, graph, after ? &after : NULL, after != NULL,
                              appending(number, digit)));
    return node;
}

static cudaStream_t begin_capture(unsigned flags = cudaStreamNonBlocking)
{
    cudaStream_t stream = new_stream(flags);
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    return stream;
}

static void make_wait(cudaStream_t waiter, cudaStream_t earlier)
{
    cudaEvent_t event = new_event();
    OK(cudaEventRecord(event, earlier));
    OK(cudaStreamWaitEvent(waiter, event));
}

static void capture_forks_and_joins(void)
{
    int *number = new_number(), *other = new_number();
    cudaStream_t side = new_stream(), origin = begin_capture();
    cudaGraph_t graph;
    append<<<1, 1, 0, origin>>>(number, 1);
    make_wait(side, origin);
    append<<<1, 1, 0, side>>>(number, 2);
    append<<<1, 1, 0, origin>>>(other, 9);
    make_wait(origin, side);
    append<<<1, 1, 0, origin>>>(number, 3);
    OK(cudaStreamEndCapture(origin, &graph));
    OK(cudaStreamSynchronize(side));
    EQUAL(*number, 0);

    size_t nodes, roots, edges;
    OK(cudaGraphGetNodes(graph, NULL, &nodes));
    OK(cudaGraphGetRootNodes(graph, NULL, &roots));
    OK(cudaGraphGetEdges(graph, NULL, NULL, NULL, &edges));
    TRUE(nodes == 4 && roots == 1 && edges == 4);
    cudaGraphExec_t exec = instantiate(graph);
    OK(cudaGraphDestroy(graph));
    EQUAL(digits_from(exec, number), 123);
    EQUAL(digits_from(exec, number), 123);
    EQUAL(*other, 99);
}

enum {
    STREAMS = 5,
    STEPS = 60
};

/* Each step notes when it began and ended, on one clock. Some take much longer than others. */
static __global__ void take_step(int *clock, int *times, int delay)
{
    times[0] = atomicAdd(clock, 1);
    for (int i = 0; i < delay; i++)
        atomicAdd(clock + 1, 1);
    times[1] = atomicAdd(clock, 1);
}

/* Submits random steps and waits to the streams, joins them into the first, and gives for each step
 * the set of those that must have ended before it. */
static void submit_random_steps(const cudaStream_t *streams, unsigned seed, int *times,
                                uint64_t *before)
{
    uint64_t known[STREAMS] = {};
    for (int i = 1; i < STREAMS; i++)
        make_wait(streams[i], streams[0]);
    for (int step = 0; step < STEPS; step++) {
        int stream = rand_r(&seed) % STREAMS, other = rand_r(&seed) % (2 * STREAMS);
        if (other < STREAMS) {
            make_wait(streams[stream], streams[other]);
            known[stream] |= known[other];
        }
        take_step<<<1, 1, 0, streams[stream]>>>(times, times + 2 + 2 * step,
                                                rand_r(&seed) % 4 ? 0 : 5000);
        before[step] = known[stream];
        known[stream] |= (uint64_t)1 << step;
    }
    for (int i = 1; i < STREAMS; i++)
        make_wait(streams[0], streams[i]);
}

static void random_dependencies_hold_with_and_without_capture(void)
{
    cudaStream_t streams[STREAMS];
    for (int i = 0; i < STREAMS; i++)
        streams[i] = new_stream();
    for (unsigned round = 0; round < 20; round++) {
        int *on_device = device_ints(2 + 2 * STEPS), times[1 + STEPS][2];
        uint64_t before[STEPS];
        cudaGraph_t graph;
        if (round % 2)
            OK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
        submit_random_steps(streams, round / 2, on_device, before);
        if (round % 2) {
            OK(cudaStreamEndCapture(streams[0], &graph));
            OK(cudaGraphLaunch(instantiate(graph), streams[0]));
        }
        OK(cudaStreamSynchronize(streams[0]));
        OK(cudaMemcpy(times, on_device, sizeof times, cudaMemcpyDeviceToHost));
        EQUAL(times[0][0], 2 * STEPS);
        for (int i = 0; i < STEPS * STEPS; i++)
            if (before[i / STEPS] >> i % STEPS & 1)
                TRUE(times[1 + i % STEPS][1] < times[1 + i / STEPS][0]);
    }
}

static void expect_end(cudaStream_t stream, cudaError_t status)
{
    cudaGraph_t graph;
    EQUAL(cudaStreamEndCapture(stream, &graph), status);
}

static void misuse_invalidates_a_capture(void)
{
    int *number = new_number();
    void *memory;
    cudaStream_t stream = begin_capture();
    EQUAL(cudaStreamSynchronize(stream), cudaErrorStreamCaptureUnsupported);
    expect_end(stream, cudaErrorStreamCaptureInvalidated);

    stream = begin_capture();
    EQUAL(cudaMalloc(&memory, 1), cudaErrorStreamCaptureUnsupported);
    expect_end(stream, cudaErrorStreamCaptureInvalidated);

    stream = begin_capture(cudaStreamDefault);
    append<<<1, 1>>>(number, 1);
    EQUAL(cudaGetLastError(), cudaErrorStreamCaptureImplicit);
    expect_end(stream, cudaErrorStreamCaptureInvalidated);

    cudaStream_t side = new_stream();
    stream = begin_capture();
    make_wait(side, stream);
    append<<<1, 1, 0, side>>>(number, 1);
    expect_end(stream, cudaErrorStreamCaptureUnjoined);

    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    stream = begin_capture();
    OK(cudaThreadExchangeStreamCaptureMode(&mode));
    OK(cudaMalloc(&memory, 1));
    expect_end(stream, cudaSuccess);
}

static void append_four(void *number)
{
    *(int *)number = *(int *)number * 10 + 4;
}

static void every_kind_of_node_runs_in_order(void)
{
    int *number = new_number(), *on_device = device_ints(1);
    cudaGraph_t graph = new_graph(), child = new_graph();
    cudaGraphNode_t node;
    cudaEvent_t event = new_event();
    add_digit(child, add_digit(child, NULL, on_device, 2), on_device, 3);
    cudaMemsetParams set = {on_device, 0, 1, sizeof(int), 1, 1};
    cudaHostNodeParams host = {append_four, number};
    cudaGraphNode_t last;
    OK(cudaGraphAddMemsetNode(&last, graph, NULL, 0, &set));
    OK(cudaGraphAddChildGraphNode(&node, graph, &last, 1, child));
    OK(cudaGraphAddEmptyNode(&last, graph, &node, 1));
    OK(cudaGraphAddMemcpyNode1D(&node, graph, &last, 1, number, on_device, sizeof(int),
                                cudaMemcpyDeviceToHost));
    OK(cudaGraphAddHostNode(&last, graph, &node, 1, &host));
    OK(cudaGraphAddEventRecordNode(&node, graph, &last, 1, event));
    OK(cudaGraphDestroy(child));
    OK(cudaGraphLaunch(instantiate(graph), new_stream()));
    OK(cudaEventSynchronize(event));
    EQUAL(*number, 1234);
}

static void edges_decide_the_order(void)
{
    int *number = new_number();
    cudaGraph_t graph = new_graph();
    cudaGraphExec_t exec;
    cudaGraphNode_t one = add_digit(graph, NULL, number, 1), two = add_digit(graph, one, number, 2);
    OK(cudaGraphAddDependencies(graph, &two, &one, NULL, 1));
    EQUAL(cudaGraphInstantiate(&exec, graph), cudaErrorInvalidValue);
    OK(cudaGraphRemoveDependencies(graph, &one, &two, NULL, 1));
    EQUAL(digits_from(instantiate(graph), number), 21);
    OK(cudaGraphDestroyNode(two));
    EQUAL(digits_from(instantiate(graph), number), 1);
}

static void clones_and_executables_are_independent(void)
{
    int *number = new_number();
    cudaGraph_t graph = new_graph(), clone;
    cudaGraphNode_t one = add_digit(graph, NULL, number, 1), two = add_digit(graph, one, number, 2);
    cudaGraphExec_t exec = instantiate(graph);
    cudaGraphNode_t cloned;
    OK(cudaGraphClone(&clone, graph));
    OK(cudaGraphNodeFindInClone(&cloned, two, clone));
    OK(cudaGraphKernelNodeSetParams(cloned, appending(number, 7)));
    OK(cudaGraphExecKernelNodeSetParams(exec, one, appending(number, 5)));
    EQUAL(digits_from(instantiate(graph), number), 12);
    EQUAL(digits_from(instantiate(clone), number), 17);
    EQUAL(digits_from(exec, number), 52);
    OK(cudaGraphNodeSetEnabled(exec, two, 0));
    EQUAL(digits_from(exec, number), 5);

    cudaKernelNodeParams params;
    OK(cudaGraphKernelNodeGetParams(cloned, &params));
    TRUE(params.func == (void *)append);
    EQUAL(*(int *)params.kernelParams[1], 7);
}

static void update_needs_the_same_shape(void)
{
    int *number = new_number();
    cudaGraph_t graph = new_graph(), similar = new_graph();
    add_digit(graph, add_digit(graph, NULL, number, 1), number, 2);
    cudaGraphNode_t last = add_digit(similar, add_digit(similar, NULL, number, 3), number, 4);
    cudaGraphExec_t exec = instantiate(graph);
    cudaGraphExecUpdateResultInfo info;
    int *gate = close_gate(0);
    OK(cudaGraphLaunch(exec, 0));
    OK(cudaGraphExecUpdate(exec, similar, &info));
    OK(cudaGraphLaunch(exec, 0));
    open_gate(gate);
    OK(cudaDeviceSynchronize());
    EQUAL(*number, 1234);
    add_digit(similar, last, number, 5);
    EQUAL(cudaGraphExecUpdate(exec, similar, &info), cudaErrorGraphExecUpdateFailure);
    EQUAL(info.result, cudaGraphExecUpdateErrorTopologyChanged);
    EQUAL(digits_from(exec, number), 34);
}

static void graph_allocates_its_own_memory(void)
{
    int *number = new_number(), *scratch;
    cudaGraph_t graph;
    cudaStream_t stream = begin_capture();
    OK(cudaMallocAsync(&scratch, sizeof *scratch, stream));
    OK(cudaMemsetAsync(scratch, 0, sizeof *scratch, stream));
    append<<<1, 1, 0, stream>>>(scratch, 8);
    OK(cudaMemcpyAsync(number, scratch, sizeof *scratch, cudaMemcpyDeviceToHost, stream));
    OK(cudaFreeAsync(scratch, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    cudaGraphExec_t exec = instantiate(graph);
    OK(cudaGraphDestroy(graph));
    EQUAL(digits_from(exec, number), 8);
    EQUAL(digits_from(exec, number), 8);
    OK(cudaGraphExecDestroy(exec));
}

static void graph_that_outlives_its_memory_is_refused(void)
{
    int *freed = device_ints(1);
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t node;
    cudaMemsetParams set = {freed, 0, 1, sizeof(int), 1, 1};
    OK(cudaGraphAddMemsetNode(&node, graph, NULL, 0, &set));
    cudaGraphExec_t exec = instantiate(graph);
    OK(cudaFree(freed));
    EQUAL(cudaGraphLaunch(exec, 0), cudaErrorInvalidValue);
    OK(cudaGraphExecDestroy(exec));
    EQUAL(cudaGraphLaunch(exec, 0), cudaErrorInvalidValue);
}

static void capture_can_be_extended_by_hand(void)
{
    int *number = new_number();
    cudaGraph_t graph = new_graph(), seen;
    cudaGraphNode_t first = add_digit(graph, NULL, number, 1);
    cudaStream_t stream = new_stream();
    cudaStreamCaptureStatus status;
    const cudaGraphNode_t *frontier;
    size_t count;
    OK(cudaStreamBeginCaptureToGraph(stream, graph, &first, NULL, 1, cudaStreamCaptureModeGlobal));
    append<<<1, 1, 0, stream>>>(number, 2);
    OK(cudaStreamGetCaptureInfo(stream, &status, NULL, &seen, &frontier, NULL, &count));
    TRUE(status == cudaStreamCaptureStatusActive && seen == graph && count == 1);
    cudaGraphNode_t third = add_digit(graph, frontier[0], number, 3);
    OK(cudaStreamUpdateCaptureDependencies(stream, &third, NULL, 1,
                                           cudaStreamSetCaptureDependencies));
    append<<<1, 1, 0, stream>>>(number, 4);
    OK(cudaStreamEndCapture(stream, &seen));
    EQUAL(digits_from(instantiate(graph), number), 1234);

    cudaGraphNode_t neighbours[2] = {first, first};
    count = 2;
    OK(cudaGraphNodeGetDependentNodes(third, neighbours, NULL, &count));
    TRUE(count == 1 && neighbours[0] != first && !neighbours[1]);
}

static void graph_waits_for_an_outside_event(void)
{
    int *number = new_number();
    cudaEvent_t event = new_event();
    cudaStream_t outside = new_stream(), stream = begin_capture();
    cudaGraph_t graph;
    OK(cudaStreamWaitEvent(stream, event, cudaEventWaitExternal));
    append<<<1, 1, 0, stream>>>(number, 2);
    OK(cudaStreamEndCapture(stream, &graph));
    cudaGraphExec_t exec = instantiate(graph);
    OK(cudaGraphUpload(exec, stream));
    int *gate = close_gate(outside);
    append<<<1, 1, 0, outside>>>(number, 1);
    OK(cudaEventRecord(event, outside));
    OK(cudaGraphLaunch(exec, stream));
    open_gate(gate);
    OK(cudaStreamSynchronize(stream));
    EQUAL(*number, 12);
}

__device__ int variable[2];

static void copies_and_memsets_are_updated(void)
{
    int *number = new_number(), *on_device;
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t set, copy;
    OK(cudaGetSymbolAddress((void **)&on_device, variable));
    cudaGraphNodeParams general = {};
    general.type = cudaGraphNodeTypeMemset;
    general.memset.dst = on_device + 1;
    general.memset.value = 5;
    general.memset.elementSize = sizeof(int);
    general.memset.width = general.memset.height = 1;
    OK(cudaGraphAddNode(&set, graph, NULL, NULL, 0, &general));
    OK(cudaGraphAddMemcpyNodeFromSymbol(&copy, graph, &set, 1, number, variable, sizeof(int), 0,
                                        cudaMemcpyDeviceToHost));
    cudaGraphExec_t exec = instantiate(graph);
    EQUAL(digits_from(exec, number), 0);
    OK(cudaGraphExecMemcpyNodeSetParamsFromSymbol(exec, copy, number, variable, sizeof(int),
                                                  sizeof(int), cudaMemcpyDeviceToHost));
    EQUAL(digits_from(exec, number), 5);
    cudaMemsetParams params;
    OK(cudaGraphMemsetNodeGetParams(set, &params));
    params.value++;
    OK(cudaGraphExecMemsetNodeSetParams(exec, set, &params));
    EQUAL(digits_from(exec, number), 6);

    cudaMemcpy3DParms original;
    OK(cudaGraphMemcpyNodeGetParams(copy, &original));
    TRUE(original.dstPtr.ptr == number && original.extent.width == sizeof(int));
    OK(cudaGraphExecMemcpyNodeSetParams(exec, copy, &original));
    EQUAL(digits_from(exec, number), 0);
}

static void child_graph_is_replaced(void)
{
    int *number = new_number();
    cudaGraph_t graph = new_graph(), child = new_graph(), other = new_graph(), embedded;
    cudaGraphNode_t node, inner;
    size_t one = 1;
    add_digit(child, NULL, number, 1);
    add_digit(other, NULL, number, 2);
    OK(cudaGraphAddChildGraphNode(&node, graph, NULL, 0, child));
    OK(cudaGraphChildGraphNodeGetGraph(node, &embedded));
    OK(cudaGraphGetNodes(embedded, &inner, &one));
    OK(cudaGraphKernelNodeSetParams(inner, appending(number, 3)));
    cudaGraphExec_t exec = instantiate(graph);
    EQUAL(digits_from(exec, number), 3);
    OK(cudaGraphExecChildGraphNodeSetParams(exec, node, other));
    EQUAL(digits_from(exec, number), 2);
}

static void user_object_lasts_as_long_as_its_graphs(void)
{
    static volatile int destroyed;
    int *number = new_number();
    cudaGraph_t graph = new_graph(), other = new_graph(), clone;
    cudaUserObject_t object;
    add_digit(graph, NULL, number, 1);
    add_digit(other, NULL, number, 2);
    OK(cudaUserObjectCreate(
        &object, NULL, [](void *) { destroyed = 1; }, 1, cudaUserObjectNoDestructorSync));
    OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
    OK(cudaGraphClone(&clone, graph));
    OK(cudaGraphDestroy(graph));
    cudaGraphExec_t exec = instantiate(clone);
    OK(cudaGraphDestroy(clone));
    EQUAL(digits_from(exec, number), 1);
    usleep(50000); /* a real driver destroys it on a thread of its own */
    EQUAL(destroyed, 0);

    cudaGraphExecUpdateResultInfo info;
    OK(cudaGraphExecUpdate(exec, other, &info));
    EQUAL(digits_from(exec, number), 2);
    OK(cudaGraphExecDestroy(exec));
    for (int i = 0; i < 5000 && !destroyed; i++)
        usleep(1000);
    EQUAL(destroyed, 1);
}

MAIN(CASE(user_object_lasts_as_long_as_its_graphs, ANY_GPU), CASE(capture_forks_and_joins, ANY_GPU),
     CASE(random_dependencies_hold_with_and_without_capture, ANY_GPU),
     CASE(misuse_invalidates_a_capture, ANY_GPU), CASE(every_kind_of_node_runs_in_order, ANY_GPU),
     CASE(edges_decide_the_order, ANY_GPU), CASE(clones_and_executables_are_independent, ANY_GPU),
     CASE(update_needs_the_same_shape, ANY_GPU), CASE(graph_allocates_its_own_memory, ANY_GPU),
     CASE(graph_that_outlives_its_memory_is_refused, VIRTUAL_ONLY),
     CASE(capture_can_be_extended_by_hand, ANY_GPU),
     CASE(graph_waits_for_an_outside_event, ANY_GPU), CASE(copies_and_memsets_are_updated, ANY_GPU),
     CASE(child_graph_is_replaced, ANY_GPU))
