/* Puts SMs that blocks have proved faulty into the fault map: for a job that goes on, and for the
 * tool once the job has ended. */
#pragma once

#include "base/log.h"
#include "faultmap/edit.h"

static inline bool record_conviction(const struct gpu *gpu, const struct smset *guilty)
{
    static const struct fault_origin origin = {
        .by = "cushion run",
        .reason = "blocks with checkpoints keep failing on it, far more than on the other SMs"};
    struct error error;
    struct path state;
    log_message("%s: SM %s is faulty: %s", gpu->uuid, smset_format(guilty).text, origin.reason);
    if (path_of_state(&state, &error) && fault_map_add(state.text, gpu, guilty, &origin, &error))
        return true;
    log_message("cannot add it to the fault map: %s", error.message);
    return false;
}
