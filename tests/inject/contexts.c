/* inject_contexts N keep|destroy: runs a kernel in N contexts, which take turns over the GPUs, and
 * prints for each how many values came out wrong. */
#include <string.h>

#include "driver_scale.h"

enum {
    MOST = 64
};

extern const unsigned char contexts_image[];

int main(int argc, char **argv)
{
    const int count = argc == 3 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST)
        return 2;
    int gpus;
    CUcontext contexts[MOST];
    CHECK(cuInit(0));
    CHECK(cuDeviceGetCount(&gpus));
    for (int i = 0; i < count; i++) /* all at first, so that no handle comes twice */
        CHECK(cuCtxCreate(&contexts[i], NULL, 0, i % gpus));
    for (int i = 0; i < count; i++) {
        CUmodule module;
        CUfunction kernel;
        float *values;
        CHECK(cuCtxSetCurrent(contexts[i]));
        CHECK(cuModuleLoadData(&module, contexts_image));
        CHECK(cuModuleGetFunction(&kernel, module, "scale"));
        CHECK(cuMemAllocHost((void **)&values, VALUES * sizeof *values));
        run(kernel, values);
        if (strcmp(argv[2], "destroy") == 0)
            CHECK(cuCtxDestroy(contexts[i]));
    }
    return 0;
}
