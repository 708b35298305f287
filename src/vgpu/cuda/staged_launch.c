/* The launch calls that NVIDIA has deprecated: those that set up a function one call at a time, and
 * the one for several cards. */
#include "vgpu/cuda/module.h"
#include "vgpu/cuda/stream.h"

struct staged_launch {
    struct vgpu_dim block;
    unsigned shared;
    size_t argument_size;
    char arguments[4096];
};

static CUresult get_staged(CUfunction function, struct staged_launch **staged)
{
    REQUIRE_HANDLE(function, function_type);
    if (!function->staged)
        REQUIRE_MEMORY(function->staged = calloc(1, sizeof *function->staged));
    return ANSWER(staged, function->staged);
}

#define ENTER_STAGED(function)                                                                     \
    ENTER();                                                                                       \
    struct staged_launch *staged;                                                                  \
    TRY(get_staged(function, &staged))

CUresult cuFuncSetBlockShape(CUfunction function, int x, int y, int z)
{
    ENTER_STAGED(function);
    REQUIRE(x > 0 && y > 0 && z > 0);
    staged->block = (struct vgpu_dim){(unsigned)x, (unsigned)y, (unsigned)z};
    return CUDA_SUCCESS;
}

CUresult cuFuncSetSharedSize(CUfunction function, unsigned bytes)
{
    ENTER_STAGED(function);
    staged->shared = bytes;
    return CUDA_SUCCESS;
}

CUresult cuParamSetSize(CUfunction function, unsigned bytes)
{
    ENTER_STAGED(function);
    REQUIRE(bytes <= sizeof staged->arguments);
    staged->argument_size = bytes;
    return CUDA_SUCCESS;
}

CUresult cuParamSetv(CUfunction function, int offset, void *value, unsigned bytes)
{
    ENTER_STAGED(function);
    REQUIRE(value && offset >= 0 && (size_t)offset + bytes <= sizeof staged->arguments);
    memcpy(staged->arguments + offset, value, bytes);
    return CUDA_SUCCESS;
}

CUresult cuParamSeti(CUfunction function, int offset, unsigned value)
{
    return cuParamSetv(function, offset, &value, sizeof value);
}

CUresult cuParamSetf(CUfunction function, int offset, float value)
{
    return cuParamSetv(function, offset, &value, sizeof value);
}

CUresult cuLaunchGridAsync(CUfunction function, int width, int height, CUstream stream)
{
    ENTER_STAGED(function);
    CUcontext context;
    TRY(context_get(NULL, &context));
    TRY(stream_get(&stream));
    if (stream->context != context)
        return CUDA_ERROR_INVALID_HANDLE;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, staged->arguments, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &staged->argument_size, CU_LAUNCH_PARAM_END};
    return cuLaunchKernel(function, (unsigned)width, (unsigned)height, 1, staged->block.x,
                          staged->block.y, staged->block.z, staged->shared, stream, NULL, extra);
}

CUresult cuLaunchGrid(CUfunction function, int width, int height)
{
    return cuLaunchGridAsync(function, width, height, NULL);
}

CUresult cuLaunch(CUfunction function)
{
    return cuLaunchGrid(function, 1, 1);
}

/* On one card this is a cooperative launch that, as on a real one, ignores a green context. */
CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launch, unsigned count,
                                              unsigned flags)
{
    REQUIRE(launch && count &&
            flags < 2 * CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_POST_LAUNCH_SYNC);
    if (count > 1)
        return unsupported("one cooperative launch on several cards");
    CUstream stream = launch->hStream;
    ENTER_STREAM(stream);
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_KERNEL,
                                .kernel = {launch->function, launch->gridDimX, launch->gridDimY,
                                           launch->gridDimZ, launch->blockDimX, launch->blockDimY,
                                           launch->blockDimZ, launch->sharedMemBytes,
                                           launch->kernelParams, NULL, NULL, NULL}};
    SCOPED_WORK work = NULL;
    struct launch_options options = {.cooperative = true, .priority = stream->priority};
    TRY(work_create(&params, stream->context->full, &options, &work));
    return stream_submit(stream, work, SUBMIT_AND_RETURN);
}
