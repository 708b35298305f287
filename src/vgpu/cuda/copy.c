/* Copies. Each form becomes a CUDA_MEMCPY3D. One within a card's own memory runs on its SMs, as on
 * a real card; any other is left to a host thread, which stands for the copy engine. */
#include "vgpu/cuda/memory.h"
#include "vgpu/cuda/stream.h"

/* One end of a copy: its first byte, and the distances between rows and between layers. */
struct end {
    char *start;
    size_t pitch, layer;
};

/* A CUDA_MEMCPY3D describes its two ends with the same members, under two prefixes. */
struct side {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    size_t x, y, z, pitch, height;
};

#define SIDE(copy, end)                                                                            \
    ((struct side){(copy)->end##MemoryType, (copy)->end##Host, (copy)->end##Device,                \
                   (copy)->end##XInBytes, (copy)->end##Y, (copy)->end##Z, (copy)->end##Pitch,      \
                   (copy)->end##Height})

static struct end end_of(struct side side)
{
    CUdeviceptr base = side.type == CU_MEMORYTYPE_HOST ? (CUdeviceptr)side.host : side.device;
    size_t layer = side.pitch * side.height;
    return (struct end){pointer_of(base + side.z * layer + side.y * side.pitch + side.x),
                        side.pitch, layer};
}

static size_t bytes_of(const CUDA_MEMCPY3D *copy)
{
    return copy->WidthInBytes * copy->Height * copy->Depth;
}

static CUresult locate(const CUDA_MEMCPY3D *copy, struct side side, struct place *place)
{
    if (side.type == CU_MEMORYTYPE_ARRAY)
        return unsupported("CUDA arrays");
    REQUIRE(side.type && side.type <= CU_MEMORYTYPE_UNIFIED);
    REQUIRE((copy->Height == 1 && copy->Depth == 1) || side.x + copy->WidthInBytes <= side.pitch);
    REQUIRE(copy->Depth == 1 || side.y + copy->Height <= side.height);
    struct end end = end_of(side);
    size_t span;
    TRY(memory_span(copy->WidthInBytes, copy->Height, end.pitch, &span));
    TRY(memory_span(span, copy->Depth, end.layer, &span));
    TRY(memory_locate(end.start, span, place));
    REQUIRE(side.type != CU_MEMORYTYPE_DEVICE || place->kind != MEMORY_PAGEABLE);
    return CUDA_SUCCESS;
}

static bool is_empty(const CUDA_MEMCPY3D *copy)
{
    return !copy->WidthInBytes || !copy->Height || !copy->Depth;
}

static CUresult locate_both(const CUDA_MEMCPY3D *copy, struct place *to, struct place *from)
{
    *to = *from = (struct place){0};
    TRY(locate(copy, SIDE(copy, dst), to));
    return locate(copy, SIDE(copy, src), from);
}

static CUresult adopt_copy(struct work *work)
{
    work->params.memcpy.copyCtx = work->context;
    return CUDA_SUCCESS;
}

static CUresult check_copy(const struct work *work)
{
    struct place to, from;
    const CUDA_MEMCPY3D *copy = &work->params.memcpy.copyParams;
    return is_empty(copy) ? CUDA_SUCCESS : locate_both(copy, &to, &from);
}

static char *byte_at(struct end end, size_t row, size_t rows_in_layer, size_t column)
{
    return end.start + row / rows_in_layer * end.layer + row % rows_in_layer * end.pitch + column;
}

static void copy_bytes(const CUDA_MEMCPY3D *copy, size_t first, size_t last)
{
    struct end to = end_of(SIDE(copy, dst));
    struct end from = end_of(SIDE(copy, src));
    for (size_t size; first < last; first += size) {
        size_t row = first / copy->WidthInBytes;
        size_t column = first % copy->WidthInBytes;
        size = MIN(copy->WidthInBytes - column, last - first);
        memmove(byte_at(to, row, copy->Height, column), byte_at(from, row, copy->Height, column),
                size);
    }
}

static void run_copy_block(const struct work *work, const struct host_job *job, uint64_t block,
                           unsigned sm)
{
    (void)sm;
    const CUDA_MEMCPY3D *copy = &work->params.memcpy.copyParams;
    copy_bytes(copy, block * BYTES_PER_BLOCK, MIN((block + 1) * BYTES_PER_BLOCK, job->bytes));
}

static bool is_card_memory(const struct place *place, CUcontext context)
{
    return (place->kind == MEMORY_DEVICE || place->kind == MEMORY_MANAGED) &&
           (!place->allocation || place->allocation->context->device == context->device);
}

static void plan_copy(const struct work *work, struct vgpu_launch *launch, struct host_job *job)
{
    (void)launch;
    const CUDA_MEMCPY3D *copy = &work->params.memcpy.copyParams;
    struct place to, from;
    if (is_empty(copy) || locate_both(copy, &to, &from) != CUDA_SUCCESS) {
        job->refused = !is_empty(copy);
        return;
    }
    job->bytes = bytes_of(copy);
    job->blocks = howmany(job->bytes, BYTES_PER_BLOCK);
    job->on_sms = is_card_memory(&to, work->context) && is_card_memory(&from, work->context);
    job->run = run_copy_block;
}

static CUmemorytype type_of(const struct place *place)
{
    return place->kind == MEMORY_PAGEABLE                                  ? 0
           : place->kind == MEMORY_DEVICE || place->kind == MEMORY_MANAGED ? CU_MEMORYTYPE_DEVICE
                                                                           : CU_MEMORYTYPE_HOST;
}

size_t copy_describe(const struct work *work, CUmemorytype *to_type, CUmemorytype *from_type)
{
    struct place to, from;
    locate_both(&work->params.memcpy.copyParams, &to, &from);
    *to_type = type_of(&to);
    *from_type = type_of(&from);
    return bytes_of(&work->params.memcpy.copyParams);
}

const struct work_kind copy_work = {.adopt = adopt_copy, .check = check_copy, .plan = plan_copy};

/* The program may reuse pageable memory as soon as the call returns, so the work takes a copy. */
static CUresult stage_source(struct work *work)
{
    CUDA_MEMCPY3D *copy = &work->params.memcpy.copyParams;
    REQUIRE_MEMORY(work->storage = malloc(bytes_of(copy)));
    CUDA_MEMCPY3D packing = *copy;
    packing.dstMemoryType = copy->srcMemoryType = CU_MEMORYTYPE_HOST;
    copy->srcHost = packing.dstHost = work->storage;
    packing.dstPitch = copy->srcPitch = copy->WidthInBytes;
    packing.dstHeight = copy->srcHeight = copy->Height;
    packing.dstXInBytes = packing.dstY = packing.dstZ = 0;
    copy->srcXInBytes = copy->srcY = copy->srcZ = 0;
    copy_bytes(&packing, 0, bytes_of(copy));
    return CUDA_SUCCESS;
}

/* Who waits follows NVIDIA's "API synchronization behavior". */
static CUresult submit(const CUDA_MEMCPY3D *copy, CUstream stream, bool asynchronous)
{
    ENTER_STREAM(stream);
    REQUIRE(copy);
    if (is_empty(copy))
        return CUDA_SUCCESS;
    struct place to, from;
    TRY(locate_both(copy, &to, &from));
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_MEMCPY, .memcpy.copyParams = *copy};
    SCOPED_WORK work = NULL;
    struct launch_options options = {.priority = stream->priority};
    TRY(work_create(&params, stream->context, &options, &work));

    bool waits = false;
    if (!asynchronous)
        waits =
            place_blocks_host(&to, stream->context) || place_blocks_host(&from, stream->context);
    else if (!stream->capture)
        waits =
            to.kind == MEMORY_PAGEABLE || (from.kind == MEMORY_PAGEABLE && stream_is_idle(stream));
    if (!waits && !stream->capture && from.kind == MEMORY_PAGEABLE)
        TRY(stage_source(work));
    return stream_submit(stream, work, waits ? SUBMIT_AND_WAIT : SUBMIT_AND_RETURN);
}

static CUresult submit_1d(CUmemorytype to_type, CUdeviceptr to, CUmemorytype from_type,
                          CUdeviceptr from, size_t size, CUstream stream, bool asynchronous)
{
    CUDA_MEMCPY3D copy = {.WidthInBytes = size, .Height = 1, .Depth = 1};
    copy.dstMemoryType = to_type;
    copy.srcMemoryType = from_type;
    if (to_type == CU_MEMORYTYPE_HOST)
        copy.dstHost = pointer_of(to);
    else
        copy.dstDevice = to;
    if (from_type == CU_MEMORYTYPE_HOST)
        copy.srcHost = pointer_of(from);
    else
        copy.srcDevice = from;
    return submit(&copy, stream, asynchronous);
}

#define COPY_1D(name, async_name, To, to_type, From, from_type)                                    \
    CUresult name(To to, From from, size_t size)                                                   \
    {                                                                                              \
        return submit_1d(CU_MEMORYTYPE_##to_type, (CUdeviceptr)to, CU_MEMORYTYPE_##from_type,      \
                         (CUdeviceptr)from, size, NULL, false);                                    \
    }                                                                                              \
    CUresult async_name(To to, From from, size_t size, CUstream stream)                            \
    {                                                                                              \
        return submit_1d(CU_MEMORYTYPE_##to_type, (CUdeviceptr)to, CU_MEMORYTYPE_##from_type,      \
                         (CUdeviceptr)from, size, stream, true);                                   \
    }

COPY_1D(cuMemcpy, cuMemcpyAsync, CUdeviceptr, UNIFIED, CUdeviceptr, UNIFIED)
COPY_1D(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CUdeviceptr, DEVICE, const void *, HOST)
COPY_1D(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, void *, HOST, CUdeviceptr, DEVICE)
COPY_1D(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, CUdeviceptr, DEVICE, CUdeviceptr, DEVICE)

/* The members that a 2-D and a 3-D copy share, at one end. */
#define END_2D(copy, end)                                                                          \
    .end##XInBytes = (copy)->end##XInBytes, .end##Y = (copy)->end##Y,                              \
    .end##MemoryType = (copy)->end##MemoryType, .end##Host = (copy)->end##Host,                    \
    .end##Device = (copy)->end##Device, .end##Pitch = (copy)->end##Pitch

static CUresult submit_2d(const CUDA_MEMCPY2D *flat, CUstream stream, bool asynchronous)
{
    REQUIRE(flat);
    CUDA_MEMCPY3D copy = {END_2D(flat, src), END_2D(flat, dst), .WidthInBytes = flat->WidthInBytes,
                          .Height = flat->Height, .Depth = 1};
    return submit(&copy, stream, asynchronous);
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *copy)
{
    return submit_2d(copy, NULL, false);
}
SAME_AS(cuMemcpy2D_v2, cuMemcpy2DUnaligned_v2);

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    return submit_2d(copy, stream, true);
}

CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D *copy)
{
    return submit(copy, NULL, false);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    return submit(copy, stream, true);
}

/* Addresses already say whose memory they are, so a peer copy's contexts matter only for order: the
 * synchronous forms run after the work of both, and before whatever either does next. */
static CUresult submit_peer(const CUDA_MEMCPY3D_PEER *peer, CUstream stream, bool asynchronous)
{
    ENTER();
    REQUIRE(peer);
    CUcontext to, from;
    TRY(context_get(peer->dstContext, &to));
    TRY(context_get(peer->srcContext, &from));
    CUDA_MEMCPY3D copy;
    _Static_assert(sizeof copy == sizeof *peer, "they differ only in naming the contexts");
    memcpy(&copy, peer, sizeof copy);
    copy.reserved0 = copy.reserved1 = NULL;
    if (asynchronous || to->full == from->full)
        return submit(&copy, stream, asynchronous);
    TRY(tasks_wait(to));
    TRY(tasks_wait(from));
    TRY(submit(&copy, NULL, false));
    return cuStreamSynchronize(NULL);
}

CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER *copy)
{
    return submit_peer(copy, NULL, false);
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *copy, CUstream stream)
{
    return submit_peer(copy, stream, true);
}

static CUDA_MEMCPY3D_PEER peer_1d(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                                  CUcontext from_context, size_t size)
{
    return (CUDA_MEMCPY3D_PEER){.dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                .dstDevice = to,
                                .dstContext = to_context,
                                .srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                .srcDevice = from,
                                .srcContext = from_context,
                                .WidthInBytes = size,
                                .Height = 1,
                                .Depth = 1};
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                      CUcontext from_context, size_t size)
{
    CUDA_MEMCPY3D_PEER copy = peer_1d(to, to_context, from, from_context, size);
    return cuMemcpy3DPeer(&copy);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t size, CUstream stream)
{
    CUDA_MEMCPY3D_PEER copy = peer_1d(to, to_context, from, from_context, size);
    return cuMemcpy3DPeerAsync(&copy, stream);
}

/* A batch's attributes only allow an order looser than the stream's. */
CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *starts, size_t attribute_count,
                            size_t *failed, CUstream stream)
{
    REQUIRE(to && from && sizes && attributes && starts && attribute_count && failed);
    for (*failed = 0; *failed < count; ++*failed)
        TRY(cuMemcpyAsync(to[*failed], from[*failed], sizes[*failed], stream));
    return ANSWER(failed, SIZE_MAX);
}

CUresult cuMemcpyBatchAsync_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                               CUmemcpyAttributes *attributes, size_t *starts,
                               size_t attribute_count, CUstream stream)
{
    size_t failed;
    return cuMemcpyBatchAsync(to, from, sizes, count, attributes, starts, attribute_count, &failed,
                              stream);
}

#define END_OF_BATCH(one, end)                                                                     \
    .end##MemoryType = (one)->end.type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? CU_MEMORYTYPE_ARRAY       \
                                                                       : CU_MEMORYTYPE_UNIFIED,    \
    .end##Device = (one)->end.op.ptr.ptr,                                                          \
    .end##Pitch = (one)->end.op.ptr.rowLength ? (one)->end.op.ptr.rowLength : (one)->extent.width, \
    .end##Height =                                                                                 \
        (one)->end.op.ptr.layerHeight ? (one)->end.op.ptr.layerHeight : (one)->extent.height

CUresult cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, size_t *failed,
                              unsigned long long flags, CUstream stream)
{
    REQUIRE(copies && failed && flags == 0);
    for (*failed = 0; *failed < count; ++*failed) {
        const CUDA_MEMCPY3D_BATCH_OP *one = &copies[*failed];
        CUDA_MEMCPY3D copy = {END_OF_BATCH(one, src), END_OF_BATCH(one, dst),
                              .WidthInBytes = one->extent.width, .Height = one->extent.height,
                              .Depth = one->extent.depth};
        TRY(submit(&copy, stream, true));
    }
    return ANSWER(failed, SIZE_MAX);
}

CUresult cuMemcpy3DBatchAsync_v2(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies,
                                 unsigned long long flags, CUstream stream)
{
    size_t failed;
    return cuMemcpy3DBatchAsync(count, copies, &failed, flags, stream);
}
