/* The bad SMs of each GPU, as recorded on disk and as given for this run. */
#pragma once

#include "base/paths.h"
#include "base/smset.h"
#include "driver/gpu.h"
#include "faultmap/units.h"

/* Where a run learns of bad SMs: the state folder's maps, the system's maps, and --bad-sm (on the
 * GPU that --gpu names, or else on every GPU). Once filled in, any thread may use it. */
struct fault_sources {
    struct path state;
    struct smset for_this_run;
    char only_on[GPU_UUID_SIZE]; /* empty for every GPU */
};

/* Reads the options. `list` is what this process sees, which may be less than the tool saw. */
bool fault_sources_init(struct fault_sources *sources, const struct gpu_list *list,
                        struct error *error);

/* The SMs that a run must avoid. Fails on an unreadable map and on an SM that does not exist.
 * Under MIG it answers for the physical card, whose SM count is not known. */
bool fault_sources_read(const struct fault_sources *sources, const struct gpu *gpu,
                        struct smset *bad, struct error *error);

/* Those of them whose fault may reach one of `units`. A fault in the registers reaches every unit,
 * and so does one whose units are unknown, as those of --bad-sm are. */
bool fault_sources_read_reaching(const struct fault_sources *sources, const struct gpu *gpu,
                                 unit_set units, struct smset *bad, struct error *error);

/* A number that changes whenever one of this GPU's maps does. It costs two stat calls. */
uint64_t fault_sources_stamp(const struct fault_sources *sources, const struct gpu *gpu);
