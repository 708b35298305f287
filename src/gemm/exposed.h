/* A product that runs while the GPU is expected to make errors, as at a low voltage. Only the call
 * of cuBLAS is exposed to them; its checksums and repairs run afterwards. All of this works in
 * every mode of --verify. */
#pragma once

#include "gemm/replays.h"

enum exposed_precision {
    EXPOSED_FP32,
    EXPOSED_FP64
};

struct exposed_shape {
    int64_t m, n, k, batch;
    enum exposed_precision precision;
    CUstream stream;
    CUcontext context;
    unsigned most_panels; /* 1 for a product that cannot be split */
    bool reads_c;         /* so even its first panel pays for a copy of C */
};

/* Whether checksums can see this product's errors. It launches and allocates nothing. */
bool exposed_is_checkable(const struct gemm_call *call, struct exposed_shape *shape);

/* `begin` and `end` are called around each panel, with its stream idle and no lock held. */
struct exposure {
    unsigned panels;       /* at most; 1 is GreenMM's offline scheme */
    bool (*begin)(void *); /* if it is false, the panel runs and is checked without `end` */
    bool (*end)(void *);   /* false if the GPU is still unsafe */
    void *context;
};

struct exposed_outcome {
    uint64_t errors;     /* elements that were replaced */
    uint64_t recomputed; /* panels that the checks did not settle, and that ran again */
    bool was_exposed;
    bool is_spoiled; /* the call has failed, and the run ends with status 75 */
};

/* Takes the place of verifier_submit. An exposed product is complete when it returns. One that
 * cannot be checked is submitted as it would have been, without `begin`. */
cublasStatus_t exposed_submit(const struct gemm_call *call, submit_function *submit,
                              const struct exposure *exposure, struct exposed_outcome *outcome);
