/* Equivalents of the seven Parboil programs in "Exploring The Latency and Bandwidth Tolerance of
 * CUDA Applications": the same kinds of kernel, and of traffic between host and GPU.
 *
 * Prints their names, and then for each line "NAME [VARIABLE=VALUE...]" sets the variables, runs
 * that program, and prints when it began and ended, in nanoseconds, and a digest of its result. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "kernels.cuh"

enum {
    ROOM = 1 << 20
};

static int shrink = 1; /* --small, for the virtual GPU */
static float4 *input, *pinned_input, *on_gpu;
static char *result, *gpu_result;
static cudaStream_t streams[2];
static cudaEvent_t uploaded[2];

static void upload(void *to, const void *from, size_t size)
{
    cudaMemcpy(to, from, size, cudaMemcpyHostToDevice);
}

static size_t download(size_t size, size_t offset = 0)
{
    cudaMemcpy(result + offset, gpu_result, size, cudaMemcpyDeviceToHost);
    return offset + size;
}

static size_t reconstruct(int voxels, int chunks, bool turned)
{
    const int samples = CHUNK / shrink;
    upload(on_gpu, input, voxels * sizeof *input);
    cudaMemset(gpu_result, 0, voxels * sizeof(float2));
    for (int i = 0; i < chunks; i++) {
        cudaMemcpyToSymbol(chunk, input + i * CHUNK, samples * sizeof *input);
        add_waves<<<voxels / THREADS, THREADS>>>((float2 *)gpu_result, on_gpu, samples, turned);
    }
    return download(voxels * sizeof(float2));
}

static size_t mri_q()
{
    return reconstruct(16384 / shrink, 24, false);
}

static size_t mri_fhd()
{
    return reconstruct(32768 / shrink, 16, true);
}

static size_t cp()
{
    const int side = shrink > 1 ? 32 : 384, atoms = CHUNK / shrink;
    cudaMemset(gpu_result, 0, side * side * sizeof(float));
    for (int i = 0; i < 16; i++) {
        cudaMemcpyToSymbol(chunk, input + i * CHUNK, atoms * sizeof *input);
        add_potential<<<side * side / THREADS, THREADS>>>((float *)gpu_result, side, atoms);
    }
    return download(side * side * sizeof(float));
}

static size_t sad()
{
    const int side = shrink > 1 ? 32 : 512, blocks = side * side / MACROBLOCK / MACROBLOCK;
    const unsigned char *frames = (const unsigned char *)on_gpu;
    upload(on_gpu, input, 2 * side * side);
    cudaMemset(gpu_result, 0xff, blocks * sizeof(unsigned));
    search_motion<<<blocks, THREADS>>>((unsigned *)gpu_result, frames, frames + side * side, side,
                                       shrink > 1 ? 8 : 128);
    return download(blocks * sizeof(unsigned));
}

/* Each set is uploaded on one stream while the other counts. */
static size_t tpacf()
{
    const int stars = shrink > 1 ? THREADS : 4096;
    upload(on_gpu, input, stars * sizeof *input);
    cudaMemset(gpu_result, 0, BINS * sizeof(unsigned));
    for (int set = 1; set <= 12; set++) {
        cudaMemcpyAsync(on_gpu + set * stars, pinned_input + set * stars, stars * sizeof *input,
                        cudaMemcpyHostToDevice, streams[0]);
        cudaEventRecord(uploaded[set % 2], streams[0]);
        cudaStreamWaitEvent(streams[1], uploaded[set % 2]);
        count_angles<<<stars / THREADS, THREADS, 0, streams[1]>>>((unsigned *)gpu_result, on_gpu,
                                                                  on_gpu + set * stars, stars);
    }
    return download(BINS * sizeof(unsigned));
}

/* Many short batches, each of which the host reads. */
static size_t pns()
{
    const int blocks = 256 / shrink;
    size_t size = 0;
    for (unsigned batch = 0; batch < 48; batch++) {
        cudaMemset(gpu_result, 0, blocks * sizeof(unsigned));
        fire_net<<<blocks, THREADS>>>((unsigned *)gpu_result, batch, 2048 / shrink);
        size = download(blocks * sizeof(unsigned), size);
    }
    return size;
}

static size_t rpes()
{
    const int shells = 16384 / shrink, launches = 128;
    upload(on_gpu, input, shells * sizeof *input);
    cudaMemset(gpu_result, 0, shells * sizeof(float));
    for (int i = 0; i < launches; i++)
        add_integrals<<<shells / THREADS, THREADS>>>((float *)gpu_result, on_gpu,
                                                     i * (shells / launches), shells / launches);
    return download(shells * sizeof(float));
}

static const struct program {
    const char *name;
    size_t (*run)(); /* gives the size of its result */
} programs[] = {{"cp", cp},     {"mri-fhd", mri_fhd}, {"mri-q", mri_q}, {"pns", pns},
                {"rpes", rpes}, {"sad", sad},         {"tpacf", tpacf}};

static void set_up()
{
    input = (float4 *)malloc(ROOM);
    result = (char *)calloc(1, ROOM);
    for (size_t i = 0; i < ROOM / sizeof(float); i++)
        ((float *)input)[i] = (float)drand48();
    if (cudaMallocHost(&pinned_input, ROOM) == cudaSuccess)
        memcpy(pinned_input, input, ROOM);
    cudaMalloc(&on_gpu, ROOM);
    cudaMalloc(&gpu_result, ROOM);
    for (int i = 0; i < 2; i++) {
        cudaStreamCreate(&streams[i]);
        cudaEventCreateWithFlags(&uploaded[i], cudaEventDisableTiming);
    }
}

static bool change_link()
{
    bool changed = false;
    for (char *setting; (setting = strtok(NULL, " \n")) != NULL; changed = true) {
        const char *variable = strsep(&setting, "=");
        setenv(variable, setting ? setting : "", 1);
    }
    int (*reload)() = (int (*)())dlsym(RTLD_DEFAULT, "cushion_link_reload");
    return !changed || (reload && reload() == 0);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--small") == 0)
        shrink = 64;
    set_up();
    setlinebuf(stdout);
    for (const program &each : programs)
        printf("%s%c", each.name, &each == &programs[COUNT_OF(programs) - 1] ? '\n' : '\t');
    for (char line[512]; fgets(line, sizeof line, stdin);) {
        const char *name = strtok(line, " \n");
        const program *chosen = NULL;
        for (const program &each : programs)
            chosen = name && strcmp(name, each.name) == 0 ? &each : chosen;
        if (!chosen || !change_link()) {
            fprintf(stderr, "no such program or link\n");
            return 2;
        }
        const long long start = clock_ns();
        const size_t size = chosen->run();
        const long long end = clock_ns();
        if (const cudaError_t failure = cudaGetLastError()) {
            fprintf(stderr, "%s: %s\n", name, cudaGetErrorString(failure));
            return 1;
        }
        printf("%lld %lld %llx\n", start, end, (unsigned long long)hash_bytes(result, size));
    }
    return 0;
}
