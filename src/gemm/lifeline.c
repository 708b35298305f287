#include "gemm/lifeline.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Held by the check and by a user object of the graph's, either of which may go first. */
struct lifeline {
    atomic_int holders;
};

static atomic_bool is_distrusted;

void lifeline_drop(struct lifeline *lifeline)
{
    if (lifeline && --lifeline->holders == 0)
        free(lifeline);
}

static void drop_for_graph(void *lifeline)
{
    lifeline_drop(lifeline);
}

struct lifeline *lifeline_tie(CUstream stream)
{
    CUstreamCaptureStatus status;
    CUgraph graph;
    CUuserObject object;
    struct lifeline *lifeline = malloc(sizeof *lifeline);
    if (!lifeline)
        return NULL;
    lifeline->holders = 2;
    if (cuda.cuStreamGetCaptureInfo_v3(stream, &status, NULL, &graph, NULL, NULL, NULL) ||
        cuda.cuUserObjectCreate(&object, lifeline, drop_for_graph, 1,
                                CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)) {
        free(lifeline);
        return NULL;
    }
    if (cuda.cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE) == CUDA_SUCCESS)
        return lifeline;
    cuda.cuUserObjectRelease(object, 1);
    lifeline_drop(lifeline);
    return NULL;
}

bool lifeline_has_ended(const struct lifeline *lifeline)
{
    return lifeline && lifeline->holders == 1 && !is_distrusted;
}

void lifelines_distrust(void)
{
    if (!is_distrusted)
        is_distrusted = true;
}
