#include "gemm/retrial.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/options.h"
#include "base/verdict.h"
#include "faultmap/edit.h"
#include "faultmap/gpu_choice.h"
#include "gemm/blame.h"
#include "gemm/evidence.h"

static bool load_library(const struct gemm_call *call, struct error *error)
{
    char name[64];
    snprintf(name, sizeof name, "libcublas%s.so.%d", gemm_call_is_lt(call) ? "Lt" : "",
             call->major);
    return dlopen(name, RTLD_NOW) ||
           error_set(error, "%s; put the job's cuBLAS on LD_LIBRARY_PATH", dlerror());
}

static bool try_again(struct specimen *specimen, const char *operands, CUdevice device,
                      const struct gpu *gpu, submit_function *submit, struct blame *blame,
                      struct error *error)
{
    CUcontext context;
    CUdeviceptr address;
    struct driver_visit visit;
    if (!load_library(&specimen->call, error) ||
        !DRIVER_CALL(error, cuDevicePrimaryCtxRetain, &context, device) ||
        !driver_enter(&visit, context, error) ||
        !DRIVER_CALL(error, cuMemAlloc_v2, &address, specimen->size) ||
        !driver_write(address, operands, specimen->size, error))
        return false;
    specimen_move(specimen, address);
    specimen->settings.sm_target = MIN(specimen->settings.sm_target, (int32_t)gpu->sm_count);
    return blame_find(specimen, submit, context, device, gpu, &(struct smset){0}, blame, error);
}

static enum verdict conclude(const struct blame *blame, const struct gpu *gpu, const char *path)
{
    struct error error;
    struct path state;
    char reason[FAULT_REASON_LIMIT];
    snprintf(reason, sizeof reason, "the product in %.3000s gives other bits on this pair of SMs",
             path);
    if (!smset_is_empty(&blame->guilty)) {
        printf("%s: faulty: the product gives other bits on SM %s\n", gpu->uuid,
               smset_format(&blame->guilty).text);
        if (!path_of_state(&state, &error) ||
            !fault_map_add(state.text, gpu, &blame->guilty,
                           &(struct fault_origin){.by = "cushion check", .reason = reason}, &error))
            log_message("cannot add it to the fault map: %s", error.message);
        return VERDICT_FAULTY;
    }
    if (blame->repetition == REPEATS_EVERYWHERE && !blame->why_not.message[0]) {
        printf("%s: healthy: the product gives the same bits on every part of the GPU\n",
               gpu->uuid);
        return VERDICT_HEALTHY;
    }
    printf("%s: incomplete: %s\n", gpu->uuid,
           blame->why_not.message[0] ? blame->why_not.message
                                     : "the product's bits vary, but on no one pair of SMs");
    return VERDICT_INCOMPLETE;
}

int retrial_run(const char *path, submit_function *submit)
{
    static struct gpu_list gpus;
    struct specimen specimen;
    struct blame blame;
    struct error error;
    char uuid[GPU_UUID_SIZE] = "";
    char *operands = evidence_load(path, &specimen, uuid, &error)
                         ? evidence_load_operands(path, &specimen, &error)
                         : NULL;
    const char *choice = option_get(OPTION_GPU) ? option_get(OPTION_GPU) : uuid;
    const struct gpu *gpu =
        operands && gpu_list_query(&gpus, &error) ? gpu_choice_find(choice, &gpus, &error) : NULL;
    const bool is_done = gpu && try_again(&specimen, operands, (CUdevice)(gpu - gpus.gpus), gpu,
                                          submit, &blame, &error);
    free(operands);
    if (is_done)
        return (int)conclude(&blame, gpu, path);
    log_message("--evidence: %s", error.message);
    return VERDICT_INCOMPLETE;
}
