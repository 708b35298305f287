#include "steer/layout.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/paths.h"

enum {
    CACHE_VERSION = 1
};

static bool split(struct layout *layout, const struct survey *survey, struct error *error)
{
    CUdevResource whole;
    layout->count = PART_LIMIT;
    return (DRIVER_CALL(error, cuDeviceGetDevResource, survey->device, &whole,
                        CU_DEV_RESOURCE_TYPE_SM) &&
            green_split(&whole, layout->parts, &layout->count, error)) ||
           error_wrap(error, "this GPU cannot be split into green contexts");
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

static bool cache_path(struct path *path, const struct survey *survey)
{
    int driver = 0;
    char name[128];
    struct error ignored;
    cuda.cuDriverGetVersion(&driver);
    snprintf(name, sizeof name, "layout-%s-%d.json", survey->gpu->uuid, driver);
    return path_of_cache(path, name, &ignored);
}

static void save(const struct layout *layout, const struct survey *survey)
{
    struct path path;
    struct error ignored;
    if (!cache_path(&path, survey))
        return;
    json_object *document = json_new_document(CACHE_VERSION);
    json_object *parts = json_object_new_array();
    for (unsigned i = 0; i < layout->count; i++)
        json_object_array_add(parts, json_from_smset(&layout->sms[i]));
    json_object_object_add(document, "parts", parts);
    json_save(path.text, document, FILE_DISPOSABLE, &ignored);
    json_object_put(document);
}

bool layout_from_cache(struct layout *layout, const struct survey *survey)
{
    struct path path;
    struct error ignored;
    if (!cache_path(&path, survey))
        return false;
    json_object *document = json_load(path.text, CACHE_VERSION, &ignored);
    const json_object *parts = json_member(document, "parts", json_type_array);
    bool fits = parts && split(layout, survey, &ignored) &&
                layout->count == json_object_array_length(parts);
    for (unsigned i = 0; fits && i < layout->count; i++)
        fits = json_to_smset(json_object_array_get_idx(parts, i), &layout->sms[i]) &&
               has_every_sm(layout, i);
    json_object_put(document);
    layout->probed = false;
    return fits;
}

bool layout_from_probe(struct layout *layout, struct survey *survey, struct error *error)
{
    if (!split(layout, survey, error) || !identify_parts(layout, survey, error))
        return false;
    layout->probed = true;
    save(layout, survey);
    return true;
}
