#include "fence/work.h"

#include "base/macros.h"
#include "driver/memory.h"
#include "fence/fence.h"
#include "fence/remapping.h"

struct card *card_of_memory(CUdeviceptr address)
{
    const struct memory memory = memory_describe(address);
    return memory.type == CU_MEMORYTYPE_DEVICE ? card_of_device(memory.device) : NULL;
}

static CUresult find_origin(CUstream stream, const char *what, struct origin *origin,
                            struct card **card)
{
    origin->stream = stream;
    const CUresult result = cuda.cuStreamGetCtx(stream, &origin->context);
    if (result != CUDA_SUCCESS)
        return result;
    struct error error;
    if (!fence_is_sound(&error)) {
        fence_refuse(what, &error);
        return FENCE_REFUSED;
    }
    *card = card_of_context(origin->context);
    if (!*card)
        return CUDA_ERROR_INVALID_CONTEXT;
    origin->device = (*card)->device;
    return CUDA_SUCCESS;
}

static CUresult clear_unless_lane_needed(CUstream stream, struct card **card)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    const bool fenced = (*card)->fenced;
    const CUresult result = fenced ? cuda.cuStreamIsCapturing(stream, &capture) : CUDA_SUCCESS;
    if (!fenced || capture != CU_STREAM_CAPTURE_STATUS_NONE)
        *card = NULL;
    return result;
}

CUresult work_locate(CUstream stream, const char *what, struct origin *origin, struct card **card)
{
    const CUresult result = find_origin(stream, what, origin, card);
    return result != CUDA_SUCCESS ? result : clear_unless_lane_needed(stream, card);
}

CUresult hop_enter(struct hop *hop, struct card *card, enum work_kind kind)
{
    const CUresult result = lane_enter(hop);
    atomic_fetch_add_explicit(&card->record->fenced[kind], 1, memory_order_relaxed);
    if (hop->waited)
        atomic_fetch_add_explicit(&card->record->waits, 1, memory_order_relaxed);
    return result;
}

/* The GPU whose memory this is, unless it is `card`. */
static struct card *other_owner(const struct card *card, CUdeviceptr address)
{
    struct card *owner = card_of_device(1) ? card_of_memory(address) : NULL;
    return owner && owner != card && owner->primary ? owner : NULL;
}

static bool makes_host_wait(CUdeviceptr address)
{
    if (!address)
        return false;
    const struct memory memory = memory_describe(address);
    CUdevice current = memory.device;
    cuda.cuCtxGetDevice(&current);
    return memory.type != CU_MEMORYTYPE_DEVICE || memory.managed || memory.always_blocks ||
           memory.device != current;
}

static CUresult wait_as_the_driver_would(CUresult result, CUstream stream,
                                         const struct memory_work *work)
{
    if (result != CUDA_SUCCESS || !work->blocking ||
        !(makes_host_wait(work->transfer.to.address) ||
          makes_host_wait(work->transfer.from.address)))
        return result;
    const CUstreamCaptureMode mode = driver_relax_capture();
    result = cuda.cuStreamSynchronize(stream);
    driver_restore_capture(mode);
    return result;
}

CUresult hop_begin(struct hop *hop, CUstream stream, struct memory_work *work)
{
    *hop = (struct hop){.origin = stream, .stream = stream};
    if (!fence_is_up())
        return CUDA_SUCCESS;
    struct origin origin;
    struct card *card = NULL;
    CUresult result = find_origin(stream, work->name, &origin, &card);
    if (result != CUDA_SUCCESS)
        return result;

    /* The driver may hand work on another GPU's memory to that GPU. */
    CUcontext context = origin.context;
    struct card *owners[] = {other_owner(card, work->transfer.to.address),
                             other_owner(card, work->transfer.from.address)};
    struct card *owner = owners[0] && owners[0]->fenced ? owners[0]
                         : card->fenced                 ? NULL
                                                        : owners[1];
    if (owner && owner->fenced) {
        card = owner;
        context = owner->primary;
    }
    result = clear_unless_lane_needed(stream, &card);
    if (result != CUDA_SUCCESS || !card)
        return result;

    struct error why_not;
    if (remapping_transfer(card, &origin, work, &result, &why_not))
        return work->is_done ? wait_as_the_driver_would(result, stream, work) : result;

    /* A blocking call is ordered with the work of every GPU that it touches. Its twin is not. */
    for (size_t i = 0; work->blocking && i < COUNT_OF(owners); i++)
        if (owners[i] && (result = driver_synchronize(owners[i]->primary)) != CUDA_SUCCESS)
            return result;

    struct error error;
    pthread_mutex_lock(&card->lock);
    struct partition *partition = card_proven_partition(card, context, &error);
    hop->lane = partition ? lane_for(partition, &origin, &error) : NULL;
    pthread_mutex_unlock(&card->lock);
    if (hop->lane)
        return hop_enter(hop, card, work_kind_of(work));
    remapping_explain(card, &why_not, &error);
    return card_refuse(card, work->name, &error);
}

CUresult hop_end(const struct hop *hop, CUresult result)
{
    if (!hop->lane)
        return fence_after_stream_call(result);
    /* After a failure too: part of a batch may have been submitted. */
    const CUresult joined = lane_leave(hop);
    return result != CUDA_SUCCESS ? result : joined;
}

CUresult hop_end_blocking(const struct hop *hop, CUresult result, const struct memory_work *work)
{
    return wait_as_the_driver_would(hop_end(hop, result), hop->stream, work);
}

unsigned work_sm_count(CUstream stream)
{
    CUcontext context;
    if (!fence_is_up() || cuda.cuStreamGetCtx(stream, &context) != CUDA_SUCCESS)
        return 0;
    struct card *card = card_of_context(context);
    if (!card || !card->fenced)
        return 0;
    struct error ignored; /* the library's first launch will be refused for the same reason */
    pthread_mutex_lock(&card->lock);
    const struct partition *partition = card_partition(card, context, &ignored);
    const unsigned count = partition ? partition->green.sm_count : 0;
    pthread_mutex_unlock(&card->lock);
    return count;
}
