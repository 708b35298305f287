/* What goes wrong when the modelled voltage is too low. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "card/rig.h"

/* The elements that card_work found wrong. */
struct damage {
    unsigned count;
    unsigned with_several_bits, at_even_index;
    uint64_t bits, highest_index, sum_of_indices;
};

static struct damage damage_in(const char *output)
{
    struct damage damage = {0};
    for (char *line = strstr(output, "wrong "); line; line = strstr(line, "wrong ")) {
        const uint64_t index = strtoull(line + strlen("wrong "), &line, 10);
        const uint64_t bits = strtoull(line, &line, 16);
        damage.count++;
        damage.with_several_bits += __builtin_popcountll(bits) > 1;
        damage.at_even_index += index % 2 == 0;
        damage.bits |= bits;
        damage.sum_of_indices += index;
        damage.highest_index = index > damage.highest_index ? index : damage.highest_index;
    }
    return damage;
}

static struct damage damage_of(const char *steps)
{
    return damage_in(run_expecting(0, WORK "%s", steps).out);
}

static void products_fail_silently_between_vmin_and_vsafemin(void **state)
{
    (void)state;
    use_card("gtx980");
    const double products_per_paper = 12.1 / 0.25;
    undervolt(165);
    assert_int_equal(damage_of("fp32:16:10000").count, 0);
    undervolt(180);
    const unsigned few = damage_of("fp32:16:10000").count;
    assert_near(few * products_per_paper / 10000, 0.12, 0.07);
    undervolt(225);
    const unsigned many = damage_of("fp32:16:10000").count;
    assert_near(many * products_per_paper / 10000, 1.2, 0.2);
    assert_int_equal(card_now().product_faults, few + many);
    assert_int_equal(card_now().fatal_faults, 0);
}

static void a_fault_flips_any_one_bit_of_any_sum(void **state)
{
    (void)state;
    use_card("gtx980,rate=2000");
    undervolt(225);
    static const struct {
        const char *steps;
        uint64_t bits;
    } kinds[] = {{"fp32:300:10:3", UINT32_MAX},
                 {"fp64:300:10:3", UINT64_MAX},
                 {"int8:300:10:3", UINT32_MAX}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const uint64_t before = card_now().product_faults, elements = UINT64_C(3) * 300 * 300;
        const struct damage damage = damage_of(kinds[i].steps);
        assert_near(damage.count, 500, 70);              /* not once for each of the 27 tiles */
        assert_in_range(damage.with_several_bits, 0, 1); /* two faults may meet */
        assert_int_equal(damage.count + damage.with_several_bits,
                         card_now().product_faults - before);
        assert_int_equal(damage.bits, kinds[i].bits);
        assert_near((double)damage.sum_of_indices / damage.count / (double)elements, 0.5, 0.05);
        assert_near((double)damage.highest_index / (double)elements, 1, 0.02);
    }
}

static void an_overclock_age_and_heat_bring_faults_too(void **state)
{
    (void)state;
    use_card("gtx980");
    assert_nvml(set_offset(210));
    assert_true(damage_of("fp32:16:2000").count > 0);
    undervolt(165);
    assert_int_equal(damage_of("fp32:16:2000").count, 0);
    use_card("gtx980,aged=20");
    assert_true(damage_of("fp32:16:2000").count > 0);
    use_card("gtx980,ambient=60");
    assert_true(damage_of("fp32:16:2000").count > 0);
}

static void the_seeded_stream_goes_on_across_processes(void **state)
{
    (void)state;
    use_card("gtx980,rate=20,seed=1");
    undervolt(225);
    run_expecting(0, WORK "fp32:16:100 >whole");
    power_cycle();
    undervolt(225);
    run_expecting(0, WORK "fp32:16:50 >first && " WORK "fp32:16:50 >second");
    run_expecting(0, "cat first second | cmp - whole && ! cmp -s first second");
    use_card("gtx980,rate=20,seed=2");
    power_cycle();
    undervolt(225);
    run_expecting(1, WORK "fp32:16:100 >other; cmp -s other whole");
}

static void faults_follow_the_voltage_when_work_runs(void **state)
{
    (void)state;
    use_card("gtx980,rate=2000");
    start_waiting("defer fp32:16");
    undervolt(225);
    assert_true(damage_in(finish_waiting()).count > 0);
    start_waiting("defer fp32:16");
    undervolt(0);
    assert_string_equal(finish_waiting(), "ms 250.000046\n");
}

static void other_kernels_corrupt_a_word_that_they_wrote(void **state)
{
    (void)state;
    use_card("gtx980");
    struct card_spec spec;
    struct error error;
    assert_true(card_spec_from_option(&spec, &error));
    const int at_vmin = (int)((1075 - card_limits_of(&spec, "count_up", 20).vmin_mv) * 1.5);
    undervolt(at_vmin);
    assert_int_equal(damage_of("kernel:1:500").count, 0);
    assert_int_equal(card_now().kernels_below_vmin, 0);
    undervolt(at_vmin + 30);
    const struct damage damage = damage_of("kernel:1:500");
    assert_in_range(damage.count, 90, 170);
    assert_int_equal(damage.with_several_bits + damage.at_even_index, 0);
    assert_int_equal(card_now().kernel_faults, damage.count);
    assert_int_equal(card_now().kernels_below_vmin, 500);
}

static void expect_every_fatal_class(const char *steps)
{
    const int timed_out = 124;
    bool erred = false, crashed = false, hung = false;
    for (uint64_t runs = 1; !(erred && crashed && hung); runs++) {
        assert_true(runs < 20);
        const struct outcome outcome = run(ON_CARD "-- timeout 3 card_work %s", steps);
        if (outcome.status == timed_out) {
            hung = true;
        } else if (outcome.status == 128 + SIGSEGV) {
            crashed = true;
        } else {
            assert_contains(outcome.out, "cudaErrorLaunchFailure, then cudaErrorLaunchFailure");
            assert_contains(outcome.err, "voltage is too low");
            erred = true;
        }
        assert_int_equal(card_now().fatal_faults, runs);
    }
    undervolt(0);
    assert_int_equal(damage_of(steps).count, 0);
}

static void below_vsafemin_products_err_crash_or_hang(void **state)
{
    (void)state;
    use_card("gtx980");
    undervolt(240);
    expect_every_fatal_class("fp32:16:20");
}

static void so_does_one_short_kernel_at_the_products_vsafemin(void **state)
{
    (void)state;
    use_card("gtx980");
    undervolt(225);
    expect_every_fatal_class("kernel:1");
}

static void a_lost_card_stays_lost_until_a_power_cycle(void **state)
{
    (void)state;
    use_card("gtx980,fatal=lost");
    start_waiting("context pause fp32:16");
    undervolt(240);
    assert_contains(run_expecting(3, WORK "fp32:16:20").err, "has fallen off the bus");
    assert_contains(finish_waiting(), "cudaErrorUnknown");
    assert_contains(run_expecting(3, WORK "context").out, "cudaErrorDevicesUnavailable");
    unsigned milliwatts;
    assert_int_equal(set_offset(0), NVML_ERROR_GPU_IS_LOST);
    assert_int_equal(NVML(nvmlDeviceGetPowerUsage)(gpu, &milliwatts), NVML_ERROR_GPU_IS_LOST);
    assert_int_equal(NVML(nvmlDeviceGetHandleByIndex_v2)(0, &gpu), NVML_ERROR_GPU_IS_LOST);
    power_cycle();
    assert_int_equal(offset_now(), 0);
    assert_int_equal(damage_of("fp32:16:20").count, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CARD_TEST(products_fail_silently_between_vmin_and_vsafemin),
        CARD_TEST(a_fault_flips_any_one_bit_of_any_sum),
        CARD_TEST(an_overclock_age_and_heat_bring_faults_too),
        CARD_TEST(the_seeded_stream_goes_on_across_processes),
        CARD_TEST(faults_follow_the_voltage_when_work_runs),
        CARD_TEST(other_kernels_corrupt_a_word_that_they_wrote),
        CARD_TEST(below_vsafemin_products_err_crash_or_hang),
        CARD_TEST(so_does_one_short_kernel_at_the_products_vsafemin),
        CARD_TEST(a_lost_card_stays_lost_until_a_power_cycle),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
