#include "steer/probe.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    BLOCK_SIZE = 32,    /* small, to fit beside the program's own blocks */
    BLOCKS_PER_SM = 32, /* as many as any SM holds */
    PATIENCE_SECONDS = 60,
    EAGER_POLLS = 200,
};

extern const unsigned char probe_image[];

bool probe_open(struct probe *probe, unsigned sm_count, struct error *error)
{
    *probe = (struct probe){.sm_count = sm_count};
    if (DRIVER_CALL(error, cuModuleLoadData, &probe->module, probe_image) &&
        DRIVER_CALL(error, cuModuleGetFunction, &probe->kernel, probe->module, "cushion_probe") &&
        DRIVER_CALL(error, cuMemHostAlloc, (void **)&probe->reached, SM_LIMIT,
                    CU_MEMHOSTALLOC_DEVICEMAP))
        return true;
    probe_close(probe);
    return false;
}

void probe_close(struct probe *probe)
{
    if (probe->reached)
        cuda.cuMemFreeHost(probe->reached);
    if (probe->module)
        cuda.cuModuleUnload(probe->module);
    *probe = (struct probe){0};
}

static time_t seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

/* The program's own kernels may fill the SMs until the caller goes on, so this cannot wait for
 * ever. */
static bool wait_until(time_t deadline, CUstream stream, struct error *error)
{
    CUresult result;
    for (unsigned polls = 0; (result = cuda.cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY;
         polls++) {
        if (seconds_now() >= deadline)
            return error_set(error, "no SM had room for the probe within %d s", PATIENCE_SECONDS);
        if (polls > EAGER_POLLS)
            usleep(100);
    }
    return driver_check(result, "the probe", error);
}

void (*_Atomic probe_will_run)(void);

bool probe_reach(struct probe *probe, CUstream stream, unsigned expected, struct smset *reached,
                 struct error *error)
{
    unsigned limit = SM_LIMIT;
    void *arguments[] = {&probe->reached, &limit};
    if (probe_will_run)
        probe_will_run();
    memset(probe->reached, 0, SM_LIMIT);
    *reached = (struct smset){0};
    const time_t deadline = seconds_now() + PATIENCE_SECONDS;
    do {
        if (!DRIVER_CALL(error, cuLaunchKernel, probe->kernel, probe->sm_count * BLOCKS_PER_SM, 1,
                         1, BLOCK_SIZE, 1, 1, 0, stream, arguments, NULL) ||
            !wait_until(deadline, stream, error))
            return false;
        for (unsigned sm = 0; sm < SM_LIMIT; sm++)
            if (probe->reached[sm])
                smset_add(reached, sm);
        if (smset_count(reached) >= expected)
            return true;
    } while (seconds_now() < deadline);
    return error_set(error, "only %u of %u SMs answered the probe within %d s",
                     smset_count(reached), expected, PATIENCE_SECONDS);
}

unsigned probe_largest_cluster(struct probe *probe, CUstream stream)
{
    const CUlaunchConfig config = {.gridDimX = 1,
                                   .gridDimY = 1,
                                   .gridDimZ = 1,
                                   .blockDimX = BLOCK_SIZE,
                                   .blockDimY = 1,
                                   .blockDimZ = 1,
                                   .hStream = stream};
    int size = 1; /* stays so on a GPU without clusters */
    cuda.cuFuncSetAttribute(probe->kernel, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    cuda.cuOccupancyMaxPotentialClusterSize(&size, probe->kernel, &config);
    return size > 1 ? (unsigned)size : 1;
}
