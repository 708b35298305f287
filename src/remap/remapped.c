#include "remap/remapped.h"

#include <string.h>

enum {
    AXES = 3,
    NEGLIGIBLE_SHARE = 256, /* padding of one block in this many costs nothing to speak of */
    SHORTEST_POLL_NS = 100,
    POLL_NS_PER_HOLDER = 4, /* so that together they leave the L2 cache to the others */
};

static const uint32_t longest_axis[AXES] = {INT32_MAX, UINT16_MAX, UINT16_MAX};

_Static_assert(sizeof((struct remap_launch){0}.bad) == sizeof(struct smset), "a bit for each SM");

static bool keep_attribute(struct remapped *remapped, const CUlaunchAttribute *attribute,
                           struct error *error)
{
    const CUlaunchAttributeValue *value = &attribute->value;
    switch (attribute->id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        return !value->cooperative || error_set(error, "its grid is cooperative");
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        return value->clusterDim.x * value->clusterDim.y * value->clusterDim.z <= 1 ||
               error_set(error, "it runs in clusters");
    /* Hints. Kernels of one stream share their state, so they may not overlap; and a carve-out
     * could change how many blocks a bad SM takes. */
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return true;
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
        if (remapped->config.numAttrs == KEPT_ATTRIBUTE_LIMIT)
            return error_set(error, "its launch attributes repeat");
        remapped->attributes[remapped->config.numAttrs++] = *attribute;
        return true;
    default:
        return error_set(error, "it has launch attribute %d", (int)attribute->id);
    }
}

/* Whether the twin's first look tells extra blocks from the others, and finds one thread to count
 * each. With a single place on the healthy SMs, a spare that came early would take it and wait. */
static bool suits_handoff(const struct remapped *remapped)
{
    const CUlaunchConfig *config = &remapped->config;
    const int rank = remapped->twin->rank;
    return (rank >= 2 || (config->gridDimY == 1 && config->blockDimY == 1)) &&
           (rank >= 3 || (config->gridDimZ == 1 && config->blockDimZ == 1)) &&
           remapped_healthy_places(remapped) > 1;
}

/* The launch of any other fails as the program's own would have. */
static bool is_valid_grid(const uint32_t *grid)
{
    for (int axis = 0; axis < AXES; axis++)
        if (grid[axis] == 0 || grid[axis] > longest_axis[axis])
            return false;
    return true;
}

static enum remap_scheme choose_scheme(const struct remapped *remapped)
{
    const enum fence_mode mode = remapped->options->mode;
    if (remapped->twin->rank == RANK_ORDERED || !is_valid_grid(remapped->launch.grid))
        return SCHEME_TICKETS;
    if (mode == FENCE_SLEEP)
        return SCHEME_SLEEP;
    if (mode == FENCE_WAIT || mode == FENCE_SMART_WAIT)
        return SCHEME_WAIT;
    return suits_handoff(remapped) ? SCHEME_HANDOFF : SCHEME_TICKETS;
}

static void tell_bad_sms(struct remap_launch *launch, const struct smset *bad)
{
    memcpy(launch->bad, bad, sizeof launch->bad);
    unsigned last = 0;
    for (unsigned word = REMAP_SM_WORDS; word-- > 0;) {
        if (!launch->bad[word])
            continue;
        launch->first_bad = 32 * word + (unsigned)__builtin_ctz(launch->bad[word]);
        last = last ? last : 32 * word + 31 - (unsigned)__builtin_clz(launch->bad[word]);
    }
    launch->bad_span = last - launch->first_bad;
}

bool remapped_prepare(struct remapped *remapped, struct twin *twin, const struct kernel_call *call,
                      const struct smset *bad, unsigned sm_count,
                      const struct fence_options *options, struct error *error)
{
    const CUlaunchConfig *given = call->config;
    *remapped =
        (struct remapped){.twin = twin,
                          .call = call,
                          .config = *given,
                          .launch = {.grid = {given->gridDimX, given->gridDimY, given->gridDimZ},
                                     .hold_ns = options->hold_ns},
                          .sm_count = sm_count,
                          .bad_count = smset_count(bad),
                          .options = options};
    struct remap_launch *launch = &remapped->launch;
    if (remapped->bad_count >= sm_count)
        return error_set(error, "every SM is bad");
    remapped->config.attrs = remapped->attributes;
    remapped->config.numAttrs = 0;
    for (unsigned i = 0; given->attrs && i < given->numAttrs; i++)
        if (!keep_attribute(remapped, &given->attrs[i], error))
            return false;

    remapped->blocks_per_sm = twin_fit(twin, &remapped->config);
    tell_bad_sms(launch, bad);
    launch->poll_ns = SHORTEST_POLL_NS + POLL_NS_PER_HOLDER * remapped_bad_places(remapped);
    /* One more than the bad SMs can take, to close the queue. Rounds choose their own number. */
    if (!remapped_add_extras(remapped, remapped_bad_places(remapped) + 1ULL))
        return error_set(error, "its grid has no room for more blocks");
    launch->scheme = choose_scheme(remapped);
    if (launch->scheme == SCHEME_HANDOFF)
        memcpy(launch->unasked, launch->grid, sizeof launch->unasked);
    return true;
}

size_t remapped_state_size(const struct remapped *remapped)
{
    return sizeof(struct handoff_state) + remapped->launch.extras * sizeof(uint64_t);
}

static void set_grid(struct remapped *remapped, const uint32_t *grid)
{
    remapped->config.gridDimX = grid[0];
    remapped->config.gridDimY = grid[1];
    remapped->config.gridDimZ = grid[2];
}

/* The outermost axis puts the extra blocks last, unless whole planes of them would be too many. */
bool remapped_add_extras(struct remapped *remapped, uint64_t extras)
{
    struct remap_launch *launch = &remapped->launch;
    uint32_t grid[AXES];
    memcpy(grid, launch->grid, sizeof grid);
    memset(launch->origin, 0, sizeof launch->origin);
    launch->blocks = (uint64_t)grid[0] * grid[1] * grid[2];
    launch->extras = extras;
    set_grid(remapped, grid);
    if (!is_valid_grid(grid))
        return true;

    const uint64_t negligible =
        2 * extras + launch->blocks / NEGLIGIBLE_SHARE + remapped_healthy_places(remapped);
    int best = -1;
    uint64_t best_length = 0;
    uint64_t least_added = UINT64_MAX;
    const int outermost = grid[2] > 1 ? 2 : grid[1] > 1;
    for (int step = 0; step < AXES && least_added > negligible; step++) {
        const int axis = (outermost + AXES - step) % AXES;
        const uint64_t plane = launch->blocks / grid[axis];
        const uint64_t length = (extras + plane - 1) / plane;
        if (grid[axis] + length <= longest_axis[axis] && length * plane < least_added) {
            best = axis;
            best_length = length;
            least_added = length * plane;
        }
    }
    if (best < 0)
        return false;
    launch->origin[best] = grid[best];
    grid[best] += (uint32_t)best_length;
    set_grid(remapped, grid);
    return true;
}

void remapped_only_extras(struct remapped *remapped, uint32_t extras)
{
    struct remap_launch *launch = &remapped->launch;
    memset(launch->origin, 0, sizeof launch->origin);
    launch->blocks = 0;
    launch->extras = extras;
    set_grid(remapped, (uint32_t[AXES]){extras, 1, 1});
}

CUresult remapped_submit(struct remapped *remapped, CUstream stream)
{
    void *arguments[remapped->twin->parameter_count + 1];
    if (!twin_arguments(remapped->twin, remapped->call, &remapped->launch, arguments))
        return CUDA_ERROR_INVALID_VALUE;
    remapped->config.hStream = stream;
    return cuda.cuLaunchKernelEx(&remapped->config, remapped->twin->function, arguments, NULL);
}
