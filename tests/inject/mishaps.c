/* inject_mishaps [FILE]: runs a kernel, and then loads FILE as a library, or else launches again
 * with no room left on the stack of contexts. */
#include "driver_scale.h"

extern const unsigned char mishaps_image[];

int main(int argc, char **argv)
{
    CUcontext context;
    CUlibrary library;
    CUkernel kernel;
    float *values;
    CHECK(cuInit(0));
    CHECK(cuCtxCreate(&context, NULL, 0, 0));
    CHECK(cuLibraryLoadData(&library, mishaps_image, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "scale"));
    CHECK(cuMemAllocHost((void **)&values, VALUES * sizeof *values));
    run((CUfunction)kernel, values);
    if (argc == 2) {
        cuLibraryLoadFromFile(&library, argv[1], NULL, NULL, 0, NULL, NULL, 0);
        return 0;
    }
    for (int i = 0; i < 1000 && cuCtxPushCurrent(context) == CUDA_SUCCESS; i++)
        continue;
    run((CUfunction)kernel, values);
    return 0;
}
