/* inject_loads FILE: loads one kernel through each loading call, and prints for each how many
 * values came out wrong. */
#include <cuda.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "scale.h"

#define CHECK(call) ((call) == CUDA_SUCCESS ? (void)0 : (printf("%s failed", #call), exit(2)))

extern const unsigned char scale_image[];

static void save_image(const char *path)
{
    uint64_t size; /* of what follows the container's 16-byte header */
    memcpy(&size, scale_image + 8, sizeof size);
    FILE *file = fopen(path, "we");
    if (!file || fwrite(scale_image, 16 + size, 1, file) != 1 || fclose(file) != 0)
        exit(2);
}

static void run(CUfunction kernel, float *values)
{
    float factor = 2;
    fill(values);
    CHECK(cuLaunchKernel(kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, NULL, (void *[]){&values, &factor},
                         NULL));
    CHECK(cuCtxSynchronize());
    print_wrong(values, factor);
    printf(" ");
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    save_image(argv[1]);
    CUlibrary libraries[2];
    CUmodule modules[4];
    CUcontext context;
    float *values;
    CHECK(cuInit(0));
    CHECK(cuLibraryLoadData(&libraries[0], scale_image, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuCtxCreate(&context, NULL, 0, 0));
    CHECK(cuLibraryLoadFromFile(&libraries[1], argv[1], NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuModuleLoad(&modules[0], argv[1]));
    CHECK(cuModuleLoadData(&modules[1], scale_image));
    CHECK(cuModuleLoadDataEx(&modules[2], scale_image, 0, NULL, NULL));
    CHECK(cuModuleLoadFatBinary(&modules[3], scale_image));
    CHECK(cuMemAllocHost((void **)&values, VALUES * sizeof *values));
    for (int i = 0; i < 2; i++) {
        CUkernel kernel;
        CHECK(cuLibraryGetKernel(&kernel, libraries[i], "scale"));
        run((CUfunction)kernel, values);
        CHECK(cuLibraryUnload(libraries[i]));
    }
    for (int i = 0; i < 4; i++) {
        CUfunction function;
        CHECK(cuModuleGetFunction(&function, modules[i], "scale"));
        run(function, values);
        CHECK(cuModuleUnload(modules[i]));
    }
    return 0;
}
