/* Finds out which SMs a stream's work really reaches, by running a kernel there. */
#pragma once

#include "base/smset.h"
#include "driver/driver.h"

struct probe {
    CUmodule module;
    CUfunction kernel;
    unsigned char *reached; /* pinned host memory, so that no copy or memset is needed */
    unsigned sm_count;
};

/* If it is set, it is called before each probe runs. */
extern void (*_Atomic probe_will_run)(void);

/* The probe belongs to the current context, and serves the green contexts made from it. */
bool probe_open(struct probe *probe, unsigned sm_count, struct error *error);
void probe_close(struct probe *probe);

/* Runs at least once, and on until it has seen `expected` SMs, since some may be busy. */
bool probe_reach(struct probe *probe, CUstream stream, unsigned expected, struct smset *reached,
                 struct error *error);

/* The most blocks that one cluster can have in this stream. */
unsigned probe_largest_cluster(struct probe *probe, CUstream stream);
