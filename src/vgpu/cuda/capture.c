/* Capturing streams into a graph, with forks and joins through events. */
#include "vgpu/cuda/capture.h"

struct capture {
    uint64_t id;
    CUgraph graph;
    bool owns_graph;
    bool invalid;
    CUstreamCaptureMode mode;
    pthread_t thread;
    struct member {
        CUstream stream;
        struct member *next;
    } * members; /* the one that began it comes first */
    struct capture *next;
};

static struct capture *captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUresult capture_fail(struct capture *capture, CUresult status)
{
    capture->invalid = true;
    return status;
}

static CUresult check_valid(const struct capture *capture)
{
    return capture->invalid ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

static struct capture *capture_of(CUevent event)
{
    struct capture *capture;
    LL_SEARCH_SCALAR(captures, capture, id, event->capture_id);
    return capture;
}

static CUresult join(struct capture *capture, CUstream stream)
{
    struct member *member = malloc(sizeof *member);
    REQUIRE_MEMORY(member);
    member->stream = stream;
    LL_APPEND(capture->members, member);
    stream->capture = capture;
    return CUDA_SUCCESS;
}

static void leave(struct capture *capture, struct member *member)
{
    LL_DELETE(capture->members, member);
    member->stream->capture = NULL;
    node_list_clear(&member->stream->frontier);
    free(member);
}

static void end(struct capture *capture)
{
    LL_DELETE(captures, capture);
    while (capture->members)
        leave(capture, capture->members);
    capture->graph->capturing = false;
    if (capture->owns_graph)
        object_destroy(capture->graph);
    free(capture);
}

void capture_abandon(CUstream stream)
{
    struct capture *capture = stream->capture;
    struct member *member;
    if (!capture)
        return;
    LL_SEARCH_SCALAR(capture->members, member, stream, stream);
    if (member == capture->members)
        end(capture);
    else
        leave(capture, member);
}

CUresult capture_forbid_in(CUcontext context)
{
    CUresult status = CUDA_SUCCESS;
    for (struct capture *capture = captures; capture; capture = capture->next)
        for (struct member *member = capture->members; member; member = member->next)
            if (context_includes(context, member->stream->context))
                status = capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return status;
}

CUresult capture_forbid_event(CUevent event)
{
    if (!event->capture_id)
        return CUDA_SUCCESS;
    struct capture *capture = capture_of(event);
    return capture ? capture_fail(capture, CUDA_ERROR_CAPTURED_EVENT) : CUDA_ERROR_INVALID_VALUE;
}

CUresult capture_forbid_unsafe_call(void)
{
    CUresult status = CUDA_SUCCESS;
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return status;
    for (struct capture *capture = captures; capture; capture = capture->next) {
        bool forbidden = pthread_equal(capture->thread, pthread_self())
                             ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                             : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                   thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (forbidden)
            status = capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return status;
}

CUresult capture_add(CUstream stream, struct work *work)
{
    TRY(check_valid(stream->capture));
    CUgraphNode node;
    struct node_list *frontier = &stream->frontier;
    CUresult status = graph_add(stream->capture->graph, work, NULL, frontier->nodes, NULL,
                                frontier->count, &node);
    if (status != CUDA_SUCCESS)
        return capture_fail(stream->capture, status);
    frontier->count = 0;
    return node_list_add(frontier, &node, 1);
}

CUresult capture_record(CUstream stream, CUevent event)
{
    TRY(check_valid(stream->capture));
    event->capture_id = stream->capture->id;
    event->frontier.count = 0;
    return node_list_add(&event->frontier, stream->frontier.nodes, stream->frontier.count);
}

CUresult capture_wait(CUstream stream, CUevent event)
{
    struct capture *capture = capture_of(event);
    if (!capture && !stream->capture)
        return CUDA_ERROR_INVALID_VALUE; /* recorded in a capture that has ended */
    if (!capture && !event->capture_id && !event->task)
        return CUDA_SUCCESS; /* never recorded */
    if (!capture)
        return capture_fail(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    if (stream->capture && stream->capture != capture)
        return capture_fail(stream->capture,
                            capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    if (stream == stream->context->legacy_stream)
        return capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (!stream->capture)
        TRY(join(capture, stream));
    TRY(check_valid(capture));
    TRY(node_list_add(&stream->frontier, event->frontier.nodes, event->frontier.count));
    node_list_drop_implied(&stream->frontier);
    return CUDA_SUCCESS;
}

static CUresult begin(CUstream stream, CUgraph graph, CUstreamCaptureMode mode)
{
    static uint64_t last_id;
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    if (stream == stream->context->legacy_stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture || (graph && graph->capturing))
        return CUDA_ERROR_ILLEGAL_STATE;
    struct capture *capture = malloc(sizeof *capture);
    REQUIRE_MEMORY(capture);
    *capture = (struct capture){.id = ++last_id,
                                .graph = graph,
                                .owns_graph = !graph,
                                .mode = mode,
                                .thread = pthread_self()};
    if (!graph && cuGraphCreate(&capture->graph, 0) != CUDA_SUCCESS) {
        free(capture);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    capture->graph->capturing = true;
    LL_PREPEND(captures, capture);
    CUresult status = join(capture, stream);
    if (status != CUDA_SUCCESS)
        end(capture);
    return status;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER_STREAM(stream);
    return begin(stream, NULL, mode);
}

CUresult cuStreamBeginCapture(CUstream stream)
{
    return cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                     const CUgraphEdgeData *data, size_t count,
                                     CUstreamCaptureMode mode)
{
    (void)data; /* a full dependency satisfies every kind of edge */
    ENTER_STREAM(stream);
    REQUIRE(object_is(graph, &graph_type));
    TRY(graph_check_members(graph, after, count));
    TRY(begin(stream, graph, mode));
    return node_list_add(&stream->frontier, after, count);
}

static CUresult check_complete(const struct capture *capture)
{
    TRY(check_valid(capture));
    const struct node_list *origin = &capture->members->stream->frontier;
    TRY(graph_check_members(capture->graph, origin->nodes, origin->count));
    graph_mark_ancestors(capture->graph, origin);
    for (const struct member *member = capture->members->next; member; member = member->next) {
        const struct node_list *frontier = &member->stream->frontier;
        TRY(graph_check_members(capture->graph, frontier->nodes, frontier->count));
        for (size_t i = 0; i < frontier->count; i++)
            if (!frontier->nodes[i]->marked)
                return CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER_STREAM(stream);
    struct capture *capture = stream->capture;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (stream != capture->members->stream)
        return capture_fail(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    CUresult status = check_complete(capture);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(capture->thread, pthread_self()))
        status = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    if (graph) {
        *graph = status == CUDA_SUCCESS ? capture->graph : NULL;
        capture->owns_graph &= status != CUDA_SUCCESS;
    }
    end(capture);
    return status;
}

static CUresult get_status(CUstream stream, CUstreamCaptureStatus *status)
{
    if (stream == stream->context->legacy_stream)
        for (struct capture *capture = captures; capture; capture = capture->next)
            for (struct member *member = capture->members; member; member = member->next)
                if (member->stream->context == stream->context &&
                    member->stream->flags != CU_STREAM_NON_BLOCKING)
                    return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    return ANSWER(status, !stream->capture           ? CU_STREAM_CAPTURE_STATUS_NONE
                          : stream->capture->invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                     : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **nodes,
                                   const CUgraphEdgeData **data, size_t *count)
{
    ENTER_STREAM(stream);
    TRY(get_status(stream, status));
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    if (id)
        *id = stream->capture->id;
    if (graph)
        *graph = stream->capture->graph;
    if (nodes)
        *nodes = stream->frontier.nodes;
    if (data)
        *data = stream->frontier.plain_edges;
    if (count)
        *count = stream->frontier.count;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **nodes, size_t *count)
{
    return cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, NULL, count);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    return cuStreamGetCaptureInfo_v2(stream, status, id, NULL, NULL, NULL);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    return cuStreamGetCaptureInfo(stream, status, NULL);
}

CUresult cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode *nodes,
                                              const CUgraphEdgeData *data, size_t count,
                                              unsigned flags)
{
    (void)data;
    ENTER_STREAM(stream);
    REQUIRE(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    if (!stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    TRY(graph_check_members(stream->capture->graph, nodes, count));
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
        stream->frontier.count = 0;
    return node_list_add(&stream->frontier, nodes, count);
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *nodes, size_t count,
                                           unsigned flags)
{
    return cuStreamUpdateCaptureDependencies_v2(stream, nodes, NULL, count, flags);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
