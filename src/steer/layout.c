#include "steer/layout.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/paths.h"

enum { CACHE_VERSION = 1, LARGEST_CLUSTER = 16 };

static const struct {
    const char *name;
    unsigned flags;
    unsigned part_size;
} recipes[GRAIN_COUNT] = {
    [GRAIN_FINEST] = {"finest", CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, 1},
    [GRAIN_PORTABLE_CLUSTERS] = {"portable", 0, 8},
    [GRAIN_LARGEST_CLUSTERS] = {"largest", CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE,
                                LARGEST_CLUSTER},
};

/* Splits the GPU into at most `groups` groups and a remainder. */
static bool split(struct layout *layout, const struct survey *survey, enum grain grain,
                  unsigned groups, struct error *error)
{
    CUdevResource whole;
    CUdevResource remainder = {0};
    if (!DRIVER_CALL(error, cuDeviceGetDevResource, survey->device, &whole,
                     CU_DEV_RESOURCE_TYPE_SM))
        return false;
    if (whole.sm.smCount < recipes[grain].part_size)
        groups = 0;
    else if (!DRIVER_CALL(error, cuDevSmResourceSplitByCount, layout->parts, &groups, &whole,
                          &remainder, recipes[grain].flags, recipes[grain].part_size))
        return false;
    layout->count = layout->groups = groups;
    if (remainder.type == CU_DEV_RESOURCE_TYPE_SM && remainder.sm.smCount > 0)
        layout->parts[layout->count++] = remainder;
    return true;
}

/* Asked for every group that fits, the driver gives up the largest clusters. Ask for fewer. */
static bool split_keeping_largest_clusters(struct layout *layout, struct survey *survey,
                                           struct error *error)
{
    for (unsigned groups = PART_LIMIT - 1; groups > 0; groups = layout->groups - 1) {
        struct green green;
        if (!split(layout, survey, GRAIN_LARGEST_CLUSTERS, groups, error))
            return false;
        if (layout->groups == 0)
            break;
        if (!green_create(&green, survey->device, layout->parts, layout->groups, error))
            return false;
        const unsigned largest = probe_largest_cluster(&survey->probe, green.stream);
        green_destroy(&green);
        if (largest >= LARGEST_CLUSTER)
            break;
    }
    return true;
}

bool layout_assemble(const struct layout *layout, struct survey *survey, const bool *chosen,
                     struct green *green, struct smset *reached, struct error *error)
{
    *green = (struct green){0};
    *reached = (struct smset){0};
    CUdevResource *parts = calloc(PART_LIMIT, sizeof *parts);
    if (!parts)
        return error_set(error, "out of memory");
    unsigned count = 0;
    for (unsigned i = 0; i < layout->count; i++)
        if (chosen[i])
            parts[count++] = layout->parts[i];
    const bool built =
        count == 0 || (green_create(green, survey->device, parts, count, error) &&
                       probe_reach(&survey->probe, green->stream, green->sm_count, reached, error));
    free(parts);
    return built;
}

/* Parts are numbered from 1. This probes those whose number has `bit` set, or else clear. */
static bool probe_parts(const struct layout *layout, struct survey *survey, unsigned bit, bool set,
                        struct smset *reached, struct error *error)
{
    bool chosen[PART_LIMIT];
    for (unsigned i = 0; i < layout->count; i++)
        chosen[i] = ((i + 1) & bit) ? set : !set;
    struct green green;
    const bool probed = layout_assemble(layout, survey, chosen, &green, reached, error);
    green_destroy(&green);
    return probed;
}

static bool has_every_sm(const struct layout *layout, unsigned part)
{
    return smset_count(&layout->sms[part]) == layout->parts[part].sm.smCount;
}

/* One probe for each bit of a part's number: 8 green contexts name the SMs of 66 pairs. */
static bool identify_parts(struct layout *layout, struct survey *survey, struct error *error)
{
    /* Dynamic parallelism adds the same SMs to every green context. */
    struct smset everywhere;
    if (!probe_parts(layout, survey, 1, false, &everywhere, error))
        return false;
    for (unsigned i = 0; i < layout->count; i++)
        layout->sms[i] = smset_first(SM_LIMIT);
    for (unsigned bit = 1; bit <= layout->count; bit *= 2) {
        struct smset reached;
        if (!probe_parts(layout, survey, bit, true, &reached, error))
            return false;
        everywhere = smset_intersection(&everywhere, &reached);
        for (unsigned i = 0; i < layout->count; i++)
            layout->sms[i] = ((i + 1) & bit) ? smset_intersection(&layout->sms[i], &reached)
                                             : smset_difference(&layout->sms[i], &reached);
    }
    for (unsigned i = 0; i < layout->count; i++) {
        layout->sms[i] = smset_difference(&layout->sms[i], &everywhere);
        if (!has_every_sm(layout, i))
            layout->sms[i] = smset_union(&layout->sms[i], &everywhere);
        if (!has_every_sm(layout, i))
            return error_set(error, "the SMs report ids that do not fit the driver's partitions");
    }
    return true;
}

static bool cache_path(struct path *path, const struct survey *survey, enum grain grain)
{
    int driver = 0;
    char name[128];
    struct error ignored;
    cuda.cuDriverGetVersion(&driver);
    snprintf(name, sizeof name, "layout-%s-%d-%s.json", survey->gpu->uuid, driver,
             recipes[grain].name);
    return path_of_cache(path, name, &ignored);
}

static void save(const struct layout *layout, const struct survey *survey, enum grain grain)
{
    struct path path;
    struct error ignored;
    if (!cache_path(&path, survey, grain))
        return;
    json_object *document = json_new_document(CACHE_VERSION);
    json_object *parts = json_object_new_array();
    for (unsigned i = 0; i < layout->count; i++)
        json_object_array_add(parts, json_from_smset(&layout->sms[i]));
    json_object_object_add(document, "groups", json_object_new_int((int)layout->groups));
    json_object_object_add(document, "parts", parts);
    json_save(path.text, document, FILE_DISPOSABLE, &ignored);
    json_object_put(document);
}

bool layout_from_cache(struct layout *layout, const struct survey *survey, enum grain grain)
{
    struct path path;
    struct error ignored;
    if (!cache_path(&path, survey, grain))
        return false;
    json_object *document = json_load(path.text, CACHE_VERSION, &ignored);
    const json_object *parts = json_member(document, "parts", json_type_array);
    const int groups = json_object_get_int(json_member(document, "groups", json_type_int));
    bool fits = parts && groups > 0 && groups < PART_LIMIT &&
                split(layout, survey, grain, (unsigned)groups, &ignored) &&
                layout->count == json_object_array_length(parts);
    for (unsigned i = 0; fits && i < layout->count; i++)
        fits = json_to_smset(json_object_array_get_idx(parts, i), &layout->sms[i]) &&
               has_every_sm(layout, i);
    json_object_put(document);
    layout->probed = false;
    return fits;
}

bool layout_from_probe(struct layout *layout, struct survey *survey, enum grain grain,
                       struct error *error)
{
    const bool is_split = grain == GRAIN_LARGEST_CLUSTERS
                              ? split_keeping_largest_clusters(layout, survey, error)
                              : split(layout, survey, grain, PART_LIMIT - 1, error);
    if (!is_split || !identify_parts(layout, survey, error))
        return false;
    layout->probed = true;
    save(layout, survey, grain);
    return true;
}
