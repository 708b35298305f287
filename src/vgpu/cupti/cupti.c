/* The part of CUPTI that gives the times of kernels, copies and memsets. Each piece of work is
 * announced to the subscriber as a call of its own, whichever calls it has enabled. */
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#pragma GCC visibility pop

#include "base/clock.h"
#include "vgpu/extensions.h"

union record {
    CUpti_ActivityKernel10 kernel;
    CUpti_ActivityMemcpy6 copy;
    CUpti_ActivityMemset4 fill;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUpti_Subscriber_st {
    CUpti_CallbackFunc callback;
    void *data;
    char name[CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN];
} subscriber;
static _Atomic bool is_called_back;
static _Atomic bool enabled[CUPTI_ACTIVITY_KIND_COUNT];
static uint64_t shift; /* from our clock to the subscriber's */
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;

static struct buffer {
    uint8_t *start;
    size_t size, used;
} buffer;
static _Atomic size_t dropped;
static void *names; /* a tree; a record's name outlives its module */

static uint32_t announce(void)
{
    static uint32_t last_call;
    const CUpti_CallbackData call = {.callbackSite = CUPTI_API_ENTER,
                                     .functionName = "cuLaunchKernel",
                                     .correlationId = ++last_call};
    if (is_called_back)
        subscriber.callback(subscriber.data, CUPTI_CB_DOMAIN_DRIVER_API,
                            CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &call);
    return call.correlationId;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(one, other);
}

static const char *lasting(const char *name)
{
    char *const *kept = tfind(name, &names, compare_names);
    char *copy = kept ? NULL : strdup(name);
    if (copy && !(kept = tsearch(copy, &names, compare_names)))
        free(copy);
    return kept ? *kept : NULL;
}

static uint8_t kind_of(CUmemorytype type)
{
    return type == 0                    ? CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE
           : type == CU_MEMORYTYPE_HOST ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED
                                        : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
}

static union record record_of(const struct finished_work *work)
{
#define COMMON(name)                                                                               \
    .kind = CUPTI_ACTIVITY_KIND_##name, .start = work->start_ns + shift,                           \
    .end = work->end_ns + shift, .deviceId = work->device, .correlationId = work->mark,            \
    .graphNodeId = work->graph_node, .streamId = work->graph_node % 8
    const CUDA_KERNEL_NODE_PARAMS_v3 *kernel = &work->params->kernel;
    if (work->params->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return (union record){
            .kernel = {COMMON(CONCURRENT_KERNEL), .name = lasting(work->name),
                       .gridX = (int)kernel->gridDimX, .gridY = (int)kernel->gridDimY,
                       .gridZ = (int)kernel->gridDimZ, .blockX = (int)kernel->blockDimX,
                       .blockY = (int)kernel->blockDimY, .blockZ = (int)kernel->blockDimZ}};
    if (work->params->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        return (union record){.copy = {COMMON(MEMCPY), .bytes = work->bytes,
                                       .srcKind = kind_of(work->from),
                                       .dstKind = kind_of(work->to)}};
    return (union record){.fill = {COMMON(MEMSET), .bytes = work->bytes}};
}

static void hand_over(void)
{
    if (buffer.start)
        complete_buffer(NULL, 0, buffer.start, buffer.size, buffer.used);
    buffer = (struct buffer){0};
}

static void add_record(const struct finished_work *work)
{
    pthread_mutex_lock(&lock);
    const union record record = record_of(work);
    if (enabled[record.kernel.kind] && request_buffer) {
        size_t most_records;
        if (buffer.size - buffer.used < sizeof record)
            hand_over();
        if (!buffer.start)
            request_buffer(&buffer.start, &buffer.size, &most_records);
        if (buffer.start && buffer.size >= sizeof record) {
            memcpy(buffer.start + buffer.used, &record, sizeof record);
            buffer.used += sizeof record;
        } else {
            dropped++;
        }
    }
    pthread_mutex_unlock(&lock);
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                              void *data, CUpti_SubscriberParams *params)
{
    if (!handle || !callback)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&lock);
    const bool is_taken = subscriber.callback;
    if (is_taken && params && params->oldSubscriberName)
        snprintf(params->oldSubscriberName, params->oldSubscriberSize, "%s", subscriber.name);
    if (!is_taken) {
        subscriber = (struct CUpti_Subscriber_st){.callback = callback, .data = data};
        if (params && params->subscriberName)
            snprintf(subscriber.name, sizeof subscriber.name, "CUPTI for %s",
                     params->subscriberName);
        *handle = &subscriber;
    }
    pthread_mutex_unlock(&lock);
    return is_taken ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    (void)id;
    if (handle != &subscriber)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API)
        return CUPTI_ERROR_NOT_SUPPORTED;
    is_called_back = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = result == CUPTI_SUCCESS               ? "CUPTI_SUCCESS"
            : result == CUPTI_ERROR_NOT_SUPPORTED ? "CUPTI_ERROR_NOT_SUPPORTED"
                                                  : "an error of the virtual GPU's CUPTI";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc function)
{
    if (!function)
        return CUPTI_ERROR_INVALID_PARAMETER;
    int64_t quickest = INT64_MAX; /* the reading that was least disturbed */
    for (int i = 0; i < 8; i++) {
        const int64_t before = clock_ns();
        const uint64_t theirs = function();
        const int64_t taken = clock_ns() - before;
        if (taken < quickest) {
            quickest = taken;
            shift = theirs - (uint64_t)(before + taken / 2);
        }
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete)
{
    if (!request || !complete)
        return CUPTI_ERROR_INVALID_PARAMETER;
    request_buffer = request;
    complete_buffer = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *size, void *value)
{
    (void)size, (void)value;
    return attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER ? CUPTI_SUCCESS
                                                                       : CUPTI_ERROR_NOT_SUPPORTED;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    static const struct work_observer observer = {announce, add_record};
    if (kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kind != CUPTI_ACTIVITY_KIND_MEMCPY &&
        kind != CUPTI_ACTIVITY_KIND_MEMCPY2 && kind != CUPTI_ACTIVITY_KIND_MEMSET)
        return CUPTI_ERROR_NOT_SUPPORTED;
    enabled[kind] = true;
    cushionVirtualObserve(&observer);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    (void)flags;
    pthread_mutex_lock(&lock);
    hand_over();
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *start, size_t used, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(union record) : start;
    if (next == start + used)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    (void)context, (void)stream;
    *count = dropped;
    dropped -= *count;
    return CUPTI_SUCCESS;
}
