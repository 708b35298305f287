#include "steer/partition.h"

#include <stdlib.h>

#include "steer/lane.h"

static void destroy(struct partition *partition)
{
    lanes_close(partition, NULL);
    green_destroy(&partition->green);
    green_destroy(&partition->pairs);
    free(partition);
}

bool steering_open(struct steering *steering, CUdevice device, const struct gpu *gpu,
                   struct error *error)
{
    *steering = (struct steering){.survey = {.device = device, .gpu = gpu}};
    if (!green_is_supported(error) ||
        !DRIVER_CALL(error, cuDevicePrimaryCtxRetain, &steering->primary, device))
        return false;
    struct driver_visit visit;
    bool opened = driver_enter(&visit, steering->primary, error);
    if (opened) {
        opened = probe_open(&steering->survey.probe, gpu->sm_count, error);
        driver_leave(&visit);
    }
    if (!opened)
        steering_close(steering);
    return opened;
}

void steering_close(struct steering *steering)
{
    if (!steering->primary)
        return;
    struct driver_visit visit;
    struct error ignored;
    const bool entered = driver_enter(&visit, steering->primary, &ignored);
    while (steering->partitions) {
        struct partition *partition = steering->partitions;
        steering->partitions = partition->next;
        destroy(partition);
    }
    probe_close(&steering->survey.probe);
    if (entered)
        driver_leave(&visit);
    free(steering->layout);
    cuda.cuDevicePrimaryCtxRelease_v2(steering->survey.device);
    *steering = (struct steering){0};
}

/* Builds the green context and probes it. `as_predicted` says whether the layout was right. */
static bool assemble(struct partition *partition, struct survey *survey,
                     const struct layout *layout, bool *as_predicted, struct error *error)
{
    bool chosen[PART_LIMIT];
    struct smset predicted = {0};
    for (unsigned i = 0; i < layout->count; i++) {
        const struct smset forbidden = smset_difference(&layout->sms[i], &partition->allowed);
        chosen[i] = smset_is_empty(&forbidden);
        if (chosen[i])
            predicted = smset_union(&predicted, &layout->sms[i]);
    }
    if (!layout_assemble(layout, survey, chosen, &partition->pairs, &partition->sms, error))
        return false;
    const struct smset missing = smset_difference(&predicted, &partition->sms);
    *as_predicted = smset_is_empty(&missing);
    return true;
}

static bool choose_pairs(struct partition *partition, struct steering *steering,
                         struct error *error)
{
    struct survey *survey = &steering->survey;
    struct layout **layout = &steering->layout;
    bool usable = *layout != NULL;
    if (!usable) {
        if (!(*layout = calloc(1, sizeof **layout)))
            return error_set(error, "out of memory");
        usable = layout_from_cache(*layout, survey);
    }
    if (usable) {
        if (!assemble(partition, survey, *layout, &usable, error))
            return false;
        if (usable || (*layout)->probed)
            return true;
        green_destroy(&partition->pairs); /* the cache was stale */
    }
    if (layout_from_probe(*layout, survey, error))
        return assemble(partition, survey, *layout, &usable, error);
    free(*layout);
    *layout = NULL;
    return false;
}

static bool build(struct partition *partition, struct steering *steering, struct error *error)
{
    struct survey *survey = &steering->survey;
    struct green *green = &partition->green;
    if (!choose_pairs(partition, steering, error))
        return false;
    if (!partition->pairs.handle)
        return true;
    if (!green_rejoin(green, survey->device, &partition->pairs, error) ||
        !probe_reach(&survey->probe, green->stream, green->sm_count, &partition->sms, error))
        return false;
    partition->largest_cluster = probe_largest_cluster(&survey->probe, green->stream);
    return true;
}

struct partition *steering_partition(struct steering *steering, const struct smset *allowed,
                                     struct error *error)
{
    for (struct partition *known = steering->partitions; known; known = known->next)
        if (smset_equal(&known->allowed, allowed))
            return known;

    struct partition *partition = calloc(1, sizeof *partition);
    if (!partition) {
        error_set(error, "out of memory");
        return NULL;
    }
    *partition = (struct partition){.next = steering->partitions,
                                    .device = steering->survey.device,
                                    .primary = steering->primary,
                                    .allowed = *allowed,
                                    .visitor = PTHREAD_MUTEX_INITIALIZER};
    struct driver_visit visit;
    bool built = driver_enter(&visit, steering->primary, error);
    if (built) {
        built = build(partition, steering, error);
        driver_leave(&visit);
    }
    if (built)
        return steering->partitions = partition;
    destroy(partition);
    return NULL;
}

bool partition_enter(struct partition *partition, struct driver_visit *visit, struct error *error)
{
    pthread_mutex_lock(&partition->visitor);
    if (driver_enter(visit, partition->green.context, error))
        return true;
    pthread_mutex_unlock(&partition->visitor);
    return false;
}

void partition_leave(struct partition *partition, struct driver_visit *visit)
{
    driver_leave(visit);
    pthread_mutex_unlock(&partition->visitor);
}

static bool reach(struct steering *steering, CUstream stream, unsigned expected, struct smset *sms,
                  struct error *error)
{
    struct driver_visit visit;
    if (!driver_enter(&visit, steering->primary, error))
        return false;
    const bool probed = probe_reach(&steering->survey.probe, stream, expected, sms, error);
    driver_leave(&visit);
    return probed;
}

bool steering_reprobe(struct steering *steering, struct partition *partition, struct error *error)
{
    /* One pass is enough: a gained SM is idle, so it is the first to take a block. */
    struct smset reached = {0};
    if (partition->green.stream && !reach(steering, partition->green.stream, 0, &reached, error))
        return false;
    partition->sms = smset_union(&partition->sms, &reached);
    return true;
}

bool steering_identify(struct steering *steering, CUgreenCtx green, struct smset *sms,
                       struct error *error)
{
    CUdevResource resource;
    CUstream stream;
    if (!DRIVER_CALL(error, cuGreenCtxGetDevResource, green, &resource, CU_DEV_RESOURCE_TYPE_SM) ||
        !DRIVER_CALL(error, cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0))
        return false;
    const bool probed = reach(steering, stream, resource.sm.smCount, sms, error);
    cuda.cuStreamDestroy_v2(stream);
    return probed;
}
