/* As in frameworks that link to no driver: a library that exports CUDA's names and loads it on
 * demand. It also stands for a renamed or static cuBLAS. */
#include <dlfcn.h>

#include "base/macros.h"

EXPORTED int cuInit(unsigned flags);
EXPORTED int cublasCreate_v2(void **handle);

int cuInit(unsigned flags)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return driver ? ((__typeof__(cuInit) *)dlsym(driver, "cuInit"))(flags) : -1;
}

int cublasCreate_v2(void **handle)
{
    *handle = handle;
    return 0;
}
