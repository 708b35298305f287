/* A plugin that is opened late, and reaches the driver by routes of its own. */
#include <dlfcn.h>

#include "base/macros.h"
#include "driver/driver.h"

EXPORTED void plugin_find_launches(void *launches[3]);
EXPORTED __typeof__(cuStreamBatchMemOp_v2) plugin_batch;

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
