/* Work in a stream that needs no SM: host functions, callbacks, and waiting for or writing words.
 */
#include <stdatomic.h>
#include <time.h>

#include "vgpu/cuda/capture.h"
#include "vgpu/cuda/memory.h"

struct callback {
    CUstreamCallback function;
    CUstream stream;
    void *data;
    CUcontext context;
};

static CUresult fault_of(CUcontext context)
{
    LOCK();
    return context->full->fault;
}

static void call_back(void *argument)
{
    const struct callback *callback = argument;
    callback->function(callback->stream, fault_of(callback->context), callback->data);
}

static CUresult check_host(const struct work *work)
{
    REQUIRE(work->params.host.fn);
    return CUDA_SUCCESS;
}

static void run_host(const struct work *work, const struct host_job *job, uint64_t block,
                     unsigned sm)
{
    (void)job, (void)block, (void)sm;
    work->params.host.fn(work->params.host.userData);
}

/* After a fault, a callback is told of it, while a host function is not called. */
static void plan_host(const struct work *work, struct vgpu_launch *launch, struct host_job *job)
{
    (void)launch;
    *job = (struct host_job){
        .blocks = 1, .run = run_host, .even_after_fault = work->params.host.fn == call_back};
}

const struct work_kind host_work = {.check = check_host, .plan = plan_host};

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    ENTER_STREAM(stream);
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_HOST, .host = {function, data}};
    return stream_submit_params(stream, &params, SUBMIT_AND_RETURN);
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback function, void *data, unsigned flags)
{
    CUstream stream = handle;
    ENTER_STREAM(stream);
    REQUIRE(function && flags == 0);
    if (stream->capture)
        return capture_fail(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    SCOPED_WORK work = NULL;
    TRY(work_create(&(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_HOST}, stream->context, NULL,
                    &work));
    struct callback *callback = work->storage = malloc(sizeof *callback);
    REQUIRE_MEMORY(callback);
    *callback = (struct callback){function, handle, data, stream->context};
    work->params.host = (CUDA_HOST_NODE_PARAMS_v2){call_back, callback};
    return stream_submit(stream, work, SUBMIT_AND_RETURN);
}

/* The bytes that an operation reads or writes; 0 for a barrier. */
static size_t width_of(const CUstreamBatchMemOpParams *op)
{
    switch (op->operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
        return sizeof(uint32_t);
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        return sizeof(uint64_t);
    default:
        return 0;
    }
}

static CUresult adopt_memory_ops(struct work *work)
{
    CUDA_BATCH_MEM_OP_NODE_PARAMS_v2 *batch = &work->params.memOp;
    REQUIRE(batch->paramArray && batch->count && batch->flags == 0);
    size_t size = batch->count * sizeof *batch->paramArray;
    REQUIRE_MEMORY(work->storage = malloc(size));
    batch->paramArray = memcpy(work->storage, batch->paramArray, size);
    batch->ctx = work->context;
    return CUDA_SUCCESS;
}

static CUresult check_memory_ops(const struct work *work)
{
    for (unsigned i = 0; i < work->params.memOp.count; i++) {
        const CUstreamBatchMemOpParams *op = &work->params.memOp.paramArray[i];
        struct place place;
        size_t width = width_of(op);
        if (width == 0)
            continue;
        TRY(memory_locate(pointer_of(op->waitValue.address), width, &place));
        REQUIRE(place.kind != MEMORY_PAGEABLE && op->waitValue.address % width == 0);
    }
    return CUDA_SUCCESS;
}

static bool is_satisfied(const CUstreamBatchMemOpParams *op)
{
    /* A 32-bit word is compared in the upper half, where it wraps and has its sign. */
    void *word = pointer_of(op->waitValue.address);
    bool wide = width_of(op) == sizeof(uint64_t);
    uint64_t seen = wide ? *(_Atomic uint64_t *)word : (uint64_t) * (_Atomic uint32_t *)word << 32;
    uint64_t value = wide ? op->waitValue.value64 : (uint64_t)op->waitValue.value << 32;
    switch (op->waitValue.flags & ~(unsigned)CU_STREAM_WAIT_VALUE_FLUSH) {
    case CU_STREAM_WAIT_VALUE_EQ:
        return seen == value;
    case CU_STREAM_WAIT_VALUE_AND:
        return seen & value;
    case CU_STREAM_WAIT_VALUE_NOR:
        return ~(seen | value) >> (wide ? 0 : 32);
    default:
        return (int64_t)(seen - value) >= 0;
    }
}

static void run_memory_op(const struct work *work, const struct host_job *job, uint64_t block,
                          unsigned sm)
{
    (void)job, (void)sm;
    const CUstreamBatchMemOpParams *op = &work->params.memOp.paramArray[block];
    void *word = pointer_of(op->writeValue.address);
    if (op->operation == CU_STREAM_MEM_OP_WRITE_VALUE_32)
        *(_Atomic uint32_t *)word = op->writeValue.value;
    else if (op->operation == CU_STREAM_MEM_OP_WRITE_VALUE_64)
        *(_Atomic uint64_t *)word = op->writeValue.value64;
    else
        while (width_of(op) && !is_satisfied(op) && !fault_of(work->context))
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

static void plan_memory_ops(const struct work *work, struct vgpu_launch *launch,
                            struct host_job *job)
{
    (void)launch;
    *job = (struct host_job){.blocks = work->params.memOp.count, .run = run_memory_op};
}

const struct work_kind memory_ops_work = {
    .adopt = adopt_memory_ops, .check = check_memory_ops, .plan = plan_memory_ops};

CUresult cuStreamBatchMemOp_v2(CUstream stream, unsigned count, CUstreamBatchMemOpParams *ops,
                               unsigned flags)
{
    ENTER_STREAM(stream);
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
                                .memOp = {.count = count, .paramArray = ops, .flags = flags}};
    return stream_submit_params(stream, &params, SUBMIT_AND_RETURN);
}
SAME_AS(cuStreamBatchMemOp_v2, cuStreamBatchMemOp);

/* Waits and writes have the same layout. */
#define SINGLE_OP(name, type, kind, member)                                                        \
    CUresult name##_v2(CUstream stream, CUdeviceptr address, type word, unsigned flags)            \
    {                                                                                              \
        CUstreamBatchMemOpParams op = {                                                            \
            .waitValue = {                                                                         \
                .operation = (kind), .address = address, .member = word, .flags = flags}};         \
        return cuStreamBatchMemOp_v2(stream, 1, &op, 0);                                           \
    }                                                                                              \
    SAME_AS(name##_v2, name)

SINGLE_OP(cuStreamWaitValue32, cuuint32_t, CU_STREAM_MEM_OP_WAIT_VALUE_32, value);
SINGLE_OP(cuStreamWaitValue64, cuuint64_t, CU_STREAM_MEM_OP_WAIT_VALUE_64, value64);
SINGLE_OP(cuStreamWriteValue32, cuuint32_t, CU_STREAM_MEM_OP_WRITE_VALUE_32, value);
SINGLE_OP(cuStreamWriteValue64, cuuint64_t, CU_STREAM_MEM_OP_WRITE_VALUE_64, value64);
