/* inject_loads FILE: loads one kernel through each loading call, and prints for each how many
 * values came out wrong. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "driver_scale.h"

extern const unsigned char loads_image[];

static void save_image(const char *path)
{
    uint64_t size; /* of what follows the container's 16-byte header */
    memcpy(&size, loads_image + 8, sizeof size);
    FILE *file = fopen(path, "we");
    if (!file || fwrite(loads_image, 16 + size, 1, file) != 1 || fclose(file) != 0)
        exit(2);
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
    CHECK(cuLibraryLoadData(&libraries[0], loads_image, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuCtxCreate(&context, NULL, 0, 0));
    CHECK(cuLibraryLoadFromFile(&libraries[1], argv[1], NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuModuleLoad(&modules[0], argv[1]));
    CHECK(cuModuleLoadData(&modules[1], loads_image));
    CHECK(cuModuleLoadDataEx(&modules[2], loads_image, 0, NULL, NULL));
    CHECK(cuModuleLoadFatBinary(&modules[3], loads_image));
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
