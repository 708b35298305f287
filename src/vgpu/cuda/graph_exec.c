/* Executable graphs: instantiating, launching and updating them. Each is a private clone. */
#include "vgpu/cuda/capture.h"

struct CUgraphExec_st {
    struct object object;
    CUgraph graph;
    cuuint64_t flags;
    struct task *last_launch; /* launches of one graph never overlap */
};

static void clean_up_exec(void *object)
{
    CUgraphExec exec = object;
    if (exec->graph)
        object_destroy(exec->graph);
    task_release(&exec->last_launch);
}

static const struct object_type exec_type = {sizeof(struct CUgraphExec_st), clean_up_exec};

#define ENTER_EXEC(exec)                                                                           \
    ENTER();                                                                                       \
    REQUIRE(object_is(exec, &exec_type))

/* Links the nodes through next_in_walk so that each comes after those that it depends on. Nodes on
 * a cycle are left out, with `unvisited` above 0. */
static CUgraphNode sort(CUgraph graph)
{
    CUgraphNode first = NULL;
    CUgraphNode *end = &first;
    const struct edge *edge;
    FOR_EACH_NODE (node, graph) {
        node->next_in_walk = NULL;
        DL_COUNT2(node->in, edge, node->unvisited, next_in);
        if (node->unvisited == 0)
            end = &(*end = node)->next_in_walk;
    }
    for (CUgraphNode node = first; node; node = node->next_in_walk)
        for (edge = node->out; edge; edge = edge->next_out)
            if (--edge->to->unvisited == 0)
                end = &(*end = edge->to)->next_in_walk;
    return first;
}

static CUresult check_runnable(CUgraph graph, CUgraphNode *culprit)
{
    sort(graph);
    FOR_EACH_NODE (node, graph) {
        *culprit = node;
        REQUIRE(node->unvisited == 0);
        if (!node->disabled)
            TRY(node->child ? check_runnable(node->child, culprit) : work_check(node->work));
    }
    *culprit = NULL;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *result, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    ENTER_GRAPH(graph);
    REQUIRE(result && params);
    params->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    if (params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        return unsupported("launching graphs from a kernel");
    TRY(check_runnable(graph, &params->hErrNode_out));
    CUgraphExec exec = object_create(&exec_type, NULL);
    REQUIRE_MEMORY(exec);
    exec->flags = params->flags & ~(cuuint64_t)CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    if (graph_clone(graph, &exec->graph) != CUDA_SUCCESS) {
        object_destroy(exec);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    params->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return ANSWER(result, exec);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    CUDA_GRAPH_INSTANTIATE_PARAMS params = {.flags = flags};
    return cuGraphInstantiateWithParams(exec, graph, &params);
}

CUresult cuGraphInstantiate_v2(CUgraphExec *exec, CUgraph graph, CUgraphNode *culprit, char *log,
                               size_t log_size)
{
    CUDA_GRAPH_INSTANTIATE_PARAMS params = {0};
    CUresult status = cuGraphInstantiateWithParams(exec, graph, &params);
    if (culprit)
        *culprit = params.hErrNode_out;
    if (log && log_size)
        *log = '\0';
    return status;
}
SAME_AS(cuGraphInstantiate_v2, cuGraphInstantiate);

CUresult cuGraphExecDestroy(CUgraphExec exec)
{
    ENTER_EXEC(exec);
    object_destroy(exec);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecGetFlags(CUgraphExec exec, cuuint64_t *flags)
{
    ENTER_EXEC(exec);
    return ANSWER(flags, exec->flags);
}

CUresult cuGraphUpload(CUgraphExec exec, CUstream stream)
{
    ENTER_EXEC(exec);
    return stream_get(&stream);
}

struct graph_launch {
    CUcontext context;
    int priority;
    bool node_priorities;
};

static void submit_nodes(const struct graph_launch *launch, CUgraph graph, struct task *start,
                         struct task *end);

static void follow_dependencies(struct task *task, CUgraphNode node, struct task *start)
{
    task_after(task, node->in ? NULL : start);
    for (const struct edge *edge = node->in; edge; edge = edge->next_in)
        task_after(task, edge->from->task);
}

static void submit_node(const struct graph_launch *launch, CUgraphNode node, struct task *start)
{
    struct work *work = node->work;
    struct task *task = node->disabled
                            ? task_create(launch->context, NULL)
                            : task_create(work->context ? work->context : launch->context, work);
    if (task && !launch->node_priorities)
        task->priority = launch->priority;
    if (task)
        task->observed.graph_node = node->object.id;
    task_assign(&node->task, task);
    follow_dependencies(task, node, start);
    if (node->child) {
        SCOPED_TASK child_start = NULL;
        task_assign(&child_start, task_create(launch->context, NULL));
        follow_dependencies(child_start, node, start);
        task_submit(child_start);
        submit_nodes(launch, node->child, child_start, task);
    }
    if (work->params.type == CU_GRAPH_NODE_TYPE_WAIT_EVENT)
        task_after(task, work->params.eventWait.event->task);
    if (work->params.type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
        event_set_task(work->params.eventRecord.event, task);
    task_submit(task);
}

/* Submits every node after `start`, and puts `end` after them all. */
static void submit_nodes(const struct graph_launch *launch, CUgraph graph, struct task *start,
                         struct task *end)
{
    for (CUgraphNode node = sort(graph); node; node = node->next_in_walk)
        submit_node(launch, node, start);
    task_after(end, start);
    if (end)
        holdings_assign(&end->holdings, graph->holdings);
    FOR_EACH_NODE (node, graph) {
        task_after(end, node->out ? NULL : node->task);
        task_release(&node->task);
    }
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    ENTER_EXEC(exec);
    TRY(stream_get(&stream));
    if (stream->capture)
        return capture_fail(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    TRY(stream_check_implicit_order(stream));
    CUgraphNode culprit;
    TRY(check_runnable(exec->graph, &culprit));

    SCOPED_TASK start = NULL;
    task_assign(&start, task_create(stream->context, NULL));
    task_after(start, exec->last_launch);
    stream_append(stream, start);
    struct task *end = task_create(stream->context, NULL);
    struct graph_launch launch = {stream->context, stream->priority,
                                  exec->flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY};
    submit_nodes(&launch, exec->graph, start, end);
    task_assign(&exec->last_launch, end);
    stream_append(stream, end);
    return stream_throttle(stream);
}

static CUgraphExecUpdateResult compare_graphs(CUgraph old, CUgraph new,
                                              CUgraphExecUpdateResultInfo *info);

/* An update cannot move work to another context. */
static CUgraphExecUpdateResult compare_work(const struct work *old, const struct work *new)
{
    if (old->params.type != new->params.type)
        return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    if (old->params.type > CU_GRAPH_NODE_TYPE_MEMSET)
        return CU_GRAPH_EXEC_UPDATE_SUCCESS;
    if (old->context != new->context)
        return old->function ? CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE
                             : CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    if (old->options.cooperative != new->options.cooperative)
        return CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED;
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

static CUgraphExecUpdateResult compare_nodes(CUgraphNode old, CUgraphNode new,
                                             CUgraphExecUpdateResultInfo *info)
{
    info->errorNode = new;
    const struct edge *before = old->in;
    const struct edge *after = new->in;
    for (; before && after && before->from->twin == after->from; after = after->next_in)
        before = before->next_in;
    if (before || after) {
        info->errorFromNode = after ? after->from : NULL;
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    }
    CUgraphExecUpdateResult result = compare_work(old->work, new->work);
    return !result && old->child ? compare_graphs(old->child, new->child, info) : result;
}

/* Pairs the nodes in the order that they were added, through `twin`. */
static CUgraphExecUpdateResult compare_graphs(CUgraph old, CUgraph new,
                                              CUgraphExecUpdateResultInfo *info)
{
    struct object *twin = new->nodes;
    FOR_EACH_NODE (node, old) {
        if (!twin)
            return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        node->twin = twin->handle;
        twin = twin->next;
    }
    if (twin)
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    FOR_EACH_NODE (node, old) {
        CUgraphExecUpdateResult result = compare_nodes(node, node->twin, info);
        if (result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
            return result;
    }
    info->errorNode = NULL;
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

static void take_work_of_twins(CUgraph graph, CUgraph source)
{
    holdings_assign(&graph->holdings, source->holdings);
    FOR_EACH_NODE (node, graph) {
        work_assign(&node->work, node->twin->work);
        if (node->child)
            take_work_of_twins(node->child, node->twin->child);
    }
}

static CUresult update(CUgraph old, CUgraph new, CUgraphExecUpdateResultInfo *info)
{
    REQUIRE(info && object_is(new, &graph_type));
    *info = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    if (check_runnable(new, &info->errorNode) == CUDA_SUCCESS)
        info->result = compare_graphs(old, new, info);
    if (info->result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    take_work_of_twins(old, new);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info)
{
    ENTER_EXEC(exec);
    return update(exec->graph, graph, info);
}

CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphNode *culprit,
                           CUgraphExecUpdateResult *result)
{
    REQUIRE(culprit && result);
    CUgraphExecUpdateResultInfo info = {.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    CUresult status = cuGraphExecUpdate_v2(exec, graph, &info);
    *culprit = info.errorNode;
    *result = info.result;
    return status;
}

/* Replaces a node of the instantiated graph by the executable's copy of it. */
#define ENTER_EXEC_NODE(exec, node)                                                                \
    ENTER_EXEC(exec);                                                                              \
    REQUIRE(object_is(node, &node_type));                                                          \
    (node) = graph_find_clone((exec)->graph, node);                                                \
    REQUIRE(node)

CUresult cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *params)
{
    ENTER_EXEC_NODE(exec, node);
    REQUIRE(!node->work->allocation);
    SCOPED_WORK work = NULL;
    TRY(node_make_work(params, node->work, &work));
    REQUIRE(compare_work(node->work, work) == CU_GRAPH_EXEC_UPDATE_SUCCESS);
    TRY(work_check(work));
    CUgraphExecUpdateResultInfo info;
    REQUIRE(!node->child || update(node->child, params->graph.graph, &info) == CUDA_SUCCESS);
    work_assign(&node->work, work);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled)
{
    ENTER_EXEC_NODE(exec, node);
    REQUIRE(node->work->params.type <= CU_GRAPH_NODE_TYPE_MEMSET);
    node->disabled = !enabled;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetEnabled(CUgraphExec exec, CUgraphNode node, unsigned *enabled)
{
    ENTER_EXEC_NODE(exec, node);
    REQUIRE(node->work->params.type <= CU_GRAPH_NODE_TYPE_MEMSET);
    return ANSWER(enabled, !node->disabled);
}
