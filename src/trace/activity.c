#include "trace/activity.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"
#include "driver/symbols.h"
#include "trace/recorder.h"

#include <cupti_activity.h>
#include <cupti_driver_cbid.h>

#define CUPTI_LIBRARY "libcupti.so.13"

#define EACH_CUPTI_CALL(each)                                                                      \
    each(cuptiActivitySetAttribute) each(cuptiSubscribe_v2) each(cuptiEnableCallback)              \
        each(cuptiGetResultString) each(cuptiActivityRegisterTimestampCallback)                    \
            each(cuptiActivityRegisterCallbacks) each(cuptiActivityEnable)                         \
                each(cuptiActivityFlushAll) each(cuptiActivityGetNextRecord)                       \
                    each(cuptiActivityGetNumDroppedRecords)

static struct {
#define DECLARE(name) __typeof__(name) *name;
    EACH_CUPTI_CALL(DECLARE)
} cupti;

enum {
    BUFFER_SIZE = 1 << 20,
    SPARE_BUFFERS = 4,
    OWNER_COUNT = 1 << 19, /* how many driver calls can pass before some work is reported */
};

/* CUPTI numbers the driver's calls, and marks work with that number. One call of the program may be
 * several of the driver's, under the fence. */
struct owner {
    _Atomic uint32_t cupti_call;
    _Atomic uint64_t correlation, stream;
};
static struct owner *owners;
static _Thread_local uint64_t claimed_correlation, claimed_stream;

static _Atomic int64_t kernel_overhead_ns;
static _Atomic uint64_t kernels_expected;
static _Alignas(64) _Atomic uint64_t kernels_reported;
static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_running;

void activity_claim(uint64_t correlation, uint64_t stream)
{
    claimed_correlation = correlation;
    claimed_stream = stream;
}

void activity_expect_kernel(void)
{
    atomic_fetch_add_explicit(&kernels_expected, 1, memory_order_relaxed);
}

void activity_set_overhead(int64_t kernel_ns)
{
    kernel_overhead_ns = kernel_ns;
}

static void note_owner(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                       const void *data)
{
    (void)unused, (void)id;
    const CUpti_CallbackData *call = data;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || call->callbackSite != CUPTI_API_ENTER)
        return;
    struct owner *owner = &owners[call->correlationId % OWNER_COUNT];
    atomic_store_explicit(&owner->correlation, claimed_correlation, memory_order_relaxed);
    atomic_store_explicit(&owner->stream, claimed_stream, memory_order_relaxed);
    atomic_store_explicit(&owner->cupti_call, call->correlationId, memory_order_release);
}

/* False if the work is lost. */
static bool add_work(struct gpu_work work, uint32_t cupti_call, uint32_t cupti_stream)
{
    const struct owner *owner = &owners[cupti_call % OWNER_COUNT];
    kernels_reported += work.kind == GPU_KERNEL && owner->correlation;
    if (owner->cupti_call != cupti_call || work.start == 0 || work.end < work.start)
        return false;
    work.correlation = owner->correlation;
    work.stream = owner->stream;
    work.row = work.graph_node ? recorder_graph_row(cupti_stream) : work.stream;
    if (work.correlation)
        recorder_add_work(&work);
    return true;
}

#define ADD_WORK(record, ...)                                                                      \
    add_work((struct gpu_work){__VA_ARGS__, .start = (int64_t)(record)->start,                     \
                               .end = (int64_t)(record)->end, .device = (int)(record)->deviceId,   \
                               .graph_node = (record)->graphNodeId},                               \
             (record)->correlationId, (record)->streamId)

static bool add_kernel(const CUpti_ActivityKernel10 *kernel)
{
    return ADD_WORK(kernel, GPU_KERNEL, kernel->name ? kernel->name : "?",
                    .tracing_ns = kernel_overhead_ns,
                    .grid = {kernel->gridX, kernel->gridY, kernel->gridZ},
                    .block = {kernel->blockX, kernel->blockY, kernel->blockZ});
}

static bool is_on_host(uint8_t kind)
{
    return kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE || kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
}

static const char *memory_name(uint8_t kind)
{
    return !is_on_host(kind)                           ? "Device"
           : kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED ? "Pinned"
                                                       : "Pageable";
}

static bool add_copy(const CUpti_ActivityMemcpy6 *copy)
{
    char name[64];
    snprintf(name, sizeof name, "Memcpy %cto%c (%s -> %s)", is_on_host(copy->srcKind) ? 'H' : 'D',
             is_on_host(copy->dstKind) ? 'H' : 'D', memory_name(copy->srcKind),
             memory_name(copy->dstKind));
    return ADD_WORK(copy, GPU_COPY, name, .bytes = copy->bytes);
}

static bool add_record(const CUpti_Activity *record)
{
    const CUpti_ActivityMemcpyPtoP4 *peer_copy = (const void *)record;
    const CUpti_ActivityMemset4 *fill = (const void *)record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return add_kernel((const void *)record);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return add_copy((const void *)record);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return ADD_WORK(peer_copy, GPU_COPY, "Memcpy PtoP (Device -> Device)",
                        .bytes = peer_copy->bytes);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return ADD_WORK(fill, GPU_MEMSET, "Memset (Device)", .bytes = fill->bytes);
    default:
        return true;
    }
}

/* A buffer is asked for inside a launch, so it is ready: zeroed, and with its pages mapped. */
static _Atomic(uint8_t *) spares[SPARE_BUFFERS];

static void keep_spare(uint8_t *buffer)
{
    if (buffer)
        explicit_bzero(buffer, BUFFER_SIZE); /* memset after malloc would become calloc */
    for (size_t i = 0; buffer && i < SPARE_BUFFERS; i++)
        buffer = atomic_exchange(&spares[i], buffer);
    free(buffer);
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = NULL;
    for (size_t i = 0; !*buffer && i < SPARE_BUFFERS; i++)
        *buffer = atomic_exchange(&spares[i], NULL);
    if (!*buffer)
        *buffer = calloc(1, BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t used)
{
    (void)size;
    size_t lost = 0;
    cupti.cuptiActivityGetNumDroppedRecords(context, stream, &lost);
    CUpti_Activity *record = NULL;
    while (cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        lost += !add_record(record);
    if (lost)
        recorder_add_loss(lost);
    keep_spare(buffer);
}

static uint64_t read_clock(void)
{
    return (uint64_t)clock_ns();
}

/* PyTorch brings its own, and the virtual GPU too; both are loaded already. */
static bool load(struct error *error)
{
    void *library = system_dlopen()(CUPTI_LIBRARY, RTLD_LAZY);
    if (!library)
        library = system_dlopen()("/usr/local/cuda/lib64/" CUPTI_LIBRARY, RTLD_LAZY);
    bool found = library;
#define FIND(name) found = found && (cupti.name = system_dlsym()(library, #name));
    EACH_CUPTI_CALL(FIND)
    return found || error_set(error,
                              "cannot load CUPTI, which times the GPU's work; add the folder of "
                              "CUDA's " CUPTI_LIBRARY " to LD_LIBRARY_PATH (%s)",
                              dlerror());
}

static bool check(CUptiResult result, const char *call, struct error *error)
{
    if (result == CUPTI_SUCCESS)
        return true;
    const char *name = "an unknown error";
    cupti.cuptiGetResultString(result, &name);
    return error_set(error, "%s failed with %s", call, name);
}
#define CUPTI_CALL(error, name, ...) check(cupti.name(__VA_ARGS__), #name, error)

static bool subscribe(struct error *error)
{
    static const struct {
        const char *name;
        CUpti_CallbackId id;
    } calls[] = {
#define USE(name)
#define LIST_CALL(name, ...) {#name, CUPTI_DRIVER_TRACE_CBID_##name},
#define HOOK(name, since, variants, ...) VARIANTS_##variants(LIST_CALL, name)
#include "driver/calls.def"
    };
    char holder[CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN] = "";
    CUpti_SubscriberParams params = {CUpti_SubscriberParams_STRUCT_SIZE, "cushion trace", holder,
                                     sizeof holder};
    CUpti_SubscriberHandle subscriber;
    const CUptiResult result = cupti.cuptiSubscribe_v2(&subscriber, note_owner, NULL, &params);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return error_set(error,
                         "another profiler (%s) holds CUPTI, which serves one at a time; run "
                         "without it",
                         *holder ? holder : "such as torch.profiler or Nsight");
    bool enabled = check(result, "cuptiSubscribe_v2", error);
    for (size_t i = 0; enabled && i < COUNT_OF(calls); i++)
        if (call_starts_work(&(struct call_site){.kind = link_classify(calls[i].name)}))
            enabled = CUPTI_CALL(error, cuptiEnableCallback, 1, subscriber,
                                 CUPTI_CB_DOMAIN_DRIVER_API, calls[i].id);
    return enabled;
}

bool activity_start(struct error *error)
{
    static const CUpti_ActivityKind kinds[] = {
        CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};
    owners = mmap(NULL, OWNER_COUNT * sizeof *owners, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    for (size_t i = 0; i < SPARE_BUFFERS; i++)
        keep_spare(malloc(BUFFER_SIZE));
    bool started = (owners != MAP_FAILED || error_set(error, "out of memory")) && load(error) &&
                   subscribe(error) &&
                   CUPTI_CALL(error, cuptiActivityRegisterTimestampCallback, read_clock) &&
                   CUPTI_CALL(error, cuptiActivityRegisterCallbacks, give_buffer, take_buffer);
    if (started) /* if it fails, CUPTI zeroes them again */
        cupti.cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER,
                                        &(size_t){sizeof(uint8_t)}, &(uint8_t){1});
    for (size_t i = 0; started && i < COUNT_OF(kinds); i++)
        started = CUPTI_CALL(error, cuptiActivityEnable, kinds[i]);
    is_running = started;
    return started;
}

static void flush(bool is_last)
{
    pthread_mutex_lock(&flush_lock);
    if (is_running)
        cupti.cuptiActivityFlushAll(is_last ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    if (is_last && is_running && kernels_expected > kernels_reported)
        recorder_add_loss(kernels_expected - kernels_reported);
    if (is_last)
        is_running = false;
    pthread_mutex_unlock(&flush_lock);
}

void activity_flush(void)
{
    flush(false);
}

void activity_finish(void)
{
    flush(true);
}
