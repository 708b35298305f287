/* Green contexts: splitting a card's SMs, and contexts that run on some of the parts.
 *
 * As on Hopper, SMs come in pairs, four pairs that are not neighbours make a group, and two groups
 * make a processing cluster (GPC). A split hands them out group by group, so its parts are not in
 * SM order. A context runs the largest cluster that any one of its parts could hold within a GPC.
 */
#include "vgpu/cuda/stream.h"

enum {
    PAIR = 2,
    GROUP = 8,
    GPC = 16
};

/* What a CUdevResource keeps in its padding. */
struct share {
    struct smset sms;
    unsigned split; /* the size of the parts in the split that it came from, or 0 */
    CUdevice ordinal;
    unsigned unit; /* of a further split */
};
_Static_assert(sizeof(struct share) <= sizeof((CUdevResource){0}._internal_padding), "");

struct CUdevResourceDesc_st {
    struct object object;
    struct share share;
    unsigned largest_cluster;
};

struct CUgreenCtx_st {
    struct object object;
    CUcontext context;
    unsigned unit;
};

static const struct object_type descriptor_type = {sizeof(struct CUdevResourceDesc_st), NULL};
static const struct object_type green_type = {sizeof(struct CUgreenCtx_st), NULL};

static CUdevResource resource_of(const struct share *share)
{
    unsigned count = smset_count(&share->sms);
    if (count == 0)
        return (CUdevResource){.type = CU_DEV_RESOURCE_TYPE_INVALID};
    CUdevResource resource = {.type = CU_DEV_RESOURCE_TYPE_SM,
                              .sm = {count, share->unit, share->unit}};
    memcpy(resource._internal_padding, share, sizeof *share);
    return resource;
}

static CUresult read_share(const CUdevResource *resource, struct share *share)
{
    if (resource->type != CU_DEV_RESOURCE_TYPE_SM)
        return CUDA_ERROR_INVALID_RESOURCE_TYPE;
    memcpy(share, resource->_internal_padding, sizeof *share);
    REQUIRE(!smset_is_empty(&share->sms));
    return CUDA_SUCCESS;
}

static CUresult describe(const struct share *share, CUdevResource *resource, CUdevResourceType type)
{
    if (has_quirk(QUIRK_NO_GREEN_CONTEXTS))
        return CUDA_ERROR_NOT_SUPPORTED; /* and without a resource, no other call can succeed */
    if (type != CU_DEV_RESOURCE_TYPE_SM)
        return CUDA_ERROR_INVALID_RESOURCE_TYPE;
    return ANSWER(resource, resource_of(share));
}

CUresult cuDeviceGetDevResource(CUdevice ordinal, CUdevResource *resource, CUdevResourceType type)
{
    struct device *device;
    TRY(device_get(ordinal, &device));
    struct share share = {smset_first(device->config.sm_count), 0, ordinal, GROUP};
    return describe(&share, resource, type);
}

CUresult cuCtxGetDevResource(CUcontext context, CUdevResource *resource, CUdevResourceType type)
{
    ENTER();
    TRY(context_find(context, &context));
    struct share share = {context->sms, 0, context->device->ordinal,
                          context->green ? context->green->unit : GROUP};
    return describe(&share, resource, type);
}

/* The SM at a place in the order of splitting. Those in no group come last. */
static unsigned sm_at(unsigned place, unsigned sm_count)
{
    unsigned groups = sm_count / GROUP;
    if (place >= groups * GROUP)
        return place;
    return (place % GROUP / PAIR * groups + place / GROUP) * PAIR + place % PAIR;
}

/* Takes `size` SMs out of `rest`, unless it has too few. */
static bool take_part(struct share *rest, unsigned size, unsigned sm_count, struct share *part)
{
    part->sms = (struct smset){0};
    for (unsigned place = 0, taken = 0; place < sm_count && taken < size; place++) {
        if (smset_has(&rest->sms, sm_at(place, sm_count))) {
            smset_add(&part->sms, sm_at(place, sm_count));
            taken++;
        }
    }
    if (smset_count(&part->sms) < size)
        return false;
    rest->sms = smset_difference(&rest->sms, &part->sms);
    return true;
}

CUresult cuDevSmResourceSplitByCount(CUdevResource *parts, unsigned *count,
                                     const CUdevResource *input, CUdevResource *remainder,
                                     unsigned flags, unsigned least)
{
    ENTER();
    REQUIRE(count && input && flags <= CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE);
    struct share rest;
    struct device *device;
    TRY(read_share(input, &rest));
    TRY(device_get(rest.ordinal, &device));
    if (rest.split || least > input->sm.smCount)
        return CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION;

    if (flags == CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING)
        rest.unit = PAIR;
    unsigned size = roundup(MAX(least, 1), rest.unit);
    rest.split = size;
    struct share part = rest;
    unsigned made = 0;
    for (; (!parts || made < *count) && take_part(&rest, size, device->config.sm_count, &part);
         made++)
        if (parts)
            parts[made] = resource_of(&part);
    *count = made;
    if (remainder)
        *remainder = resource_of(&rest);
    return CUDA_SUCCESS;
}

static unsigned largest_cluster_in(const struct smset *sms, unsigned sm_count)
{
    unsigned largest = 0;
    for (unsigned place = 0, in_gpc = 0; place < sm_count; place++) {
        in_gpc = (place % GPC ? in_gpc : 0) + smset_has(sms, sm_at(place, sm_count));
        largest = MAX(largest, in_gpc);
    }
    return largest;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *descriptor, CUdevResource *resources,
                                   unsigned count)
{
    ENTER();
    REQUIRE(descriptor && resources && count);
    struct share joined;
    struct device *device;
    TRY(read_share(&resources[0], &joined));
    TRY(device_get(joined.ordinal, &device));
    unsigned largest = largest_cluster_in(&joined.sms, device->config.sm_count);
    for (unsigned i = 1; i < count; i++) {
        struct share share;
        TRY(read_share(&resources[i], &share));
        if (!share.split || share.split != joined.split || smset_overlaps(&share.sms, &joined.sms))
            return CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION;
        joined.sms = smset_union(&joined.sms, &share.sms);
        largest = MAX(largest, largest_cluster_in(&share.sms, device->config.sm_count));
    }
    REQUIRE_MEMORY(*descriptor = object_create(&descriptor_type, NULL));
    (*descriptor)->share = joined;
    (*descriptor)->largest_cluster = largest;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx *green, CUdevResourceDesc descriptor, CUdevice ordinal,
                          unsigned flags)
{
    ENTER();
    REQUIRE(green && object_is(descriptor, &descriptor_type));
    REQUIRE(flags == CU_GREEN_CTX_DEFAULT_STREAM);
    if (ordinal != descriptor->share.ordinal)
        return CUDA_ERROR_INVALID_DEVICE;
    CUcontext context = object_create(&context_type, NULL);
    REQUIRE_MEMORY(context);
    TRY(cuDevicePrimaryCtxRetain(&context->full, ordinal));
    REQUIRE_MEMORY(*green = object_create(&green_type, &context->full->greens));
    (*green)->context = context;
    (*green)->unit = descriptor->share.unit;
    context->green = *green;
    context->device = context->full->device;
    context->sms = descriptor->share.sms;
    context->largest_cluster = descriptor->largest_cluster;
    context->active = true;
    return CUDA_SUCCESS;
}

#define ENTER_GREEN(green)                                                                         \
    ENTER();                                                                                       \
    if (!(green) || !object_is(green, &green_type))                                                \
    return CUDA_ERROR_INVALID_CONTEXT

CUresult cuGreenCtxDestroy(CUgreenCtx green)
{
    ENTER_GREEN(green);
    CUcontext context = green->context;
    object_destroy(green);
    context_stop(context);
    return cuDevicePrimaryCtxRelease_v2(context->device->ordinal);
}

CUresult cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green)
{
    ENTER_GREEN(green);
    return ANSWER(context, green->context);
}

CUresult cuGreenCtxGetDevResource(CUgreenCtx green, CUdevResource *resource, CUdevResourceType type)
{
    ENTER_GREEN(green);
    return cuCtxGetDevResource(green->context, resource, type);
}

CUresult cuGreenCtxGetId(CUgreenCtx green, unsigned long long *id)
{
    CUcontext current;
    if (!green && cuCtxGetCurrent(&current) == CUDA_SUCCESS && current)
        green = current->green;
    ENTER_GREEN(green);
    return ANSWER(id, green->object.id);
}

CUresult cuGreenCtxRecordEvent(CUgreenCtx green, CUevent event)
{
    ENTER_GREEN(green);
    return cuCtxRecordEvent(green->context, event);
}

CUresult cuGreenCtxWaitEvent(CUgreenCtx green, CUevent event)
{
    ENTER_GREEN(green);
    return cuCtxWaitEvent(green->context, event);
}

CUresult cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx green, unsigned flags, int priority)
{
    ENTER_GREEN(green);
    REQUIRE(flags == CU_STREAM_NON_BLOCKING);
    return stream_create(green->context, flags, priority, stream);
}
