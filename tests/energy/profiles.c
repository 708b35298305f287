/* `cushion energy profile` and `plan`, judged by the parameters of cards that they are not told. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "energy/setting.h"

enum {
    PANEL_LIMIT = 256
};

struct truth {
    struct card_spec spec;
    double check_seconds_per_element, check_seconds; /* not drawn, so taken from the profile */
};

static struct card_point point_at(const struct truth *truth, int level)
{
    return card_point_of(&truth->spec, (struct card_settings){.offset_mhz = level * CARD_STEP_MHZ,
                                                              .locked_mhz = CARD_CLOCK_MHZ});
}

static struct card_rates rates_at(const struct truth *truth, int level)
{
    return card_rates_of(&truth->spec, NULL, CARD_ROOM_CELSIUS,
                         point_at(truth, level).effective_mv);
}

static double true_joules(const struct truth *truth, double n, int level, int panels)
{
    const struct card_spec *spec = &truth->spec;
    const double seconds =
        spec->seconds_per_multiply_add * n * n * n + spec->seconds_per_product * MAX(panels, 1);
    const double joules = seconds * point_at(truth, level).watts;
    if (panels == 0)
        return joules;
    const double each = rates_at(truth, level).silent * seconds / panels;
    const double elements =
        n * n * (4 * panels - 1) + n * (n * (1 - exp(-each)) + 2 * each * (each + 1));
    const double checking =
        elements * truth->check_seconds_per_element + panels * truth->check_seconds;
    return joules + checking * point_at(truth, 0).watts + 2 * panels * 0.01 * spec->fixed_watts;
}

/* How far the plan is above the best of all levels and panel counts. */
static double excess_of_plan(const struct truth *truth, int size)
{
    double best = true_joules(truth, size, 0, 0);
    for (int level = 1; rates_at(truth, level).fatal == 0; level++)
        for (int panels = 1; panels <= MIN(PANEL_LIMIT, size / 64); panels++)
            best = fmin(best, true_joules(truth, size, level, panels));
    run_expecting(0, ENERGY("plan") "--size %d --json > plan.json", size);
    const int level = (int)number_at("plan.json", "/plan/level");
    assert_true(rates_at(truth, level).fatal == 0);
    return true_joules(truth, size, level, (int)number_at("plan.json", "/plan/panels")) / best - 1;
}

static void finds_the_limits_of_random_cards(void **state)
{
    (void)state;
    const unsigned cards = trial_count(1);
    unsigned exact = 0, rates = 0, within = 0;
    double worst_excess = 0;
    for (unsigned seed = 1; seed <= cards; seed++) {
        char spec[32];
        struct truth truth;
        snprintf(spec, sizeof spec, "random:%u", seed);
        assert_true(card_spec_parse(&truth.spec, spec, &(struct error){0}));
        use_card(spec);
        run_expecting(0, ENERGY("profile") "--apply --json > profile.json");
        assert_restored();

        const int vmin = (int)number_at("profile.json", "/vmin/level");
        const int vsafe = (int)number_at("profile.json", "/vsafe_min/level");
        const int true_vmin = (int)((CARD_NOMINAL_MV - truth.spec.vmin_mv) / CARD_STEP_MV);
        assert_in_range(vmin, true_vmin, true_vmin + 1);
        assert_int_equal(vsafe, (int)((CARD_NOMINAL_MV - truth.spec.safe_min_mv) / CARD_STEP_MV));
        exact += vmin == true_vmin;
        for (int level = true_vmin + 1; level <= vsafe; level++, rates++) {
            const double rate = rates_at(&truth, level).silent;
            within +=
                number_at("profile.json", "/levels/%d/failures_per_second/low", level) <= rate &&
                number_at("profile.json", "/levels/%d/failures_per_second/high", level) >= rate;
        }
        assert_near(number_at("profile.json", "/time_model/a") /
                        truth.spec.seconds_per_multiply_add,
                    1, 0.01);
        assert_near(number_at("profile.json", "/time_model/b") / truth.spec.seconds_per_product, 1,
                    0.01);

        truth.check_seconds_per_element = number_at("profile.json", "/time_model/c");
        truth.check_seconds = number_at("profile.json", "/time_model/d");
        static const int sizes[] = {500, 3000, 10000, 40000, 100000};
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            worst_excess = fmax(worst_excess, excess_of_plan(&truth, sizes[i]));
        run_expecting(0, "rm -r state/energy");
        power_cycle();
    }
    printf(
        "%u cards: Vmin exact on %u and within one step on all; %u of %u rates within their 95%% "
        "bounds; plans at most %.2f%% above the best\n",
        cards, exact, within, rates, 100 * worst_excess);
    assert_true(worst_excess <= 0.01);
    assert_true(rates - within <= 1 + rates / 10);
}

static void profiles_by_the_power_limit_and_in_fp64(void **state)
{
    (void)state;
    use_card("gtx980,offsets=none");
    assert_nvml(NVML(nvmlDeviceSetPowerManagementLimit)(gpu, 170000));
    const char *const choice = "--route power-limit --apply";
    run_expecting(0, ENERGY("profile") "%s --precision fp64 --runs 15 --json > profile.json",
                  choice);
    assert_int_equal(card_now().settings.power_limit_mw, 170000);
    assert_near(number_at("profile.json", "/vsafe_min/power_limit_mw"), 109000, 1500);

    const struct outcome outcome = run_expecting(
        0, ENERGY("run") "%s --measurement run.json -- energy_job fp64:96:30 fp32:96:5", choice);
    assert_string_equal(outcome.out, "right\n");
    assert_near(number_at("run.json", "/undervolted"), 30, 0);
    assert_int_equal(card_now().settings.power_limit_mw, 170000);
    assert_int_equal(card_now().settings.locked_mhz, 0);
}

static void resumes_without_the_level_that_took_the_card_down(void **state)
{
    (void)state;
    use_card("gtx980,fatal=lost");
    const char *const profile = ENERGY("profile") "--apply --runs 12 --json > profile.json";
    assert_contains(run_expecting(2, "%s", profile).err, "the machine must be restarted");
    assert_true(card_now().lost);
    run_expecting(2, ENERGY("restore") "--apply");

    power_cycle();
    use_card("gtx980,fatal=lost");
    assert_contains(run_expecting(0, "%s", profile).err, "went down at +240 MHz");
    assert_restored();
    assert_int_equal(card_now().fatal_faults, 0);
    assert_near(number_at("profile.json", "/levels/%d/crash", PAPER_VSAFE + 1), 1, 0);
    assert_near(number_at("profile.json", "/levels/0/right"), 10, 0);
    assert_near(number_at("profile.json", "/vsafe_min/level"), PAPER_VSAFE, 0);

    /* A finished profile is only shown. */
    const uint64_t changes = card_now().changes;
    assert_contains(run_expecting(0, ENERGY("profile") "--chart chart.svg").out,
                    "VsafeMin  +225 MHz");
    assert_int_equal(card_now().changes, changes);
    assert_string_equal(run("grep -c '>[123789]\\. ' chart.svg").out, "6\n");
}

static void an_interruption_is_no_crash(void **state)
{
    (void)state;
    use_card("gtx980");
    static const char *const signals[] = {"TERM", "KILL"};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        run(ENERGY(
                "profile") "--apply --runs 3 & while ! grep -qs '\"level\": [%zu-9]' %s && kill -0 "
                           "$!; do sleep 0.01; done; kill -%s $!; wait",
            2 + 3 * i, energy_file("trial.json"), signals[i]);
        assert_restored();
        run_expecting(0, "flock %s true", energy_file("lock"));
    }
    assert_contains(run_expecting(0, ENERGY("profile")).out, "Would go on with the trials");
    run_expecting(0, ENERGY("profile") "--apply --json > profile.json");
    assert_near(number_at("profile.json", "/vsafe_min/level"), PAPER_VSAFE, 0);
}

static void no_trial_is_made_beside_a_stranger(void **state)
{
    (void)state;
    use_card("gtx980");
    run_expecting(0,
                  "(" ENERGY("profile") "--apply --trial-time 10min 2> err; echo $? > status) & "
                                        "until [ -e %s ] || [ -s status ]; do sleep 0.01; done",
                  energy_file("trial.json"));
    run_expecting(0, "mkdir other; ln -s ../state/virtual other; " ON_CARD
                     "--state-dir other -- energy_job pause > out & "
                     "while [ ! -e paused ] && kill -0 $!; do sleep 0.01; done");
    const uint64_t changes = card_now().changes;
    run_expecting(2, "until [ -s status ]; do sleep 0.01; done; touch go; "
                     "for i in $(seq 6000); do [ -s out ] || sleep 0.01; done; exit $(cat status)");
    assert_contains(run("cat err").out, "another process has started to use the card");
    /* At most the burst under way, and restoring. */
    assert_in_range(card_now().changes - changes, 0, 4);
    assert_restored();
}

/* The script stands in for a program that fails in each way once the card has corrupted it. */
static void tells_the_endings_apart(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"echo wrong > '<b>'", "corrupt"},
                                           {"exit 4", "error"},
                                           {"kill -KILL $$", "crash"},
                                           {"sleep 60", "hang"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        use_card("gtx980");
        run_expecting(0,
                      "echo mine > '<b>'; cat > job <<'END'\n#!/bin/sh\necho right > '<b>'\n"
                      "[ $(energy_job kernels:40) = right ] || %s\nEND\nchmod +x job",
                      cases[i][0]);
        run_expecting(0, ENERGY("profile") "--apply --runs 2 --timeout 8s --compare '<b>' --json "
                                           "--chart chart.svg -- ./job '<b>' > profile.json");
        const int vmin = (int)number_at("profile.json", "/vmin/level");
        assert_true(number_at("profile.json", "/levels/%d/%s", vmin + 1, cases[i][1]) > 0);
        assert_string_equal(run("cat '<b>'").out, "mine\n");
        assert_contains(run("cat chart.svg").out, "&#60;b&#62;");
        assert_restored();
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        CARD_TEST(finds_the_limits_of_random_cards),
        CARD_TEST(profiles_by_the_power_limit_and_in_fp64),
        CARD_TEST(resumes_without_the_level_that_took_the_card_down),
        CARD_TEST(an_interruption_is_no_crash),
        CARD_TEST(no_trial_is_made_beside_a_stranger),
        CARD_TEST(tells_the_endings_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
