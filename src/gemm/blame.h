/* Runs a kept product on ever fewer SMs, to find those on which its bits change. */
#pragma once

#include "gemm/specimen.h"

enum repetition {
    REPEATS_EVERYWHERE, /* with the same bits */
    DIFFERS_ON_SOME_SMS,
    DOES_NOT_REPEAT, /* on most of the GPU, so no part of it can be blamed */
};

struct blame {
    enum repetition repetition;
    uint64_t digest;      /* of the right result */
    struct smset guilty;  /* pairs that fail on their own, while another pair does not */
    struct smset suspect; /* where it differs */
    struct error why_not; /* if SMs could not be tried one by one */
};

/* The context must be current. It keeps off the `bad` SMs. */
bool blame_find(const struct specimen *specimen, submit_function *submit, CUcontext context,
                CUdevice device, const struct gpu *gpu, const struct smset *bad,
                struct blame *blame, struct error *error);
