/* A plugin that is opened late, and reaches the driver by routes of its own. */
#include <dlfcn.h>

#include "base/macros.h"
#include "driver/driver.h"

EXPORTED void plugin_find_launches(void *launches[3]);
EXPORTED __typeof__(cuStreamBatchMemOp_v2) plugin_batch;
EXPORTED void plugin_wrap_optix(void);
EXPORTED void *optixQueryFunctionTable(void); // NOLINT(readability-identifier-naming)

void plugin_find_launches(void *launches[3])
{
    launches[0] = (void *)cuLaunchKernel;
    launches[1] = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
    launches[2] = dlsym(RTLD_NEXT, "cuLaunchKernel");
}

CUresult plugin_batch(CUstream stream, unsigned count, CUstreamBatchMemOpParams *operations,
                      unsigned flags)
{
    return cuStreamBatchMemOp_v2(stream, count, operations, flags);
}

/* As a profiler does: it defines OptiX's entry point, and looks for the real one. */
static void *real_optix;

void plugin_wrap_optix(void)
{
    real_optix = dlsym(RTLD_NEXT, "optixQueryFunctionTable");
}

void *optixQueryFunctionTable(void)
{
    return real_optix;
}
