/* A product whose operands have been kept, and running it again on chosen SMs. */
#pragma once

#include "gemm/replays.h"

struct specimen {
    struct gemm_call call; /* only its entry point, and the size of its workspace, still hold */
    struct gemm_settings settings;
    bool has_plan;
    cublasLtMatmulAlgo_t plan;
    struct product product; /* see carve_inputs */
    CUdeviceptr address;    /* of the operands */
    size_t size;
};

/* All that a specimen needs to run, none of it the program's. */
struct rig {
    const struct specimen *specimen;
    submit_function *submit;
    struct gemm_call call;
    struct check_job job;
    struct queue queue;
    CUdeviceptr memory;
};

/* These need the specimen's context to be current. Close a rig after a failure to open it too. */
bool rig_open(struct rig *rig, const struct specimen *specimen, submit_function *submit,
              unsigned sm_count, struct error *error);
void rig_close(struct rig *rig);

/* Waits for the run, and gives the digest of its result. */
bool rig_run(struct rig *rig, struct confinement *where, uint64_t *digest, struct error *error);
