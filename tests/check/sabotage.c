/* Preloaded in front of the virtual GPU, it gives it the trouble that $SABOTAGE names: kinds that
 * --inject cannot make. $SECOND_SABOTAGE, if set, is for GPU 1 instead. */
#include <cuda.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "ptx/fatbin.h"

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static bool is_on(const char *name)
{
    const char *uuid = getenv("CUDA_VISIBLE_DEVICES");
    const char *second = getenv("SECOND_SABOTAGE");
    const char *chosen = second && uuid && strstr(uuid, "GPU-01") ? second : getenv("SABOTAGE");
    return chosen && strcmp(chosen, name) == 0;
}

/* One word of the GPU's memory has a bit that flips. */
EXPORTED CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    static CUdeviceptr first;
    first = first ? first : from;
    const CUresult result = NEXT(cuMemcpyDtoHAsync_v2)(to, from, size, stream);
    if (is_on("bad-cell") && from == first && NEXT(cuStreamSynchronize)(stream) == CUDA_SUCCESS)
        ((uint32_t *)to)[1500] ^= 1U << 9;
    return result;
}

/* SM 3 crashes at the first instruction of any kernel. */
EXPORTED CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    struct image_ptx ptx;
    struct error error;
    if (is_on("nearly-full"))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (!is_on("dead-sm") ||
        image_extract_ptx(image, IMAGE_SIZE_UNKNOWN, 90, &ptx, &error) != IMAGE_HAS_PTX)
        return NEXT(cuModuleLoadData)(module, image);
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    const char *rest = ptx.text;
    for (const char *body; (body = strstr(rest, "\n{\n")); rest = body + 3)
        fprintf(stream,
                "%.*s\n{\n.reg .pred dead; .reg .u32 here; mov.u32 here, %%smid;"
                "setp.eq.u32 dead, here, 3; @dead trap;\n",
                (int)(body - rest), rest);
    fputs(rest, stream);
    fclose(stream);
    const CUresult result = NEXT(cuModuleLoadData)(module, text);
    free(text);
    free(ptx.text);
    return result;
}

EXPORTED CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared, CUstream stream,
                                 void **arguments, void **extra)
{
    if (is_on("killed"))
        raise(SIGKILL);
    if (is_on("held")) { /* as if another process kept every SM */
        fprintf(stderr, "%d\n", getpid());
        pause();
    }
    return NEXT(cuLaunchKernel)(function, grid_x - is_on("idle-sm"), grid_y, grid_z, block_x,
                                block_y, block_z, shared, stream, arguments, extra);
}

EXPORTED CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    return is_on("full") ? CUDA_ERROR_OUT_OF_MEMORY : NEXT(cuMemAlloc_v2)(address, size);
}

EXPORTED CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    return is_on("exclusive")   ? CUDA_ERROR_DEVICE_UNAVAILABLE
           : is_on("forbidden") ? CUDA_ERROR_NOT_PERMITTED
                                : NEXT(cuDevicePrimaryCtxRetain)(context, device);
}
