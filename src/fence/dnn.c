#include "fence/dnn.h"

#include <stdlib.h>

#include "fence/work.h"

enum {
    KNOB_LIMIT = 64
};

/* The descriptors behind one configuration. cuDNN does not say whether a plan copies them, so they
 * live as long as it does. */
struct dnn_config {
    int major;
    size_t count;
    cudnn_descriptor descriptors[2 * KNOB_LIMIT + 2];
};

struct knobs {
    int64_t count;
    int types[KNOB_LIMIT];
    int64_t values[KNOB_LIMIT];
};

static pthread_mutex_t configs_lock = PTHREAD_MUTEX_INITIALIZER;
static struct pointer_map configs; /* by plan */

/* The program has asked a configuration for its workspace, and was not told of the fitted one's. */
static atomic_bool has_unfitted_sizes;

/* NULL on failure, which the next call with it reports. */
static cudnn_descriptor create(struct dnn_config *config, int type)
{
    cudnn_descriptor descriptor = NULL;
    if (LIBRARY_CALL(config->major, cudnnBackendCreateDescriptor, type, &descriptor) !=
        CUDNN_SUCCESS)
        return NULL;
    return config->descriptors[config->count++] = descriptor;
}

void dnn_release(struct dnn_config *config)
{
    while (config && config->count > 0)
        LIBRARY_CALL(config->major, cudnnBackendDestroyDescriptor,
                     config->descriptors[--config->count]);
    free(config);
}

static bool get(int major, cudnn_descriptor from, int attribute, int type, void *value)
{
    int64_t count;
    return LIBRARY_CALL(major, cudnnBackendGetAttribute, from, attribute, type, 1, &count, value) ==
           CUDNN_SUCCESS;
}

static bool set(int major, cudnn_descriptor to, int attribute, int type, int64_t count,
                const void *values)
{
    return LIBRARY_CALL(major, cudnnBackendSetAttribute, to, attribute, type, count, values) ==
           CUDNN_SUCCESS;
}

static bool finalize(int major, cudnn_descriptor descriptor)
{
    return LIBRARY_CALL(major, cudnnBackendFinalize, descriptor) == CUDNN_SUCCESS;
}

static bool read_knobs(struct dnn_config *config, cudnn_descriptor original, struct knobs *knobs)
{
    const int major = config->major;
    cudnn_descriptor choices[KNOB_LIMIT];
    for (size_t i = 0; i < KNOB_LIMIT; i++)
        if (!(choices[i] = create(config, CUDNN_DESCRIPTOR_KNOB_CHOICE)))
            return false;
    bool read =
        LIBRARY_CALL(major, cudnnBackendGetAttribute, original, CUDNN_CONFIG_KNOB_CHOICES,
                     CUDNN_AS_DESCRIPTOR, KNOB_LIMIT, &knobs->count, choices) == CUDNN_SUCCESS &&
        knobs->count <= KNOB_LIMIT;
    for (int64_t i = 0; read && i < knobs->count; i++)
        read = get(major, choices[i], CUDNN_CHOICE_KNOB, CUDNN_AS_KNOB, &knobs->types[i]) &&
               get(major, choices[i], CUDNN_CHOICE_VALUE, CUDNN_AS_INT64, &knobs->values[i]);
    return read;
}

/* False if the cluster is small enough already. */
static bool shrink_cluster(struct knobs *knobs)
{
    int64_t absent[] = {1, 1};
    int64_t *m = &absent[0];
    int64_t *n = &absent[1];
    for (int64_t i = 0; i < knobs->count; i++) {
        if (knobs->types[i] == CUDNN_KNOB_CLUSTER_M)
            m = &knobs->values[i];
        if (knobs->types[i] == CUDNN_KNOB_CLUSTER_N)
            n = &knobs->values[i];
    }
    if (*m * *n <= 2)
        return false;
    *m = *m > 1 ? 2 : 1;
    *n = 2 / *m;
    return true;
}

static cudnn_descriptor build(struct dnn_config *config, cudnn_descriptor original,
                              const struct knobs *knobs)
{
    const int major = config->major;
    cudnn_descriptor choices[KNOB_LIMIT];
    cudnn_descriptor engine = create(config, CUDNN_DESCRIPTOR_ENGINE);
    cudnn_descriptor fitted = create(config, CUDNN_DESCRIPTOR_ENGINE_CONFIG);
    bool built = get(major, original, CUDNN_CONFIG_ENGINE, CUDNN_AS_DESCRIPTOR, &engine);
    for (int64_t i = 0; built && i < knobs->count; i++) {
        choices[i] = create(config, CUDNN_DESCRIPTOR_KNOB_CHOICE);
        built = set(major, choices[i], CUDNN_CHOICE_KNOB, CUDNN_AS_KNOB, 1, &knobs->types[i]) &&
                set(major, choices[i], CUDNN_CHOICE_VALUE, CUDNN_AS_INT64, 1, &knobs->values[i]) &&
                finalize(major, choices[i]);
    }
    built =
        built && set(major, fitted, CUDNN_CONFIG_ENGINE, CUDNN_AS_DESCRIPTOR, 1, &engine) &&
        set(major, fitted, CUDNN_CONFIG_KNOB_CHOICES, CUDNN_AS_DESCRIPTOR, knobs->count, choices) &&
        finalize(major, fitted);
    return built ? fitted : NULL;
}

/* NULL when the original will do. `*made` is to be released in either case. */
static cudnn_descriptor fit(int major, cudnn_descriptor original, struct dnn_config **made,
                            int64_t *workspace)
{
    struct knobs knobs;
    *made = work_sm_count(NULL) > 0 ? calloc(1, sizeof **made) : NULL;
    if (!*made)
        return NULL;
    (*made)->major = major;
    cudnn_descriptor fitted = read_knobs(*made, original, &knobs) && shrink_cluster(&knobs)
                                  ? build(*made, original, &knobs)
                                  : NULL;
    return fitted && get(major, fitted, CUDNN_CONFIG_WORKSPACE_SIZE, CUDNN_AS_INT64, workspace)
               ? fitted
               : NULL;
}

void dnn_fit_workspace(int major, cudnn_descriptor config, int64_t *size)
{
    struct dnn_config *made;
    int64_t needed = 0;
    if (fit(major, config, &made, &needed) && needed > *size)
        *size = needed;
    if (!made)
        has_unfitted_sizes = true;
    dnn_release(made);
}

cudnn_descriptor dnn_fit_config(int major, cudnn_descriptor plan, cudnn_descriptor config)
{
    dnn_release(dnn_detach(plan));
    struct dnn_config *made;
    int64_t before = 0;
    int64_t after = 0;
    cudnn_descriptor fitted = fit(major, config, &made, &after);
    if (fitted && has_unfitted_sizes &&
        !(get(major, config, CUDNN_CONFIG_WORKSPACE_SIZE, CUDNN_AS_INT64, &before) &&
          after <= before))
        fitted = NULL;
    pthread_mutex_lock(&configs_lock);
    const bool kept = fitted && pointer_map_add(&configs, plan, made);
    pthread_mutex_unlock(&configs_lock);
    if (kept)
        return fitted;
    dnn_release(made);
    return config;
}

struct dnn_config *dnn_detach(cudnn_descriptor descriptor)
{
    pthread_mutex_lock(&configs_lock);
    struct dnn_config *config = pointer_map_take(&configs, descriptor);
    pthread_mutex_unlock(&configs_lock);
    return config;
}
