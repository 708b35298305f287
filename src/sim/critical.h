/* The critical path of a replay: the chain of moments that decided its total. */
#pragma once

#include "sim/replay.h"

struct blame {
    const char *call;
    uint64_t count;  /* of its calls that are on the path, or whose work is */
    int64_t link_ns; /* what the link added to them; negative if it saved time */
    int64_t all_ns;  /* with their own time and that of their work */
};

/* The four parts add up to the total. */
struct critical_path {
    int64_t host_ns, driver_ns, link_ns, gpu_ns;
    struct blame *calls; /* by link_ns, then all_ns, the most first; free it */
    size_t call_count;
};

/* Of the last run of a replay with causes. False when out of memory. */
bool critical_path_find(struct critical_path *path, const struct replay *replay);
