/* Memsets. One of the card's own memory runs on its SMs, as on a real card. */
#include "vgpu/cuda/memory.h"
#include "vgpu/cuda/stream.h"

static size_t elements_of(const CUDA_MEMSET_NODE_PARAMS_v2 *set)
{
    return set->width * set->height;
}

static CUresult locate(const CUDA_MEMSET_NODE_PARAMS_v2 *set, struct place *place)
{
    size_t row, span;
    REQUIRE(set->elementSize == 1 || set->elementSize == 2 || set->elementSize == 4);
    REQUIRE(set->width && set->height && set->dst % set->elementSize == 0);
    REQUIRE(!__builtin_mul_overflow(set->width, set->elementSize, &row));
    REQUIRE(set->height == 1 || (set->pitch >= row && set->pitch % set->elementSize == 0));
    TRY(memory_span(row, set->height, set->pitch, &span));
    TRY(memory_locate(pointer_of(set->dst), span, place));
    REQUIRE(place->kind != MEMORY_PAGEABLE);
    return CUDA_SUCCESS;
}

static CUresult adopt_memset(struct work *work)
{
    work->params.memset.ctx = work->context;
    return CUDA_SUCCESS;
}

static CUresult check_memset(const struct work *work)
{
    struct place place;
    return locate(&work->params.memset, &place);
}

static void fill(void *start, size_t count, unsigned element_size, unsigned value)
{
    if (element_size == 1)
        memset(start, (int)(value & UINT8_MAX), count);
    for (size_t i = 0; element_size == 2 && i < count; i++)
        ((uint16_t *)start)[i] = (uint16_t)value;
    for (size_t i = 0; element_size == 4 && i < count; i++)
        ((uint32_t *)start)[i] = value;
}

static void run_memset_block(const struct work *work, const struct host_job *job, uint64_t block,
                             unsigned sm)
{
    (void)job, (void)sm;
    const CUDA_MEMSET_NODE_PARAMS_v2 *set = &work->params.memset;
    size_t share = BYTES_PER_BLOCK / set->elementSize;
    size_t last = MIN((block + 1) * share, elements_of(set));
    for (size_t first = block * share, count; first < last; first += count) {
        size_t column = first % set->width;
        count = MIN(set->width - column, last - first);
        fill(pointer_of(set->dst) + first / set->width * set->pitch + column * set->elementSize,
             count, set->elementSize, set->value);
    }
}

static void plan_memset(const struct work *work, struct vgpu_launch *launch, struct host_job *job)
{
    (void)launch;
    const CUDA_MEMSET_NODE_PARAMS_v2 *set = &work->params.memset;
    struct place place;
    job->refused = locate(set, &place) != CUDA_SUCCESS;
    if (job->refused)
        return;
    job->bytes = elements_of(set) * set->elementSize;
    job->blocks = howmany(job->bytes, BYTES_PER_BLOCK);
    job->on_sms = place.kind == MEMORY_DEVICE || place.kind == MEMORY_MANAGED;
    job->run = run_memset_block;
}

const struct work_kind memset_work = {
    .adopt = adopt_memset, .check = check_memset, .plan = plan_memset};

/* Even the synchronous forms wait only for memory that the host can see. */
static CUresult submit(CUDA_MEMSET_NODE_PARAMS_v2 set, CUstream stream, bool asynchronous)
{
    ENTER_STREAM(stream);
    if (!set.width || !set.height)
        return CUDA_SUCCESS;
    struct place place;
    TRY(locate(&set, &place));
    bool waits = !asynchronous && place_blocks_host(&place, stream->context);
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_MEMSET, .memset = set};
    return stream_submit_params(stream, &params, waits ? SUBMIT_AND_WAIT : SUBMIT_AND_RETURN);
}

#define MEMSETS(bits, Value)                                                                       \
    CUresult cuMemsetD2D##bits##_v2(CUdeviceptr to, size_t pitch, Value value, size_t width,       \
                                    size_t height)                                                 \
    {                                                                                              \
        CUDA_MEMSET_NODE_PARAMS_v2 set = {to, pitch, value, sizeof value, width, height, NULL};    \
        return submit(set, NULL, false);                                                           \
    }                                                                                              \
    CUresult cuMemsetD2D##bits##Async(CUdeviceptr to, size_t pitch, Value value, size_t width,     \
                                      size_t height, CUstream stream)                              \
    {                                                                                              \
        CUDA_MEMSET_NODE_PARAMS_v2 set = {to, pitch, value, sizeof value, width, height, NULL};    \
        return submit(set, stream, true);                                                          \
    }                                                                                              \
    CUresult cuMemsetD##bits##_v2(CUdeviceptr to, Value value, size_t count)                       \
    {                                                                                              \
        return cuMemsetD2D##bits##_v2(to, 0, value, count, 1);                                     \
    }                                                                                              \
    CUresult cuMemsetD##bits##Async(CUdeviceptr to, Value value, size_t count, CUstream stream)    \
    {                                                                                              \
        return cuMemsetD2D##bits##Async(to, 0, value, count, 1, stream);                           \
    }

MEMSETS(8, unsigned char)
MEMSETS(16, unsigned short)
MEMSETS(32, unsigned)
