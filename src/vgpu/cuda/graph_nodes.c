/* The parameters of graph nodes. Each typed call is the general one with a CUgraphNodeParams. */
#include "vgpu/cuda/module.h"
#include "vgpu/cuda/stream.h"

/* A kernel node runs in the current context, unless it names a CUkernel and a context. */
static CUcontext context_named(const CUgraphNodeParams *params)
{
    switch (params->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return params->kernel.func ? NULL : params->kernel.ctx;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return params->memcpy.copyCtx;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return params->memset.ctx;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return params->memOp.ctx;
    default:
        return NULL;
    }
}

CUresult node_make_work(const CUgraphNodeParams *params, const struct work *old, struct work **work)
{
    REQUIRE(params && (!old || old->params.type == params->type));
    CUcontext context = NULL; /* stands for that of the stream that launches the graph */
    if (params->type <= CU_GRAPH_NODE_TYPE_MEMSET || params->type >= CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        TRY(context_get(context_named(params), &context));
    TRY(work_create(params, context, old ? &old->options : NULL, work));

    /* Attributes come later, so a kernel's cluster can be judged only at instantiation. */
    CUresult status = work_check(*work);
    return status == CUDA_ERROR_INVALID_CLUSTER_SIZE ? CUDA_SUCCESS : status;
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *data, size_t count, CUgraphNodeParams *params)
{
    ENTER_GRAPH(graph);
    REQUIRE(node);
    SCOPED_WORK work = NULL;
    TRY(node_make_work(params, NULL, &work));
    if (params->type == CU_GRAPH_NODE_TYPE_GRAPH && params->graph.ownership)
        return unsupported("moving a child graph into its parent");
    if (params->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        params->alloc.dptr = work->params.alloc.dptr;
    return graph_add(graph, work, params->graph.graph, after, data, count, node);
}

CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                        CUgraphNodeParams *params)
{
    return cuGraphAddNode_v2(node, graph, after, NULL, count, params);
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *params)
{
    ENTER_NODE(node);
    REQUIRE(!node->work->allocation);
    SCOPED_WORK work = NULL;
    TRY(node_make_work(params, node->work, &work));
    if (node->child)
        TRY(graph_set_child(node, params->graph.graph));
    work_assign(&node->work, work);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    ENTER_NODE(node);
    return ANSWER(type, node->work->params.type);
}

/* The typed structures are each the start of a member of the general one, so copying their bytes
 * converts either way. */
struct typed {
    CUgraphNodeType type;
    size_t offset, size;
};

#define TYPED(type, member, pointer)                                                               \
    ((struct typed){CU_GRAPH_NODE_TYPE_##type, offsetof(CUgraphNodeParams, member),                \
                    sizeof(__typeof__(*(pointer)))})

/* NULL if the caller gave no structure. */
static CUgraphNodeParams *widen(CUgraphNodeParams *params, struct typed typed, const void *value,
                                CUcontext context)
{
    if (!value)
        return NULL;
    params->type = typed.type;
    memcpy((char *)params + typed.offset, value, typed.size);
    if (typed.type == CU_GRAPH_NODE_TYPE_MEMCPY)
        params->memcpy.copyCtx = context;
    if (typed.type == CU_GRAPH_NODE_TYPE_MEMSET)
        params->memset.ctx = context;
    return params;
}

#define WIDE(type, member, pointer, context)                                                       \
    widen(&(CUgraphNodeParams){.reserved1 = {0}}, TYPED(type, member, pointer), pointer, context)

static CUresult get_typed(CUgraphNode node, struct typed typed, void *value)
{
    ENTER_NODE(node);
    REQUIRE(value && node->work->params.type == typed.type);
    memcpy(value, (const char *)&node->work->params + typed.offset, typed.size);
    return CUDA_SUCCESS;
}

/* Setting a copy's or a memset's parameters leaves it in its context. */
static CUcontext context_of(CUgraphNode node)
{
    LOCK();
    return object_is(node, &node_type) ? node->work->context : NULL;
}

#define GETTER(name, Value, type, member)                                                          \
    CUresult name(CUgraphNode node, __typeof__(Value) *value)                                      \
    {                                                                                              \
        return get_typed(node, TYPED(type, member, value), value);                                 \
    }

#define UNPACK(...) __VA_ARGS__

/* The calls that add a node of one type and set its parameters, in a graph and in an executable
 * one. `parameters` are the ones that describe the node; `params` makes the general form. */
#define ADDER(name, parameters, params)                                                            \
    CUresult name(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,        \
                  UNPACK parameters)                                                               \
    {                                                                                              \
        return cuGraphAddNode(node, graph, after, count, params);                                  \
    }
#define SETTER(name, parameters, params)                                                           \
    CUresult name(CUgraphNode node, UNPACK parameters)                                             \
    {                                                                                              \
        return cuGraphNodeSetParams(node, params);                                                 \
    }
#define EXEC_SETTER(name, parameters, params)                                                      \
    CUresult name(CUgraphExec exec, CUgraphNode node, UNPACK parameters)                           \
    {                                                                                              \
        return cuGraphExecNodeSetParams(exec, node, params);                                       \
    }

/* All four calls, for a node described by a structure... */
#define STRUCT_NODE(Name, version, Value, type, member)                                            \
    ADDER(cuGraphAdd##Name##Node##version, (const Value *value), WIDE(type, member, value, NULL))  \
    SETTER(cuGraph##Name##NodeSetParams##version, (const Value *value),                            \
           WIDE(type, member, value, NULL))                                                        \
    EXEC_SETTER(cuGraphExec##Name##NodeSetParams##version, (const Value *value),                   \
                WIDE(type, member, value, NULL))                                                   \
    GETTER(cuGraph##Name##NodeGetParams##version, Value, type, member)

/* ...by a structure and a context... */
#define CONTEXT_NODE(Name, Value, type, member)                                                    \
    ADDER(cuGraphAdd##Name##Node, (const Value *value, CUcontext context),                         \
          WIDE(type, member, value, context))                                                      \
    SETTER(cuGraph##Name##NodeSetParams, (const Value *value),                                     \
           WIDE(type, member, value, context_of(node)))                                            \
    EXEC_SETTER(cuGraphExec##Name##NodeSetParams, (const Value *value, CUcontext context),         \
                WIDE(type, member, value, context))                                                \
    GETTER(cuGraph##Name##NodeGetParams, Value, type, member)

/* ...or by an event. */
#define EVENT_NODE(Name, type, member)                                                             \
    ADDER(cuGraphAdd##Name##Node, (CUevent event), WIDE(type, member, &event, NULL))               \
    SETTER(cuGraph##Name##NodeSetEvent, (CUevent event), WIDE(type, member, &event, NULL))         \
    EXEC_SETTER(cuGraphExec##Name##NodeSetEvent, (CUevent event),                                  \
                WIDE(type, member, &event, NULL))                                                  \
    GETTER(cuGraph##Name##NodeGetEvent, CUevent, type, member)

// clang-format off
STRUCT_NODE(Kernel, , CUDA_KERNEL_NODE_PARAMS_v1, KERNEL, kernel)
STRUCT_NODE(Kernel, _v2, CUDA_KERNEL_NODE_PARAMS_v2, KERNEL, kernel)
STRUCT_NODE(Host, , CUDA_HOST_NODE_PARAMS, HOST, host)
STRUCT_NODE(BatchMemOp, , CUDA_BATCH_MEM_OP_NODE_PARAMS, BATCH_MEM_OP, memOp)
CONTEXT_NODE(Memcpy, CUDA_MEMCPY3D, MEMCPY, memcpy.copyParams)
CONTEXT_NODE(Memset, CUDA_MEMSET_NODE_PARAMS, MEMSET, memset)
EVENT_NODE(EventRecord, EVENT_RECORD, eventRecord)
EVENT_NODE(EventWait, WAIT_EVENT, eventWait)
ADDER(cuGraphAddChildGraphNode, (CUgraph child), WIDE(GRAPH, graph, &child, NULL))
EXEC_SETTER(cuGraphExecChildGraphNodeSetParams, (CUgraph child), WIDE(GRAPH, graph, &child, NULL))
ADDER(cuGraphAddMemFreeNode, (CUdeviceptr address), WIDE(MEM_FREE, free, &address, NULL))
GETTER(cuGraphMemFreeNodeGetParams, CUdeviceptr, MEM_FREE, free)
GETTER(cuGraphMemAllocNodeGetParams, CUDA_MEM_ALLOC_NODE_PARAMS, MEM_ALLOC, alloc)

CUresult cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                             size_t count)
// clang-format on
{
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_EMPTY};
    return cuGraphAddNode(node, graph, after, count, &params);
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *value)
{
    TRY(cuGraphAddNode(node, graph, after, count, WIDE(MEM_ALLOC, alloc, value, NULL)));
    value->dptr = (*node)->work->params.alloc.dptr;
    return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child)
{
    ENTER_NODE(node);
    REQUIRE(node->child);
    return ANSWER(child, node->child);
}

#define ENTER_KERNEL_NODE(node)                                                                    \
    ENTER_NODE(node);                                                                              \
    REQUIRE((node)->work->params.type == CU_GRAPH_NODE_TYPE_KERNEL)

static CUresult set_options(CUgraphNode node, const struct launch_options *options)
{
    return work_create(&node->work->params, node->work->context, options, &node->work);
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                       const CUkernelNodeAttrValue *value)
{
    ENTER_KERNEL_NODE(node);
    REQUIRE(value);
    struct launch_options options = node->work->options;
    TRY(launch_option_set(&options, id, value));
    return set_options(node, &options);
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                       CUkernelNodeAttrValue *value)
{
    ENTER_KERNEL_NODE(node);
    return ANSWER(value, launch_option_get(&node->work->options, id));
}

CUresult cuGraphKernelNodeCopyAttributes(CUgraphNode node, CUgraphNode source)
{
    ENTER_KERNEL_NODE(node);
    REQUIRE(object_is(source, &node_type) && source->work->kind == &kernel_work);
    return set_options(node, &source->work->options);
}
