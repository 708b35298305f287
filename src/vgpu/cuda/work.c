/* Making and sharing descriptions of work. */
#include "vgpu/cuda/work.h"

#include "vgpu/cuda/stream.h"

static CUresult check_event(const struct work *work)
{
    REQUIRE_HANDLE(work->params.eventRecord.event, event_type);
    return CUDA_SUCCESS;
}

static const struct work_kind no_work = {0};
static const struct work_kind event_work = {.check = check_event};

static const struct work_kind *const kinds[] = {
    [CU_GRAPH_NODE_TYPE_KERNEL] = &kernel_work,
    [CU_GRAPH_NODE_TYPE_MEMCPY] = &copy_work,
    [CU_GRAPH_NODE_TYPE_MEMSET] = &memset_work,
    [CU_GRAPH_NODE_TYPE_HOST] = &host_work,
    [CU_GRAPH_NODE_TYPE_GRAPH] = &no_work,
    [CU_GRAPH_NODE_TYPE_EMPTY] = &no_work,
    [CU_GRAPH_NODE_TYPE_WAIT_EVENT] = &event_work,
    [CU_GRAPH_NODE_TYPE_EVENT_RECORD] = &event_work,
    [CU_GRAPH_NODE_TYPE_MEM_ALLOC] = &allocate_work,
    [CU_GRAPH_NODE_TYPE_MEM_FREE] = &free_work,
    [CU_GRAPH_NODE_TYPE_BATCH_MEM_OP] = &memory_ops_work,
};

CUresult work_create(const CUgraphNodeParams *params, CUcontext context,
                     const struct launch_options *options, struct work **result)
{
    REQUIRE(params->type <= CU_GRAPH_NODE_TYPE_CONDITIONAL);
    if (params->type >= COUNT_OF(kinds) || !kinds[params->type])
        return unsupported("conditional and semaphore nodes in graphs");
    SCOPED_WORK work = malloc(sizeof *work);
    REQUIRE_MEMORY(work);
    *work = (struct work){
        .references = 1, .params = *params, .context = context, .kind = kinds[params->type]};
    if (options)
        work->options = *options;
    if (work->kind->adopt)
        TRY(work->kind->adopt(work));
    work_assign(result, work);
    return CUDA_SUCCESS;
}

CUresult work_check(const struct work *work)
{
    if (work->context && !work->context->active)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return work->kind->check ? work->kind->check(work) : CUDA_SUCCESS;
}

void work_assign(struct work **slot, struct work *work)
{
    struct work *old = *slot;
    *slot = work;
    if (work)
        work->references++;
    if (!old || --old->references > 0)
        return;
    if (old->kind->clean_up)
        old->kind->clean_up(old);
    free(old->storage);
    free(old);
}
