#include "check/scheduler_survey.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/smset.h"
#include "driver/driver.h"

enum {
    BLOCK_SIZE = 512, /* an SM holds two to four, so a wave has several rounds */
    DYNAMIC_WAVES = 3,
};

extern const unsigned char scheduler_probe_image[];

struct probes {
    CUfunction static_kernel, dynamic_kernel;
    unsigned *sms; /* pinned, so that no copy or memset runs between the launches */
    unsigned sm_count, wave;
};

struct delay {
    unsigned first, count;
};

/* From one SM to half of them, and others each time: a placement that is fixed in advance would
 * not change, and one that follows the free room does. */
static struct delay delay_of(unsigned launch, unsigned sm_count)
{
    const unsigned count = 1 + launch % 4 * (sm_count - 1) / 6;
    return (struct delay){launch * (sm_count - count) / (SCHEDULER_LAUNCHES - 1), count};
}

static bool launch_once(struct probes *probes, unsigned blocks, struct delay delay,
                        struct error *error)
{
    CUfunction kernel = blocks > probes->wave ? probes->dynamic_kernel : probes->static_kernel;
    void *arguments[] = {&probes->sms, &delay.first, &delay.count};
    memset(probes->sms, 0xff, blocks * sizeof *probes->sms);
    if (!DRIVER_CALL(error, cuLaunchKernel, kernel, blocks, 1, 1, BLOCK_SIZE, 1, 1, 0, NULL,
                     arguments, NULL) ||
        !DRIVER_CALL(error, cuStreamSynchronize, NULL))
        return false;
    for (unsigned block = 0; block < blocks; block++)
        if (probes->sms[block] >= SM_LIMIT)
            return error_set(error, "block %u of the probe did not name its SM", block);
    return true;
}

static bool add_grid(struct scheduler_survey *survey, struct probes *probes, unsigned blocks,
                     struct error *error)
{
    struct placements *seen = &survey->grids[survey->grid_count++];
    *seen = (struct placements){probes->sm_count, survey->blocks_per_sm, blocks, SCHEDULER_LAUNCHES,
                                calloc((size_t)blocks * SCHEDULER_LAUNCHES, sizeof *seen->sms)};
    if (!seen->sms)
        return error_set(error, "out of memory");
    for (unsigned launch = 0; launch < SCHEDULER_LAUNCHES; launch++) {
        if (!launch_once(probes, blocks, delay_of(launch, probes->sm_count), error))
            return false;
        memcpy(seen->sms + (size_t)launch * blocks, probes->sms, blocks * sizeof *seen->sms);
    }
    survey->first_waves[survey->grid_count - 1] =
        policy_find(seen, 0, blocks < probes->wave ? blocks : probes->wave);
    return true;
}

static void judge_later_blocks(struct scheduler_survey *survey, unsigned wave)
{
    const struct placements *seen = &survey->grids[survey->grid_count - 1];
    const unsigned later = seen->grid_blocks - wave;
    survey->later_blocks = policy_find(seen, wave, later);
    unsigned sms = 0, blocks = 0;
    for (unsigned launch = 0; launch < seen->launches; launch++) {
        const struct delay delay = delay_of(launch, seen->sm_count);
        sms += delay.count;
        for (unsigned block = wave; block < seen->grid_blocks; block++)
            blocks += seen->sms[launch * seen->grid_blocks + block] - delay.first < delay.count;
    }
    survey->delayed_sms = (double)sms / seen->launches / seen->sm_count;
    survey->delayed_blocks = (double)blocks / seen->launches / later;
}

static bool run_grids(struct scheduler_survey *survey, struct probes *probes, struct error *error)
{
    const unsigned round = probes->sm_count, wave = probes->wave;
    /* Each case of equation 2: part of a round, a round, a part after whole ones, a wave, more. */
    const unsigned sizes[SCHEDULER_GRID_LIMIT] = {round / 2, round, wave - round / 2, wave,
                                                  DYNAMIC_WAVES * wave};
    unsigned largest = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (sizes[i] <= largest)
            continue;
        if (!add_grid(survey, probes, largest = sizes[i], error))
            return false;
    }
    judge_later_blocks(survey, wave);
    return true;
}

static bool survey_with(struct scheduler_survey *survey, CUmodule module, unsigned sm_count,
                        struct error *error)
{
    struct probes probes = {.sm_count = sm_count};
    int blocks_per_sm = 0;
    if (!DRIVER_CALL(error, cuModuleGetFunction, &probes.static_kernel, module,
                     "cushion_static_probe") ||
        !DRIVER_CALL(error, cuModuleGetFunction, &probes.dynamic_kernel, module,
                     "cushion_dynamic_probe") ||
        !DRIVER_CALL(error, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks_per_sm,
                     probes.dynamic_kernel, BLOCK_SIZE, 0))
        return false;
    survey->blocks_per_sm = (unsigned)blocks_per_sm;
    probes.wave = sm_count * survey->blocks_per_sm;
    if (!DRIVER_CALL(error, cuMemHostAlloc, (void **)&probes.sms,
                     (size_t)DYNAMIC_WAVES * probes.wave * sizeof *probes.sms,
                     CU_MEMHOSTALLOC_DEVICEMAP))
        return false;
    const bool done = run_grids(survey, &probes, error);
    cuda.cuMemFreeHost(probes.sms);
    return done;
}

bool scheduler_survey_take(struct scheduler_survey *survey, int index, const struct gpu *gpu,
                           struct error *error)
{
    *survey = (struct scheduler_survey){0};
    CUdevice device;
    CUcontext context;
    if (!DRIVER_CALL(error, cuDeviceGet, &device, index) ||
        !DRIVER_CALL(error, cuDevicePrimaryCtxRetain, &context, device))
        return false;
    struct driver_visit visit;
    bool done = driver_enter(&visit, context, error);
    if (done) {
        CUmodule module; /* goes with the context */
        done = DRIVER_CALL(error, cuModuleLoadData, &module, scheduler_probe_image) &&
               survey_with(survey, module, gpu->sm_count, error);
        driver_leave(&visit);
    }
    cuda.cuDevicePrimaryCtxRelease_v2(device);
    return done;
}

void scheduler_survey_free(struct scheduler_survey *survey)
{
    for (unsigned i = 0; i < survey->grid_count; i++)
        free(survey->grids[i].sms);
}
