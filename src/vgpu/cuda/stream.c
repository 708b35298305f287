/* Streams, and the rules that order their work. */
#include "vgpu/cuda/stream.h"

#include "vgpu/cuda/capture.h"

/* A real card's queues are finite too: with this much work pending, submitting waits. */
enum {
    PENDING_LIMIT = 1 << 14
};

static _Thread_local char this_thread; /* its address names the thread */

static void clean_up_stream(void *object)
{
    CUstream stream = object;
    if (stream->context->legacy_stream == stream)
        stream->context->legacy_stream = NULL;
    capture_abandon(stream);
    task_release(&stream->last);
}

const struct object_type stream_type = {sizeof(struct CUstream_st), clean_up_stream};

#define FOR_EACH_STREAM(stream, context)                                                           \
    for (CUstream stream = (CUstream)(context)->streams; stream;                                   \
         stream = (CUstream)stream->object.next)

int priority_clamped(int priority)
{
    return priority > 0 ? 0 : priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority;
}

CUresult stream_create(CUcontext context, unsigned flags, int priority, CUstream *result)
{
    TRY(context->full->fault);
    REQUIRE(result && flags <= CU_STREAM_NON_BLOCKING);
    CUstream stream = *result = object_create(&stream_type, &context->streams);
    REQUIRE_MEMORY(stream);
    stream->context = context;
    stream->flags = context->green ? CU_STREAM_NON_BLOCKING : flags;
    stream->priority = priority_clamped(priority);
    stream->hints[CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY].syncPolicy = CU_SYNC_POLICY_AUTO;
    return CUDA_SUCCESS;
}

/* A thread that starts after another has ended may inherit its stream, so they do not pile up. */
static CUresult get_per_thread_stream(CUcontext context, CUstream *result)
{
    if (context->green)
        return CUDA_ERROR_INVALID_HANDLE;
    FOR_EACH_STREAM (stream, context)
        if (stream->thread == &this_thread)
            return ANSWER(result, stream);
    TRY(stream_create(context, CU_STREAM_DEFAULT, 0, result));
    (*result)->thread = &this_thread;
    return CUDA_SUCCESS;
}

static bool is_default(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

CUresult stream_get(CUstream *stream)
{
    CUcontext context;
    if (!is_default(*stream)) {
        REQUIRE_HANDLE(*stream, stream_type);
        return (*stream)->context->active ? (*stream)->context->full->fault
                                          : CUDA_ERROR_CONTEXT_IS_DESTROYED;
    }
    TRY(context_get(NULL, &context));
    if (*stream == CU_STREAM_PER_THREAD || (!*stream && in_per_thread_call))
        return get_per_thread_stream(context, stream);
    if (!context->legacy_stream)
        TRY(stream_create(context, CU_STREAM_DEFAULT, 0, &context->legacy_stream));
    return ANSWER(stream, context->legacy_stream);
}

static bool is_legacy(CUstream stream)
{
    return stream == stream->context->legacy_stream;
}

static bool is_blocking(CUstream stream)
{
    return stream->flags != CU_STREAM_NON_BLOCKING;
}

/* Calls `visit` with the last task of each stream that the next operation of this one follows. */
static void for_each_predecessor(CUstream stream, void (*visit)(void *, struct task *), void *state)
{
    visit(state, stream->last);
    if (is_legacy(stream)) {
        FOR_EACH_STREAM (other, stream->context)
            if (other != stream && is_blocking(other))
                visit(state, other->last);
        visit(state, stream->context->orphans);
    } else if (is_blocking(stream) && stream->context->legacy_stream) {
        visit(state, stream->context->legacy_stream->last);
    }
}

static void follow(void *task, struct task *earlier)
{
    task_after(task, earlier);
}

static void note_pending(void *busy, struct task *earlier)
{
    *(bool *)busy |= task_is_pending(earlier);
}

bool stream_is_idle(CUstream stream)
{
    bool busy = task_is_pending(stream->context->gate);
    note_pending(&busy, stream->context->full->gate);
    for_each_predecessor(stream, note_pending, &busy);
    return !busy;
}

CUresult stream_check_implicit_order(CUstream stream)
{
    CUresult status = CUDA_SUCCESS;
    if (is_legacy(stream))
        FOR_EACH_STREAM (other, stream->context)
            if (other->capture && is_blocking(other))
                status = capture_fail(other->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return status;
}

void stream_append(CUstream stream, struct task *task)
{
    for_each_predecessor(stream, follow, task);
    task_assign(&stream->last, task);
    task_submit(task);
}

CUresult stream_throttle(CUstream stream)
{
    bool crowded = stream->context->full->pending_tasks > PENDING_LIMIT;
    return crowded ? task_wait(stream->last) : CUDA_SUCCESS;
}

CUresult stream_submit(CUstream stream, struct work *work, enum submission how)
{
    TRY(stream_check_implicit_order(stream));
    CUresult status = work ? work_check(work) : CUDA_SUCCESS;
    if (stream->capture && status == CUDA_SUCCESS && how == SUBMIT_AND_WAIT)
        status = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return status ? capture_fail(stream->capture, status) : capture_add(stream, work);
    TRY(status);

    SCOPED_TASK task = NULL;
    task_assign(&task, task_create(stream->context, work));
    REQUIRE_MEMORY(task);
    task->run_by_waiter = how == SUBMIT_AND_WAIT && work;
    stream_append(stream, task);
    return how == SUBMIT_AND_WAIT ? task_wait(task) : stream_throttle(stream);
}

CUresult stream_submit_params(CUstream stream, const CUgraphNodeParams *params, enum submission how)
{
    SCOPED_WORK work = NULL;
    struct launch_options options = {.priority = stream->priority};
    TRY(work_create(params, stream->context, &options, &work));
    return stream_submit(stream, work, how);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    ENTER_CONTEXT();
    return stream_create(context, flags, priority, stream);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    return cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    ENTER();
    REQUIRE_HANDLE(stream, stream_type);
    CUcontext context = stream->context;
    if (is_blocking(stream) && task_is_pending(stream->last)) {
        struct task *both = task_create(context, NULL);
        task_after(both, stream->last);
        task_after(both, context->orphans);
        task_assign(&context->orphans, both);
        task_submit(both);
    }
    object_destroy(stream);
    return context->full->fault;
}
SAME_AS(cuStreamDestroy_v2, cuStreamDestroy);

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER_STREAM(stream);
    if (stream->capture)
        return capture_fail(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    TRY(capture_forbid_unsafe_call());
    return is_legacy(stream) ? stream_submit(stream, NULL, SUBMIT_AND_WAIT)
                             : task_wait(stream->last);
}

CUresult cuStreamQuery(CUstream stream)
{
    ENTER_STREAM(stream);
    if (stream->capture)
        return capture_fail(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    TRY(stream_check_implicit_order(stream));
    if (is_legacy(stream) ? !stream_is_idle(stream) : task_is_pending(stream->last))
        return CUDA_ERROR_NOT_READY;
    tasks_show_output();
    return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream stream, int *priority)
{
    ENTER_STREAM(stream);
    return ANSWER(priority, stream->priority);
}

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags)
{
    ENTER_STREAM(stream);
    return ANSWER(flags, stream->flags);
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id)
{
    ENTER_STREAM(stream);
    return ANSWER(id, stream->object.id);
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice *ordinal)
{
    ENTER_STREAM(stream);
    return ANSWER(ordinal, stream->context->device->ordinal);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    ENTER_STREAM(stream);
    return ANSWER(context, stream->context);
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green)
{
    ENTER_STREAM(stream);
    if (context)
        *context = stream->context->full;
    if (green)
        *green = stream->context->green;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx *green)
{
    ENTER_STREAM(stream);
    return ANSWER(green, stream->context->green);
}

static bool is_stream_attribute(CUstreamAttrID id)
{
    return id == CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW ||
           id == CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY || id == CU_STREAM_ATTRIBUTE_PRIORITY ||
           id == CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP ||
           id == CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN;
}

CUresult cuStreamGetAttribute(CUstream stream, CUstreamAttrID id, CUstreamAttrValue *value)
{
    ENTER_STREAM(stream);
    REQUIRE(is_stream_attribute(id));
    if (id == CU_STREAM_ATTRIBUTE_PRIORITY)
        return ANSWER(value, (CUstreamAttrValue){.priority = stream->priority});
    return ANSWER(value, stream->hints[id]);
}

CUresult cuStreamSetAttribute(CUstream stream, CUstreamAttrID id, const CUstreamAttrValue *value)
{
    ENTER_STREAM(stream);
    REQUIRE(value && is_stream_attribute(id));
    if (id == CU_STREAM_ATTRIBUTE_PRIORITY)
        stream->priority = priority_clamped(value->priority);
    stream->hints[id] = *value;
    return CUDA_SUCCESS;
}

CUresult cuStreamCopyAttributes(CUstream stream, CUstream source)
{
    ENTER_STREAM(stream);
    TRY(stream_get(&source));
    REQUIRE(stream->context == source->context);
    memmove(stream->hints, source->hints, sizeof stream->hints);
    stream->priority = source->priority;
    return CUDA_SUCCESS;
}
