#include "trace/calibration.h"

#include <sys/param.h>

#include "base/clock.h"
#include "trace/activity.h"
#include "trace/pacer.h"

enum {
    LAUNCHES = 128,
    ROUNDS = 5,
    LONGEST_HOLD_NS = 5000000,
};

extern const unsigned char empty_image[];

struct rig {
    CUmodule module;
    CUfunction kernel;
    CUstream stream;
    CUevent start, end;
};

/* For each kernel. */
struct cost {
    int64_t host_ns, gpu_ns;
};

static bool open_rig(struct rig *rig, struct error *error)
{
    return DRIVER_CALL(error, cuModuleLoadData, &rig->module, empty_image) &&
           DRIVER_CALL(error, cuModuleGetFunction, &rig->kernel, rig->module, "cushion_empty") &&
           DRIVER_CALL(error, cuStreamCreate, &rig->stream, CU_STREAM_NON_BLOCKING) &&
           DRIVER_CALL(error, cuEventCreate, &rig->start, 0) &&
           DRIVER_CALL(error, cuEventCreate, &rig->end, 0);
}

static void close_rig(const struct rig *rig)
{
    if (rig->end)
        cuda.cuEventDestroy_v2(rig->end);
    if (rig->start)
        cuda.cuEventDestroy_v2(rig->start);
    if (rig->stream)
        cuda.cuStreamDestroy_v2(rig->stream);
    if (rig->module)
        cuda.cuModuleUnload(rig->module);
}

/* The stream is held until all are queued, so that the GPU's time is not the host's. */
static bool run_round(const struct rig *rig, int64_t hold_ns, struct cost *cost,
                      struct error *error)
{
    pacer_hold_until(rig->stream, clock_ns() + hold_ns);
    bool ran = DRIVER_CALL(error, cuEventRecord, rig->start, rig->stream);
    const int64_t start = clock_ns();
    for (int i = 0; ran && i < LAUNCHES; i++)
        ran = DRIVER_CALL(error, cuLaunchKernel, rig->kernel, 1, 1, 1, 1, 1, 1, 0, rig->stream,
                          NULL, NULL);
    cost->host_ns = (clock_ns() - start) / LAUNCHES;
    float milliseconds = 0;
    ran = ran && DRIVER_CALL(error, cuEventRecord, rig->end, rig->stream) &&
          DRIVER_CALL(error, cuStreamSynchronize, rig->stream) &&
          DRIVER_CALL(error, cuEventElapsedTime, &milliseconds, rig->start, rig->end);
    cost->gpu_ns = (int64_t)(milliseconds * 1e6 / LAUNCHES);
    return ran;
}

static bool measure(const struct rig *rig, struct cost *least, struct error *error)
{
    struct cost cost = {0};
    *least = (struct cost){INT64_MAX, INT64_MAX};
    for (int round = 0; round < ROUNDS; round++) {
        if (!run_round(rig, MIN(2 * cost.host_ns * LAUNCHES, LONGEST_HOLD_NS), &cost, error))
            return false;
        *least = (struct cost){MIN(least->host_ns, cost.host_ns), MIN(least->gpu_ns, cost.gpu_ns)};
    }
    return true;
}

bool calibrate_and_start(CUcontext context, struct overhead *overhead, struct error *error)
{
    struct driver_visit visit;
    struct error ignored; /* a trace without calibration is still a trace */
    if (!context || !driver_enter(&visit, context, &ignored))
        return activity_start(error);
    struct rig rig = {0};
    struct cost plain, traced;
    const bool measured = open_rig(&rig, &ignored) && measure(&rig, &plain, &ignored);
    const bool started = activity_start(error);
    if (measured && started && measure(&rig, &traced, &ignored)) {
        overhead->launch_ns += MAX(traced.host_ns - plain.host_ns, 0);
        overhead->kernel_ns = MAX(traced.gpu_ns - plain.gpu_ns, 0);
        overhead->empty_launch_ns = plain.host_ns;
        overhead->empty_kernel_ns = plain.gpu_ns;
        activity_set_overhead(overhead->kernel_ns);
    }
    close_rig(&rig);
    driver_leave(&visit);
    return started;
}
