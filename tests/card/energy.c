/* Modelled time, energy and heat, as CUDA's events and NVML show them. */
#include <stdlib.h>
#include <string.h>

#include "card/rig.h"

/* Of the last step. */
static double milliseconds(const char *options, const char *steps)
{
    const char *out = run_expecting(0, ON_CARD "%s -- card_work %s | tail -1", options, steps).out;
    assert_contains(out, "ms ");
    return strtod(out + strlen("ms "), NULL);
}

struct reading {
    double seconds, joules;
};

static struct reading read_counter(void)
{
    nvmlFieldValue_t field = {.fieldId = NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION};
    unsigned long long energy;
    assert_nvml(NVML(nvmlDeviceGetFieldValues)(gpu, 1, &field));
    assert_nvml(field.nvmlReturn);
    assert_nvml(NVML(nvmlDeviceGetTotalEnergyConsumption)(gpu, &energy));
    assert_int_equal(field.value.ullVal, energy);
    return (struct reading){(double)field.timestamp / 1e6, (double)energy / 1e3};
}

/* Over 250 modelled seconds, which also settle the temperature. */
static double load_watts(void)
{
    const struct reading before = read_counter();
    run_expecting(0, WORK "fp32:8:1000");
    const struct reading after = read_counter();
    return (after.joules - before.joules) / (after.seconds - before.seconds);
}

static int celsius(void)
{
    nvmlTemperature_t sensor = {.version = nvmlTemperature_v1};
    assert_nvml(NVML(nvmlDeviceGetTemperatureV)(gpu, &sensor));
    return sensor.temperature;
}

static void products_take_the_papers_time(void **state)
{
    (void)state;
    use_card("gtx980");
    const double b = milliseconds("", "fp32:1"), work = milliseconds("", "fp32:500") - b;
    assert_near(b, 250, 1e-3);
    assert_near(b + work * 20 * 20 * 20, 12100, 1);
    assert_near(milliseconds("", "fp32:500:1:3"), b + 3 * work, 1e-3);
    assert_near(milliseconds("", "fp64:500"), b + 2 * work, 1e-3);
    assert_near(milliseconds("", "int8:500"), b + work / 4, 1e-3);
    undervolt(165);
    assert_near(milliseconds("", "fp32:500"), b + work, 1e-3);
    assert_nvml(NVML(nvmlDeviceSetGpuLockedClocks)(gpu, 0, 912));
    assert_near(milliseconds("", "fp32:500"), (b + work) * 1216 / 912, 1e-3);
}

static void checksums_take_the_papers_time(void **state)
{
    (void)state;
    use_card("gtx980");
    const char *verified = "--verify all --verify-budget 0";
    const double small = milliseconds(verified, "fp32:256") - milliseconds("", "fp32:256");
    const double large = milliseconds(verified, "fp32:1024") - milliseconds("", "fp32:1024");
    assert_near((large - small) / (1024 * 1024 - 256 * 256) * 1e8, 139, 20);
}

static void only_work_takes_time(void **state)
{
    (void)state;
    use_card("gtx980");
    const double launch = milliseconds("", "kernel:0");
    assert_near(launch, 0.01, 0.001);
    assert_near((milliseconds("", "kernel:3000") - launch) /
                    (milliseconds("", "kernel:1000") - launch),
                3, 0.01);
    assert_near(milliseconds("", "copy:12000000"), 1, 0.01);
    const double before = read_counter().seconds;
    assert_near(milliseconds("", "sleep:50"), 0, 0);
    assert_near(read_counter().seconds, before, 0);
}

static void the_counter_steps_every_100_ms(void **state)
{
    (void)state;
    use_card("gtx980");
    for (int changes = 0; changes < 25; changes++) {
        assert_near(read_counter().seconds, changes * 0.01, 1e-9);
        assert_near(read_counter().joules, floor(changes / 10.0) * 3.71, 1e-9);
        assert_nvml(set_offset(0));
    }
}

static void undervolting_saves_energy_and_heat(void **state)
{
    (void)state;
    use_card("gtx980");
    assert_int_equal(celsius(), 20);
    run_expecting(0, WORK "fp32:8:120");
    assert_near(celsius(), 20 + 58.5 * (1 - exp(-1)), 0.6);
    const double nominal = load_watts();
    const int nominal_celsius = celsius();
    unsigned milliwatts;
    assert_nvml(NVML(nvmlDeviceGetPowerUsage)(gpu, &milliwatts));
    assert_near(nominal * 12.1, 1600, 10);
    assert_near(milliwatts / 1e3, nominal, 0.1);
    undervolt(165);
    assert_near(load_watts() / nominal, 0.86, 0.001);
    undervolt(225);
    load_watts();
    assert_near(nominal_celsius - celsius(), 11, 1);
    const int in_a_room = celsius();
    use_card("gtx980,ambient=45");
    assert_int_equal(celsius(), in_a_room + 25);
}

static void a_power_limit_slows_the_card_unless_it_is_locked(void **state)
{
    (void)state;
    use_card("gtx980");
    assert_nvml(NVML(nvmlDeviceSetPowerManagementLimit)(gpu, 110000));
    assert_true(load_watts() <= 110);
    assert_true(milliseconds("", "fp32:1") > 260);
    assert_int_equal(card_now().product_faults, 0);
    undervolt(0);
    assert_near(load_watts(), 110, 0.1);
    assert_near(milliseconds("", "fp32:1"), 250, 1e-3);
    assert_true(card_now().product_faults > 0);
}

static void without_the_option_nothing_is_modelled(void **state)
{
    (void)state;
    const char *command = "cushion run --virtual -- card_work kernel:1 fp32:8:100 sleep:20";
    run_expecting(0, "%s && test ! -e state/virtual", command);
    use_card(""); /* as good as unset */
    undervolt(450);
    const struct outcome outcome = run_expecting(0, "%s", command);
    assert_null(strstr(outcome.out, "wrong"));
    assert_null(strstr(outcome.out, "ms 0.000000"));
    assert_near(read_counter().seconds, 0.02, 0);
}

static void the_option_is_checked_first(void **state)
{
    (void)state;
    assert_contains(run("cushion run --virtual-card gtx980 -- true").err, "needs --virtual");
    static const char *const commands[] = {"run", "trace", "campaign", "check", "map"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_contains(run("cushion %s --virtual --virtual-card x", commands[i]).err,
                        "gtx980 or random:SEED");
    assert_contains(
        run_expecting(3, "cushion run --virtual -- env CUSHION_VIRTUAL_CARD=x card_work context")
            .err,
        "gtx980 or random:SEED");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CARD_TEST(products_take_the_papers_time),
        CARD_TEST(checksums_take_the_papers_time),
        CARD_TEST(only_work_takes_time),
        CARD_TEST(the_counter_steps_every_100_ms),
        CARD_TEST(undervolting_saves_energy_and_heat),
        CARD_TEST(a_power_limit_slows_the_card_unless_it_is_locked),
        CARD_TEST(without_the_option_nothing_is_modelled),
        CARD_TEST(the_option_is_checked_first),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
