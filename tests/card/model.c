/* The model against the paper's figures, and the reading of its spec. */
#include "vgpu/card/model.h"

#include <stdio.h>
#include <string.h>

#include "card/near.h"

static struct card_spec spec_of(const char *text)
{
    struct card_spec spec;
    struct error error;
    if (!card_spec_parse(&spec, text, &error))
        fail_msg("%s", error.message);
    return spec;
}

static struct card_point locked_at(const struct card_spec *spec, int offset_mhz)
{
    return card_point_of(spec, (struct card_settings){offset_mhz, CARD_CLOCK_MHZ, 0});
}

static struct card_rates product_rates(const struct card_spec *spec, int offset_mhz)
{
    return card_rates_of(spec, NULL, 70, locked_at(spec, offset_mhz).effective_mv);
}

static void gtx980_has_the_papers_figures(void **state)
{
    (void)state;
    const struct card_spec spec = spec_of("gtx980");
    const struct card_point nominal = locked_at(&spec, 0), vmin = locked_at(&spec, 165),
                            safe_min = locked_at(&spec, 225);
    const double seconds = card_product_seconds(&spec, safe_min.mhz, 1e12);
    assert_near(nominal.mv, 1075, 0);
    assert_near(100 - 100 * vmin.mv / nominal.mv, 10.23, 0.005);
    assert_near(100 - 100 * safe_min.mv / nominal.mv, 13.95, 0.005);
    assert_near(2e3 / seconds, 165, 0.5);
    assert_near(nominal.watts * seconds, 1600, 10);
    assert_near(100 - 100 * vmin.watts / nominal.watts, 14, 0.01);
    assert_near(card_steady_warmth(nominal.watts) - card_steady_warmth(safe_min.watts), 11, 0.1);
    assert_near(product_rates(&spec, 165).silent, 0, 0);
    assert_near(product_rates(&spec, 180).silent * seconds, 0.12, 1e-9);
    assert_near(product_rates(&spec, 225).silent * seconds, 1.2, 1e-9);
    assert_near(product_rates(&spec, 225).fatal, 0, 0);
    assert_true(product_rates(&spec, 226).fatal >= 4);
}

static void heat_and_age_raise_the_limits(void **state)
{
    (void)state;
    const struct card_spec spec = spec_of("gtx980"), aged = spec_of("gtx980,aged=15");
    assert_near(card_limits_of(&spec, NULL, 78.5).vmin_mv, 965, 0);
    assert_near(card_limits_of(&spec, NULL, 108.5).vmin_mv, 985, 0.1);
    assert_near(card_limits_of(&spec, NULL, 108.5).safe_min_mv, 945, 0.1);
    assert_near(card_limits_of(&aged, NULL, 20).safe_min_mv, 940, 0);
    assert_near(card_limits_of(&aged, "k", 20).vmin_mv - card_limits_of(&spec, "k", 20).vmin_mv, 15,
                1e-9);
}

static void other_kernels_fail_first(void **state)
{
    (void)state;
    const struct card_spec paper = spec_of("gtx980");
    double lowest = 100, highest = 0;
    for (int seed = 0; seed < 2000; seed++) {
        char text[32];
        snprintf(text, sizeof text, "random:%d", seed);
        const double margin = 100 - card_limits_of(&paper, text, 20).vmin_mv / 10.75;
        lowest = fmin(lowest, margin);
        highest = fmax(highest, margin);

        const struct card_spec spec = spec_of(text);
        const struct card_limits own = card_limits_of(&spec, text, 20);
        const struct card_rates rates = card_rates_of(&spec, text, 20, spec.safe_min_mv);
        assert_true(own.vmin_mv > spec.vmin_mv && own.safe_min_mv > spec.safe_min_mv);
        assert_true(rates.fatal * card_kernel_seconds(&spec, CARD_CLOCK_MHZ, 0) > 10);
    }
    assert_near(lowest, 5, 0.1);
    assert_near(highest, 8.5, 0.1);
}

static void random_cards_can_be_profiled_by_either_route(void **state)
{
    (void)state;
    double last_vmin = 0;
    for (int seed = 0; seed < 2000; seed++) {
        char text[32];
        snprintf(text, sizeof text, "random:%d", seed);
        const struct card_spec spec = spec_of(text);
        const struct card_settings lowest = {0, CARD_CLOCK_MHZ, card_power_limits(&spec).min_mw};
        assert_near(spec_of(text).vmin_mv, spec.vmin_mv, 0);
        assert_true(spec.vmin_mv != last_vmin && fmod(spec.vmin_mv, 5) != 0);
        assert_true(spec.vmin_mv - spec.safe_min_mv >= 2 * CARD_STEP_MV);
        assert_true(product_rates(&spec, spec.max_offset_mhz).fatal > 0);
        assert_true(card_point_of(&spec, lowest).mv < spec.safe_min_mv);
        assert_near(card_point_of(&spec, (struct card_settings){0}).mv, CARD_NOMINAL_MV, 0);
        last_vmin = spec.vmin_mv;
    }
}

static void specs_are_read_as_typed(void **state)
{
    (void)state;
    const struct card_spec spec =
        spec_of(" Random : 7 , SEED = 3,fatal=Lost, offsets=none,permission=denied,"
                "driver=570.1 ,ambient=35.5 C,rate=2x,aged=12mV,\r\n");
    assert_near(spec.vmin_mv, spec_of("random:7").vmin_mv, 0);
    assert_true(spec.seed == 3 && spec.falls_off_bus && spec.denies_permission);
    assert_true(spec.ambient_celsius == 35.5 && spec.rate_factor == 2 && spec.aged_mv == 12);
    assert_int_equal(spec.max_offset_mhz, 0);
    assert_string_equal(spec.driver, "570.1");
}

static void bad_specs_are_named(void **state)
{
    (void)state;
    static char huge[100000];
    memset(huge, ' ', sizeof huge - 1);
    const char *const cases[][2] = {
        {"h100", "gtx980 or random:SEED, not \"h100\""},
        {"seed=1", "not \"seed=1\""},
        {"gtx980:1", "not \"gtx980:1\""},
        {"random", "not \"random\""},
        {"random:-1", "not \"random:-1\""},
        {"random:99999999999999999999", "random:SEED"},
        {"gtx980,speed=2", "\"speed\" is not one of seed,"},
        {"gtx980,seed", "seed is a whole number"},
        {"gtx980,fatal=yes", "fatal is mixed or lost, not \"yes\""},
        {"gtx980,offsets=5", "offsets is none"},
        {"gtx980,driver=new", "driver is a version"},
        {"gtx980,ambient=70F", "ambient is 0 to 100 C"},
        {"gtx980,rate=nan", "rate is a factor"},
        {"gtx980,aged=-1", "aged is 0 to 200 mV"},
        {huge, "longer than"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct card_spec spec;
        struct error error;
        assert_false(card_spec_parse(&spec, cases[i][0], &error));
        assert_contains(error.message, "--virtual-card: ");
        assert_contains(error.message, cases[i][1]);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gtx980_has_the_papers_figures),
        cmocka_unit_test(heat_and_age_raise_the_limits),
        cmocka_unit_test(other_kernels_fail_first),
        cmocka_unit_test(random_cards_can_be_profiled_by_either_route),
        cmocka_unit_test(specs_are_read_as_typed),
        cmocka_unit_test(bad_specs_are_named),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
