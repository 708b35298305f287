#include "cli/measurement.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/thread.h"
#include "base/user_text.h"
#include "cli/energy.h"
#include "energy/tally.h"
#include "faultmap/gpu_choice.h"
#include "inventory/inventory.h"
#include "report/ledger_file.h"
#include "report/output.h"

enum {
    THERMOMETER_US = 250000
};

struct measured_gpu {
    struct gpu gpu;
    struct meter meter;
    struct reading start, spent;
    int celsius; /* the most */
    unsigned other_users;
    double operations;
};

static struct measured_gpu gpus[GPU_LIMIT];
static unsigned gpu_count;
static struct output file;

/* Kept once the run is over, so that no thread is inside NVML while the tool exits. */
static pthread_mutex_t thermometer = PTHREAD_MUTEX_INITIALIZER;

static bool add_gpu(const struct gpu *gpu, struct error *error)
{
    struct measured_gpu *added = &gpus[gpu_count++];
    added->gpu = *gpu;
    return (meter_open(&added->meter, gpu->card_uuid, error) &&
            meter_read(&added->meter, &added->start, error)) ||
           error_wrap(error, "%s", gpu->uuid);
}

bool measurement_open(const struct gpu *only, struct error *error)
{
    const char *pattern = option_get(OPTION_MEASUREMENT), *choice = option_get(OPTION_GPU);
    struct gpu_list list;
    if (pattern && !output_open(&file, pattern, error))
        return error_wrap(error, "--measurement");
    if (!only && (!inventory_query(&list, error) ||
                  (choice && !(only = gpu_choice_find(choice, &list, error)))))
        return false;
    for (unsigned i = 0; i < (only ? 1 : list.count); i++)
        if (!add_gpu(only ? only : &list.gpus[i], error))
            return false;
    return option_set(OPTION_MEASUREMENT, "", error) &&
           (setenv(TALLY_VARIABLE, "1", 1) == 0 || error_set(error, "out of memory"));
}

static void take_temperatures(void)
{
    for (struct measured_gpu *each = gpus; each < gpus + gpu_count; each++) {
        int celsius;
        if (meter_celsius(&each->meter, &celsius, &(struct error){0}) && celsius > each->celsius)
            each->celsius = celsius;
    }
}

static void *keep_taking_temperatures(void *unused)
{
    for (;; usleep(THERMOMETER_US)) {
        pthread_mutex_lock(&thermometer);
        take_temperatures();
        pthread_mutex_unlock(&thermometer);
    }
    return unused;
}

bool measurement_start(struct error *error)
{
    for (struct measured_gpu *each = gpus; each < gpus + gpu_count; each++) {
        meter_users(&each->meter, &each->other_users, error); /* a container may not be told */
        if (!meter_read(&each->meter, &each->start, error))
            return false;
    }
    const int failure = thread_start_quiet(keep_taking_temperatures);
    return !failure || error_set(error, "cannot start a thread: %s", strerror(failure));
}

bool measurement_stop(struct error *error)
{
    pthread_mutex_lock(&thermometer);
    for (struct measured_gpu *each = gpus; each < gpus + gpu_count; each++)
        if (!meter_read_since(&each->meter, each->start, &each->spent, error))
            return false;
    take_temperatures();
    return true;
}

struct totals {
    struct reading spent;
    double operations;
    int celsius;
    uint64_t products, uncounted, lowered, errors, recomputed;
};

static struct totals add_up(const struct ledger *ledger)
{
    struct totals totals = {0};
    struct ledger_entry process;
    for (uint64_t cursor = 0; ledger_next(ledger, &cursor, &process);) {
        totals.products += process.energy.products;
        totals.uncounted += process.energy.uncounted;
        totals.lowered += process.energy.lowered;
        totals.errors += process.energy.errors;
        totals.recomputed += process.energy.recomputed;
        for (struct measured_gpu *each = gpus; each < gpus + gpu_count; each++)
            for (unsigned i = 0; i < process.gpu_count; i++)
                if (strcmp(process.gpus[i].gpu.uuid, each->gpu.uuid) == 0)
                    each->operations += process.energy.operations[i];
    }
    for (const struct measured_gpu *each = gpus; each < gpus + gpu_count; each++) {
        totals.spent.seconds = fmax(totals.spent.seconds, each->spent.seconds);
        totals.spent.joules += each->spent.joules;
        totals.operations += each->operations;
        totals.celsius = MAX(totals.celsius, each->celsius);
    }
    return totals;
}

static void put_figures(json_object *object, struct reading spent, int celsius, double operations)
{
    json_put_real(object, "joules", spent.joules);
    json_put_real(object, "seconds", spent.seconds);
    json_put_real(object, "mean_watts", spent.joules / spent.seconds);
    json_object_object_add(object, "max_celsius", json_object_new_int(celsius));
    json_put_real(object, "gemm_operations", operations);
    json_put_real(object, "gflops_per_watt", operations / 1e9 / spent.joules);
}

static json_object *describe(const struct totals *totals)
{
    json_object *document = energy_document(NULL), *list = json_object_new_array();
    put_figures(document, totals->spent, totals->celsius, totals->operations);
    json_object_object_add(document, "too_short",
                           json_object_new_boolean(totals->spent.seconds < METER_LEAST_SECONDS));
    const char *const keys[] = {"products", "uncounted", "undervolted", "repaired", "recomputed"};
    const uint64_t counts[] = {totals->products, totals->uncounted, totals->lowered, totals->errors,
                               totals->recomputed};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_object_add(document, keys[i], json_object_new_uint64(counts[i]));
    for (const struct measured_gpu *each = gpus; each < gpus + gpu_count; each++) {
        json_object *entry = json_object_new_object();
        json_object_object_add(entry, "uuid", user_text_json(each->gpu.uuid));
        put_figures(entry, each->spent, each->celsius, each->operations);
        json_object_object_add(entry, "other_processes", json_object_new_uint64(each->other_users));
        json_object_array_add(list, entry);
    }
    json_object_object_add(document, "gpus", list);
    return document;
}

static void print_gpu(const struct measured_gpu *gpu)
{
    const struct reading spent = gpu->spent;
    char efficiency[64] = "";
    if (gpu->operations > 0 && spent.joules > 0)
        snprintf(efficiency, sizeof efficiency, ", %.4g GFLOPS/W in products",
                 gpu->operations / 1e9 / spent.joules);
    log_message("%s%s: %.1f J in %.2f s, %.1f W, up to %d C%s", gpu->gpu.uuid,
                nvml_is_virtual() ? " (a model)" : "", spent.joules, spent.seconds,
                spent.seconds > 0 ? spent.joules / spent.seconds : 0, gpu->celsius, efficiency);
    if (gpu->other_users > 0)
        log_message("that includes the energy of %u other process%s", gpu->other_users,
                    gpu->other_users == 1 ? "" : "es");
}

static void print(const struct totals *totals, bool undervolts)
{
    for (unsigned i = 0; i < gpu_count; i++)
        print_gpu(&gpus[i]);
    if (totals->spent.seconds < METER_LEAST_SECONDS)
        log_message("the run is too short for the energy counter, which moves about ten times a "
                    "second; measure at least %.0f s",
                    METER_LEAST_SECONDS);
    if (totals->uncounted > 0)
        log_message(
            "GFLOPS/W leaves out %lu products that went into graphs or have special layouts",
            totals->uncounted);
    if (undervolts)
        log_message("%lu of %lu products ran undervolted; %lu errors were repaired, and %lu panels "
                    "computed again",
                    totals->lowered, totals->products, totals->errors, totals->recomputed);
}

bool measurement_show(const struct ledger *ledger, bool undervolts, struct error *error)
{
    const struct totals totals = add_up(ledger);
    json_object *document = describe(&totals);
    struct path name;
    if (option_is_on(OPTION_JSON))
        energy_print_json(json_object_get(document));
    else
        print(&totals, undervolts);
    const bool is_written =
        !file.pattern.text[0] || (output_name(&file, getpid(), ledger_own_rank(), &name, error) &&
                                  output_write(&file, name.text, document, error));
    json_object_put(document);
    output_close(&file);
    return is_written && command_flush(error);
}
