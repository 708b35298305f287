/* The worker's hold on its GPU: kernels, memory and a stream. It lasts as long as the process. */
#pragma once

#include "check/worker/trial.h"
#include "steer/layout.h"

struct rig {
    CUdevice device;
    CUcontext context;
    struct card_facts facts;
    unsigned sm_count;
    bool is_virtual;
    CUfunction kernels[TEST_COUNT];
    unsigned shared_bytes[TEST_COUNT];
    struct check_launch launch; /* what all launches have in common */
    struct trial trials[2];     /* the host works on one while the GPU works on the other */
    void *blank_stamps;
    CUstream everywhere;
    struct green confined;
    CUdevResource parts[PART_LIMIT];
};

bool rig_open(struct rig *rig, const char *uuid, struct error *error);

/* Later launches get only these parts of the GPU, or all of it if there are none. */
bool rig_confine(struct rig *rig, const struct smset *parts, struct error *error);

bool rig_submit(struct rig *rig, const struct trial *trial, struct error *error);

/* Afterwards the submitted trial has its results. */
bool rig_wait(struct rig *rig, struct error *error);

/* What a failed call means: a kernel crashed or hung, or else neither. */
enum news rig_explain_failure(const struct rig *rig);
