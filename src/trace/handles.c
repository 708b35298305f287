#include "trace/handles.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/macros.h"
#include "base/pointer_map.h"
#include "driver/gpu.h"
#include "trace/copies.h"
#include "trace/recorder.h"

union fact {
    struct stream_name stream;
    struct event_record event;
    struct graph_traffic traffic;
    uint32_t argument_bytes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pointer_map streams, events, functions, graphs;

/* What a launch needs is also kept where it takes no lock: the size of the arguments of recent
 * kernels, each in a word with its handle, and each thread's last stream. */
enum {
    RECENT_BITS = 12,
    SIZE_BITS = 16, /* arguments take at most 32 KB */
};
static _Atomic uint64_t recent_functions[1 << RECENT_BITS];
static _Atomic uint64_t stream_changes;

/* Leaves *fact alone if the handle is unknown. */
static bool recall(const struct pointer_map *map, const void *handle, union fact *fact)
{
    pthread_mutex_lock(&lock);
    const union fact *kept = pointer_map_get(map, handle);
    if (kept)
        *fact = *kept;
    pthread_mutex_unlock(&lock);
    return kept;
}

static void keep(struct pointer_map *map, const void *handle, union fact fact)
{
    pthread_mutex_lock(&lock);
    union fact *kept = pointer_map_get(map, handle);
    if (!kept && (kept = malloc(sizeof *kept)) && !pointer_map_add(map, handle, kept)) {
        free(kept);
        kept = NULL;
    }
    if (kept)
        *kept = fact;
    pthread_mutex_unlock(&lock);
}

static int current_device(void)
{
    CUdevice device = 0;
    cuda_direct.cuCtxGetDevice(&device);
    return device >= 0 && device < GPU_LIMIT ? device : 0;
}

int context_device(CUcontext context)
{
    if (!context || cuda_direct.cuCtxPushCurrent_v2(context) != CUDA_SUCCESS)
        return current_device();
    const int device = current_device();
    cuda_direct.cuCtxPopCurrent_v2(&context);
    return device;
}

static struct stream_name add_stream(CUstream stream, unsigned flags)
{
    const struct stream_name name = recorder_add_stream(
        current_device(), flags & CU_STREAM_NON_BLOCKING ? "non_blocking" : "blocking");
    keep(&streams, stream, (union fact){.stream = name});
    stream_changes++;
    return name;
}

struct stream_name stream_learn(CUstream stream)
{
    unsigned flags = 0;
    cuda_direct.cuStreamGetFlags(stream, &flags);
    return add_stream(stream, flags);
}

static struct stream_name default_stream_name(bool is_legacy)
{
    static _Atomic uint64_t legacy[GPU_LIMIT];
    static _Thread_local _Atomic uint64_t per_thread[GPU_LIMIT];
    const int device = current_device();
    _Atomic uint64_t *number = is_legacy ? &legacy[device] : &per_thread[device];
    if (!*number) {
        pthread_mutex_lock(&lock);
        if (!*number)
            *number = recorder_add_stream(device, is_legacy ? "legacy" : "blocking").number;
        pthread_mutex_unlock(&lock);
    }
    return (struct stream_name){*number, device};
}

struct stream_name stream_name_of(CUstream stream)
{
    if (stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        return default_stream_name(stream == CU_STREAM_LEGACY);
    static _Thread_local struct {
        CUstream stream;
        uint64_t stream_changes;
        struct stream_name name;
    } last;
    const uint64_t changes = stream_changes;
    if (stream == last.stream && changes == last.stream_changes)
        return last.name;
    union fact fact;
    /* The streams whose creation we do not see are those of green contexts. */
    last.name =
        recall(&streams, stream, &fact) ? fact.stream : add_stream(stream, CU_STREAM_NON_BLOCKING);
    last.stream = stream;
    last.stream_changes = changes;
    return last.name;
}

void event_note_record(CUevent event, struct event_record record)
{
    keep(&events, event, (union fact){.event = record});
}

struct event_record event_last_record(CUevent event)
{
    union fact fact = {.event = {0}};
    recall(&events, event, &fact);
    return fact.event;
}

uint32_t function_recall_arguments(CUfunction function)
{
    const uint64_t handle = (uintptr_t)function, tag = handle << SIZE_BITS;
    _Atomic uint64_t *recent =
        &recent_functions[handle * 0x9E3779B97F4A7C15U >> (64 - RECENT_BITS)];
    const uint64_t size = atomic_load_explicit(recent, memory_order_relaxed) ^ tag;
    if (size >> SIZE_BITS == 0)
        return (uint32_t)size;
    union fact fact = {.argument_bytes = 0};
    if (recall(&functions, function, &fact))
        atomic_store_explicit(recent, tag | fact.argument_bytes, memory_order_relaxed);
    return fact.argument_bytes;
}

uint32_t function_learn_arguments(CUfunction function)
{
    union fact fact = {.argument_bytes = 0};
    if (recall(&functions, function, &fact))
        return fact.argument_bytes;
    const char *name;
    const bool is_kernel = cuda_direct.cuKernelGetName(&name, (CUkernel)function) == CUDA_SUCCESS;
    size_t offset, size;
    for (size_t i = 0;
         (is_kernel ? cuda_direct.cuKernelGetParamInfo((CUkernel)function, i, &offset, &size)
                    : cuda_direct.cuFuncGetParamInfo(function, i, &offset, &size)) == CUDA_SUCCESS;
         i++)
        fact.argument_bytes = MAX(fact.argument_bytes, (uint32_t)(offset + size));
    keep(&functions, function, fact);
    return fact.argument_bytes;
}

void functions_forget(void)
{
    pthread_mutex_lock(&lock);
    pointer_map_clear(&functions, free);
    for (size_t i = 0; i < COUNT_OF(recent_functions); i++)
        atomic_store_explicit(&recent_functions[i], 0, memory_order_relaxed);
    pthread_mutex_unlock(&lock);
}

void graph_learn_traffic(CUgraphExec exec, CUgraph graph)
{
    keep(&graphs, exec, (union fact){.traffic = graph_measure_traffic(graph)});
}

struct graph_traffic graph_recall_traffic(CUgraphExec exec)
{
    union fact fact = {.traffic = {0}};
    recall(&graphs, exec, &fact);
    return fact.traffic;
}

void handles_forget(const struct call *call)
{
    pthread_mutex_lock(&lock);
    free(pointer_map_take(&streams, call->stream));
    stream_changes += call->stream != NULL;
    free(pointer_map_take(&events, call->event));
    free(pointer_map_take(&graphs, call->exec));
    pthread_mutex_unlock(&lock);
}
