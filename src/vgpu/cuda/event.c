/* Events: recording them, and waiting for them from a stream, a context or the host. */
#include "vgpu/cuda/capture.h"

static void clean_up_event(void *object)
{
    CUevent event = object;
    task_release(&event->task);
    node_list_clear(&event->frontier);
}

const struct object_type event_type = {sizeof(struct CUevent_st), clean_up_event};

void event_set_task(CUevent event, struct task *task)
{
    task_assign(&event->task, task);
    event->capture_id = 0;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    ENTER_CONTEXT();
    REQUIRE(event && flags < 2 * CU_EVENT_INTERPROCESS);
    REQUIRE_MEMORY(*event = object_create(&event_type, &context->full->owned));
    (*event)->context = context->full;
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

#define ENTER_EVENT(event)                                                                         \
    ENTER();                                                                                       \
    REQUIRE_HANDLE(event, event_type)

CUresult cuEventDestroy_v2(CUevent event)
{
    ENTER_EVENT(event);
    object_destroy(event);
    return CUDA_SUCCESS;
}
SAME_AS(cuEventDestroy_v2, cuEventDestroy);

static CUresult capture_as_node(CUstream stream, CUgraphNodeType type, CUevent event)
{
    if (!stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    CUgraphNodeParams params = {.type = type, .eventRecord.event = event};
    return stream_submit_params(stream, &params, SUBMIT_AND_RETURN);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    ENTER_EVENT(event);
    TRY(stream_get(&stream));
    REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL);
    if (event->context != stream->context->full)
        return CUDA_ERROR_INVALID_HANDLE;
    if (flags == CU_EVENT_RECORD_EXTERNAL)
        return capture_as_node(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event);
    if (stream->capture)
        return capture_record(stream, event);
    TRY(stream_check_implicit_order(stream));
    struct task *task = task_create(stream->context, NULL);
    event_set_task(event, task);
    stream_append(stream, task);
    return stream->context->full->fault;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    ENTER_EVENT(event);
    TRY(stream_get(&stream));
    REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL);
    if (flags == CU_EVENT_WAIT_EXTERNAL)
        return capture_as_node(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event);
    if (stream->capture || event->capture_id)
        return capture_wait(stream, event);
    TRY(stream_check_implicit_order(stream));
    struct task *task = task_create(stream->context, NULL);
    task_after(task, event->task);
    stream_append(stream, task);
    return stream->context->full->fault;
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
    ENTER_EVENT(event);
    TRY(context_get(context, &context));
    if (event->context != context->full)
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(capture_forbid_in(context));
    struct task *task = task_create(context, NULL);
    task_after_all_in(task, context);
    event_set_task(event, task);
    task_submit(task);
    return context->full->fault;
}

CUresult cuCtxWaitEvent(CUcontext context, CUevent event)
{
    ENTER_EVENT(event);
    TRY(context_get(context, &context));
    TRY(capture_forbid_in(context));
    TRY(capture_forbid_event(event));
    struct task *task = task_create(context, NULL);
    task_after(task, event->task);
    task_assign(&context->gate, task);
    task_submit(task);
    return context->full->fault;
}

CUresult cuEventQuery(CUevent event)
{
    ENTER_EVENT(event);
    TRY(capture_forbid_event(event));
    TRY(event->context->fault);
    return task_is_pending(event->task) ? CUDA_ERROR_NOT_READY : task_wait(NULL);
}

CUresult cuEventSynchronize(CUevent event)
{
    ENTER_EVENT(event);
    TRY(capture_forbid_event(event));
    CUcontext context = event->context;
    TRY(task_wait(event->task));
    return context->fault;
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    ENTER_EVENT(start);
    REQUIRE_HANDLE(end, event_type);
    TRY(cuEventQuery(start));
    TRY(cuEventQuery(end));
    if (!start->task || !end->task || ((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING))
        return CUDA_ERROR_INVALID_HANDLE;
    int64_t nanoseconds = (int64_t)(end->task->event_ns - start->task->event_ns);
    return ANSWER(milliseconds, (float)((double)nanoseconds / 1e6));
}
SAME_AS(cuEventElapsedTime_v2, cuEventElapsedTime);
