/* `cushion energy measure` against NVML's raw counter. Nothing here changes a card. */
#include <dlfcn.h>
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "card/near.h"
#include "support/gpu.h"

static double number_at(const char *pointer)
{
    return strtod(json_at("run.json", pointer), NULL);
}

/* By another call than the tool's. The virtual NVML is opened by its path in the build. It is not
 * shut down, since a real counter starts again when the driver lets go of the card. */
static double raw_joules(void)
{
    char uuid[64];
    snprintf(uuid, sizeof uuid, "%s", json_at("card.json", "/gpus/0/uuid") + 1);
    uuid[strcspn(uuid, "\"")] = '\0';
    char path[4096];
    snprintf(path, sizeof path, "%s%slibnvidia-ml.so.1", on_real_gpu ? "" : getenv("BUILD"),
             on_real_gpu ? "" : "/lib/cushion/virtual/");
    void *library = dlopen(path, RTLD_NOW);
    assert_non_null(library);
#define CALL(name, ...)                                                                            \
    assert_int_equal(((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__), NVML_SUCCESS)
    nvmlDevice_t device;
    unsigned long long millijoules;
    CALL(nvmlInit_v2);
    CALL(nvmlDeviceGetHandleByUUID, uuid, &device);
    CALL(nvmlDeviceGetTotalEnergyConsumption, device, &millijoules);
    return (double)millijoules / 1e3;
}

static void agrees_with_the_raw_counter(void **state)
{
    (void)state;
    const int n = on_real_gpu ? 8192 : 256;
    if (!on_real_gpu)
        setenv("CUSHION_VIRTUAL", "32", 1);
    run_expecting(0, "cushion map %s --json > card.json", gpu_options);
    /* The counter is first read once the program runs: an idle card draws power as the tool starts.
     */
    raw_joules();
    run_expecting(0,
                  "(cushion energy measure %s --measurement run.json -- sh -c 'touch ready; for i "
                  "in $(seq 6000); "
                  "do [ -e go ] && exec energy_load %d 40 %d; sleep 0.01; done' > out 2> err; echo "
                  "$? > status) & "
                  "until [ -e ready ] || [ -s status ]; do sleep 0.01; done",
                  gpu_options, n, on_real_gpu ? 10 : 0);
    const double before = raw_joules();
    run_expecting(
        0, "touch go; until [ -s status ]; do sleep 0.01; done; cat err >&2; exit $(cat status)");
    const double raw = raw_joules() - before;
    const double products = strtod(run("cat out").out, NULL);
    assert_contains(run("cat err").out, "GFLOPS/W");
    printf("measure: %.1f J in %.1f s; the raw counter: %.1f J\n", number_at("/joules"),
           number_at("/seconds"), raw);
    assert_near(number_at("/joules") / raw, 1, 0.03);
    assert_in_range(number_at("/seconds"), 10, 40);
    assert_in_range(number_at("/max_celsius"), 10, 100);
    assert_near(number_at("/gflops_per_watt") * number_at("/joules") /
                    (2e-9 * n * n * n * products),
                1, 1e-9);
    assert_string_equal(json_at("run.json", "/too_short"), "false");
    unsetenv("CUSHION_VIRTUAL");
}

static void says_when_a_run_is_too_short(void **state)
{
    (void)state;
    const struct outcome outcome =
        run_expecting(7, "cushion energy measure %s -- sh -c 'echo own; exit 7'", gpu_options);
    assert_string_equal(outcome.out, "own\n");
    assert_contains(outcome.err, "too short for the energy counter");
    run_expecting(0, "cushion energy measure %s --json true > run.json", gpu_options);
    assert_string_equal(json_at("run.json", "/too_short"), "true");
}

static void measures_each_gpu(void **state)
{
    (void)state;
    needs_virtual_gpu();
    run_expecting(0,
                  "cushion energy measure --virtual --virtual-gpus 2 --measurement run.json -- env "
                  "CUDA_VISIBLE_DEVICES=1 energy_load 100 10");
    assert_near(number_at("/gpus/0/joules") + number_at("/gpus/0/gemm_operations"), 0, 0);
    assert_near(number_at("/gpus/1/gemm_operations"), 2e7, 0);
    assert_near(number_at("/gpus/1/mean_watts"), 133, 6);
    assert_string_equal(json_at("run.json", "/modelled"), "true");
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(agrees_with_the_raw_counter),
        SCRATCH_TEST(says_when_a_run_is_too_short),
        SCRATCH_TEST(measures_each_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
