/* The faults of --inject, and the memory in which each context's kernels count them. */
#pragma once

#include "driver/driver.h"
#include "passes/injection_state.h"

struct injector {
    struct fault_list faults;
    bool in_kernels; /* some fault is for the PTX pass */
    bool in_products;
    bool real_card;
};

/* NULL without --inject, and then it costs next to nothing. The driver must be loaded. */
const struct injector *injector_get(void);

struct injection_site {
    CUcontext context;
    CUdeviceptr state;             /* a struct injection_state; 0 on a GPU that --gpu leaves out */
    unsigned long long state_id;   /* tells whether it has gone, with a reset of the context */
    unsigned long libraries_armed; /* see modules.c */
};

/* The calls below need this lock. */
void injector_lock(void);
void injector_unlock(void);

/* The current context's. */
struct injection_site *injector_site(struct error *error);

/* Reports that faults could not be injected, which fails the run. */
CUresult injector_refuse(const struct error *reason);
