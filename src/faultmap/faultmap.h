/* The bad SMs of each GPU, as recorded on disk and as given for this run. */
#pragma once

#include "base/smset.h"
#include "driver/gpu.h"

/* The SMs of gpus[index] that a run must avoid: the state folder's map, the system's map, and
 * --bad-sm (on the GPU that --gpu names, or else on every GPU).
 * It fails on an unreadable map and on an SM that does not exist. Under MIG it answers for the
 * physical card, whose SM count is not known. */
bool faultmap_bad_sms(const struct gpu_list *list, unsigned index, struct smset *bad,
                      struct error *error);

/* A number that changes whenever one of these GPUs' maps does. It costs only a few stat calls.
 * After a first call, neither function reads the environment, so any thread may call them. */
uint64_t faultmap_stamp(const struct gpu_list *list);
