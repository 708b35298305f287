#include "steer/lane.h"

#include <stdlib.h>

#include "base/macros.h"

static atomic_ulong additions = 1;
static atomic_bool all_always_wait;

/* Each context has its own legacy stream, and each thread its own stream on each device. */
static const void *key_of(const struct origin *origin)
{
    static _Thread_local char per_thread_streams[GPU_LIMIT];
    if (origin->stream == CU_STREAM_LEGACY)
        return origin->context;
    if (origin->stream == CU_STREAM_PER_THREAD)
        return &per_thread_streams[origin->device];
    return origin->stream;
}

static void copy_attributes(const struct lane *lane, CUstream origin)
{
    /* cuStreamCopyAttributes does not cross contexts. A GPU may lack some of these. */
    static const CUstreamAttrID attributes[] = {
        CU_LAUNCH_ATTRIBUTE_PRIORITY,
        CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
        CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
        CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
    };
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        CUstreamAttrValue value = {0};
        if (cuda.cuStreamGetAttribute(origin, attributes[i], &value) == CUDA_SUCCESS)
            cuda.cuStreamSetAttribute(lane->stream, attributes[i], &value);
    }
}

static bool create_event(CUevent *event, CUcontext context, struct error *error)
{
    struct driver_visit visit;
    if (!driver_enter(&visit, context, error))
        return false;
    const bool created = DRIVER_CALL(error, cuEventCreate, event, CU_EVENT_DISABLE_TIMING);
    driver_leave(&visit);
    return created;
}

/* The driver lets pending work finish before it frees a stream or an event. */
static void destroy(struct lane *lane)
{
    if (lane->entered)
        cuda.cuEventDestroy_v2(lane->entered);
    if (lane->left)
        cuda.cuEventDestroy_v2(lane->left);
    if (lane->stream)
        cuda.cuStreamDestroy_v2(lane->stream);
    free(lane);
}

static bool open_lane(struct lane *lane, struct partition *partition, const struct origin *origin,
                      struct error *error)
{
    int priority;
    lane->origin_context = origin->context;
    lane->always_waits = origin->device != partition->device;
    if (!DRIVER_CALL(error, cuStreamGetPriority, origin->stream, &priority) ||
        !DRIVER_CALL(error, cuGreenCtxStreamCreate, &lane->stream, partition->green.handle,
                     CU_STREAM_NON_BLOCKING, priority) ||
        !create_event(&lane->entered, origin->context, error) ||
        !create_event(&lane->left, partition->primary, error))
        return false;
    copy_attributes(lane, origin->stream);
    return pointer_map_add(&partition->lanes, key_of(origin), lane) ||
           error_set(error, "out of memory");
}

struct lane *lane_for(struct partition *partition, const struct origin *origin, struct error *error)
{
    struct lane *lane = pointer_map_get(&partition->lanes, key_of(origin));
    if (lane)
        return lane;
    if (!(lane = calloc(1, sizeof *lane))) {
        error_set(error, "out of memory");
        return NULL;
    }
    if (open_lane(lane, partition, origin, error))
        return lane;
    destroy(lane);
    return NULL;
}

void lane_refresh(struct partition *partition, const struct origin *origin)
{
    const struct lane *lane = pointer_map_get(&partition->lanes, key_of(origin));
    if (lane)
        copy_attributes(lane, origin->stream);
}

void lane_close(struct partition *partition, const struct origin *origin)
{
    struct lane *lane = pointer_map_take(&partition->lanes, key_of(origin));
    if (lane)
        destroy(lane);
}

static bool close_if_from(void *value, const void *origin_context)
{
    struct lane *lane = value;
    if (origin_context && lane->origin_context != origin_context)
        return false;
    destroy(lane);
    return true;
}

void lanes_close(struct partition *partition, CUcontext origin_context)
{
    pointer_map_drop_if(&partition->lanes, close_if_from, origin_context);
}

static CUresult order(CUstream earlier, CUevent event, CUstream later)
{
    const CUresult result = cuda.cuEventRecord(event, earlier);
    return result != CUDA_SUCCESS ? result : cuda.cuStreamWaitEvent(later, event, 0);
}

CUresult lane_enter(struct hop *hop)
{
    struct lane *lane = hop->lane;
    hop->stream = lane->stream;
    hop->additions_seen = additions;
    hop->waited = lane->quiet_at != hop->additions_seen || lane->always_waits || all_always_wait;
    return hop->waited ? order(hop->origin, lane->entered, lane->stream) : CUDA_SUCCESS;
}

CUresult lane_leave(const struct hop *hop)
{
    struct lane *lane = hop->lane;
    const CUresult result = order(lane->stream, lane->left, hop->origin);
    /* To other lanes this is an addition, since streams order themselves with the legacy stream. */
    if (additions++ == hop->additions_seen)
        atomic_store_explicit(&lane->quiet_at, hop->additions_seen + 1, memory_order_release);
    return result;
}

void lanes_note_addition(void)
{
    additions++;
}

void lanes_always_wait(void)
{
    all_always_wait = true;
}
