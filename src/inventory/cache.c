/* The cache of GPU lists: one file for each host and each setting that changes what the driver
 * shows. The boot is inside the file, so that reboots leave no files behind. */
#include "inventory/cache.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/macros.h"
#include "base/options.h"
#include "base/paths.h"
#include "faultmap/gpu_choice.h"
#include "inventory/inventory.h"

enum {
    CACHE_VERSION = 1,
    BOOT_ID_SIZE = 64
};

struct place {
    struct path path;
    char boot[BOOT_ID_SIZE];
};

/* Slurm and containers hide GPUs by denying their devices, and give every job the same variables.
 */
static void describe_devices(FILE *key)
{
    glob_t devices = {0};
    glob("/dev/nvidia*", 0, NULL, &devices);
    glob("/dev/nvidia-caps/*", GLOB_APPEND, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++)
        if (access(devices.gl_pathv[i], R_OK) == 0)
            fprintf(key, "%s\n", devices.gl_pathv[i]);
    globfree(&devices);
}

static void describe_settings(FILE *key)
{
    const char *const variables[] = {
        "CUDA_VISIBLE_DEVICES",
        "CUDA_DEVICE_ORDER",
        "CUDA_MPS_PIPE_DIRECTORY",
        "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
        "NVIDIA_VISIBLE_DEVICES",
        option_table[OPTION_VIRTUAL].variable,
        option_table[OPTION_VIRTUAL_GPUS].variable,
        option_table[OPTION_VIRTUAL_SCHEDULER].variable,
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            fprintf(key, "%s=%s\n", variables[i], value);
    }
    struct utsname system;
    if (uname(&system) == 0)
        fprintf(key, "%s\n", system.nodename);
    describe_devices(key);
}

static bool read_boot(char boot[BOOT_ID_SIZE])
{
    struct error ignored;
    size_t size;
    char *text = file_read("/proc/sys/kernel/random/boot_id", BOOT_ID_SIZE, &size, &ignored);
    if (!text)
        return false;
    snprintf(boot, BOOT_ID_SIZE, "%.*s", (int)strcspn(text, "\n"), text);
    free(text);
    return true;
}

static bool find_place(struct place *place)
{
    char *settings;
    size_t size;
    FILE *key = open_memstream(&settings, &size);
    if (!key)
        return false;
    describe_settings(key);
    fclose(key);
    char name[64];
    snprintf(name, sizeof name, "gpus-%016" PRIx64 ".json", hash_bytes(settings, size));
    free(settings);
    struct error ignored;
    return read_boot(place->boot) && path_of_cache(&place->path, name, &ignored);
}

static json_object *describe_gpu(const struct gpu *gpu)
{
    json_object *item = json_object_new_object();
    json_object_object_add(item, "uuid", json_object_new_string(gpu->uuid));
    json_object_object_add(item, "card_uuid", json_object_new_string(gpu->card_uuid));
    json_object_object_add(item, "name", json_object_new_string(gpu->name));
    json_object_object_add(item, "sm_count", json_object_new_uint64(gpu->sm_count));
    return item;
}

void inventory_remember(const struct gpu_list *list)
{
    struct place place;
    if (!find_place(&place))
        return;
    if (!list) {
        unlink(place.path.text);
        return;
    }
    json_object *gpus = json_object_new_array();
    for (unsigned i = 0; i < list->count; i++)
        json_object_array_add(gpus, describe_gpu(&list->gpus[i]));
    json_object *document = json_new_document(CACHE_VERSION);
    json_object_object_add(document, "boot", json_object_new_string(place.boot));
    json_object_object_add(document, "gpus", gpus);
    struct error ignored;
    json_save(place.path.text, document, FILE_DISPOSABLE, &ignored);
    json_object_put(document);
}

static const char *text_of(const json_object *object, const char *key)
{
    json_object *text = json_member(object, key, json_type_string);
    return text ? json_object_get_string(text) : "";
}

static bool read_gpu(const json_object *item, struct gpu *gpu)
{
    snprintf(gpu->name, sizeof gpu->name, "%s", text_of(item, "name"));
    gpu->sm_count = (unsigned)json_object_get_int(json_member(item, "sm_count", json_type_int));
    return gpu_choice_is_uuid(text_of(item, "uuid"), gpu->uuid) &&
           gpu_choice_is_uuid(text_of(item, "card_uuid"), gpu->card_uuid) && gpu->sm_count > 0 &&
           gpu->sm_count <= SM_LIMIT;
}

bool inventory_recall(struct gpu_list *list)
{
    struct place place;
    struct error ignored;
    json_object *document =
        find_place(&place) ? json_load(place.path.text, CACHE_VERSION, &ignored) : NULL;
    const json_object *gpus = json_member(document, "gpus", json_type_array);
    const size_t count = gpus ? json_object_array_length(gpus) : 0;
    bool valid =
        count > 0 && count <= GPU_LIMIT && strcmp(text_of(document, "boot"), place.boot) == 0;
    for (list->count = 0; valid && list->count < count; list->count++)
        valid = read_gpu(json_object_array_get_idx(gpus, list->count), &list->gpus[list->count]);
    json_object_put(document);
    return valid;
}
