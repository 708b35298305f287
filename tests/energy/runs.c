/* `cushion energy run` keeps results right, and saves energy. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "energy/setting.h"

static struct outcome run_job(const char *options, const char *steps)
{
    const struct outcome outcome =
        run_expecting(0, ENERGY_RUN "%s -- energy_job %s", options, steps);
    assert_string_equal(outcome.out, "right\n");
    assert_int_equal(card_now().kernels_below_vmin, 0);
    assert_restored();
    return outcome;
}

static double counted(const char *key)
{
    return number_at("run.json", "/%s", key);
}

static void repairs_the_faults_that_spoil_a_plain_run(void **state)
{
    (void)state;
    use_profile("gtx980");
    run_job("--report report.json", "fp32:128:300");
    assert_near(counted("undervolted"), 300, 0);
    assert_true(counted("repaired") > 0 && card_now().product_faults > 0);
    assert_near(number_at("report.json", "/gemm/repaired"), counted("repaired"), 0);
    assert_contains(run_expecting(0, "cushion map --virtual").out, "none recorded as bad");

    const double joules = counted("joules");
    run_expecting(0, ENERGY("measure") "--measurement run.json -- energy_job fp32:128:300");
    assert_in_range(100 * (1 - joules / counted("joules")), 10, 19);

    undervolt(PAPER_VSAFE * CARD_STEP_MHZ);
    assert_string_equal(run_expecting(0, ON_CARD "-- energy_job bare:128:300").out, "wrong\n");
}

static void seeded_runs_are_never_wrong(void **state)
{
    (void)state;
    static const char *const jobs[] = {"fp32:96:40", "adding:130:40", "busy fp32:64:40",
                                       "fp32:200:20 kernels:5 adding:77:20"};
    const unsigned runs = trial_count(8);
    double lowered = 0, repaired = 0, recomputed = 0, worst = 0;
    uint64_t faults = 0;
    for (unsigned seed = 0; seed < runs; seed++) {
        char spec[64];
        snprintf(spec, sizeof spec, "gtx980,seed=%u,rate=3", seed);
        use_profile(spec);
        const struct outcome outcome =
            run_job(seed % 3 == 2 ? "--bad-sm 5" : "", jobs[seed % COUNT_OF(jobs)]);
        worst =
            fmax(worst, strtod(strstr(outcome.err, "worst error:") + strlen("worst error:"), NULL));
        lowered += counted("undervolted");
        repaired += counted("repaired");
        recomputed += counted("recomputed");
        faults += card_now().product_faults;
        power_cycle();
    }
    printf("%u runs, all right: %.0f products undervolted, %lu faults, %.0f repaired, %.0f "
           "products computed again; worst error %.2g of a column's rms\n",
           runs, lowered, faults, repaired, recomputed, worst);
    assert_near(lowered, 40.0 * runs, 0);
    assert_true(repaired > 0);
}

static void checks_online_in_panels(void **state)
{
    (void)state;
    use_profile("gtx980,rate=100");
    /* Every panel costs the virtual card b, so the profile is made to say that b is 0, that the
     * time is in a instead, and that faults are many. */
    json_object *profile = json_object_from_file(energy_file("offset.json"));
    json_object *timings =
        json_tokener_parse("[{\"size\": 128, \"seconds\": 100, \"checked_seconds\": 100.1},"
                           " {\"size\": 256, \"seconds\": 800, \"checked_seconds\": 800.4}]");
    assert_int_equal(json_pointer_set(&profile, "/subjects/0/timings", timings), 0);
    assert_int_equal(json_object_to_file(energy_file("offset.json"), profile), 0);
    json_object_put(profile);

    run_expecting(0, ENERGY("plan") "--size 256 --verify online --json > plan.json");
    assert_near(number_at("plan.json", "/plan/panel_size"), 64, 0);
    run_job("--verify online --report report.json", "adding:256:5");
    assert_near(number_at("report.json", "/gemm/checksums"), 4 * 5, 0);
    assert_true(counted("repaired") > 0);
}

static void lowers_only_what_its_checks_can_see(void **state)
{
    (void)state;
    use_profile("gtx980,rate=100");
    static const char *const jobs[] = {"tf32:128:20", "fp64:128:20", "captured:128:20",
                                       "context fp32:128:20", "kernels:50"};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        run_job("", jobs[i]);
        assert_near(counted("undervolted"), 0, 0);
        assert_int_equal(card_now().product_faults, 0);
    }
}

static void does_not_wait_for_ever_for_an_idle_card(void **state)
{
    (void)state;
    use_profile("gtx980");
    run_job("", "fp32:64:2 stall fp32:64:1");
    assert_near(counted("undervolted"), 2, 0);
}

static void leaves_a_product_that_would_not_repay_the_switch(void **state)
{
    (void)state;
    use_profile("gtx980");
    run_expecting(0, "sed -i -E 's/(\"switch_seconds\":) [-+.e0-9]+/\\1 0.05/' %s",
                  energy_file("offset.json"));
    run_job("", "fp32:128:5");
    assert_near(counted("undervolted"), 0, 0);
    assert_contains(run_expecting(0, ENERGY("plan") "--size 128").out, "stay at nominal");
    assert_contains(run_expecting(0, ENERGY("plan") "--size 10000").out, "Plan: +225 MHz");
}

static void backs_off_when_faults_exceed_the_profile(void **state)
{
    (void)state;
    use_profile("gtx980,rate=200");
    const struct outcome outcome = run_job("", "fp32:128:300");
    assert_contains(outcome.err, "at +225 MHz, where its profile allows");
    assert_contains(outcome.err, "backing off to +165 MHz");
    assert_true(card_now().product_faults < 200); /* it would be 1,500 at VsafeMin */
}

static void backs_off_when_the_card_is_hot(void **state)
{
    (void)state;
    use_profile("gtx980,ambient=45");
    assert_contains(run_job("", "fp32:128:400").err, "backing off while it is hot");
    assert_int_equal(card_now().fatal_faults, 0);

    undervolt(PAPER_VSAFE * CARD_STEP_MHZ);
    assert_int_not_equal(run("timeout 3 " ON_CARD "-- energy_load 128 400").status, 0);
    assert_true(card_now().fatal_faults > 0);
}

static void a_profiled_program_runs_near_its_own_vmin(void **state)
{
    (void)state;
    use_profile("gtx980");
    run_expecting(0,
                  "echo 1 > input; " ENERGY(
                      "profile") "--apply --runs 10 --timeout 3s --json -- "
                                 "sh -c 'energy_job kernels:20 pause fp32:64:4' input > own.json & "
                                 "touch go; wait $!");
    const int vmin = (int)number_at("own.json", "/vmin/level");
    assert_in_range(vmin, 4, PAPER_VMIN - 1);

    const char *const offsets_seen =
        "rm -f go paused; " ENERGY_RUN "-- sh -c 'energy_job kernels:20 pause fp32:64:4' input "
        "> out & while [ ! -e paused ] && kill -0 $!; do sleep 0.01; done";
    for (int is_edited = 0; is_edited < 2; is_edited++) {
        power_cycle();
        use_card("gtx980");
        run_expecting(0, "%s", offsets_seen);
        assert_int_equal(offset_now(), is_edited ? 0 : (vmin - 2) * CARD_STEP_MHZ);
        run_expecting(0, "touch go");
        assert_restored();
        assert_string_equal(run("cat out").out, "right\n");
        assert_int_equal(card_now().kernels_below_vmin, 0);
        run_expecting(0,
                      "for i in $(seq 6000); do [ -s run.json ] || sleep 0.01; done; rm run.json; "
                      "echo 2 > input");
    }
}

static void a_programs_level_is_only_for_the_kernels_that_were_tried(void **state)
{
    (void)state;
    use_profile("gtx980");
    const char *const job = "bare:64:3";
    run_expecting(
        0, ENERGY("profile") "--apply --runs 2 --timeout 3s --json -- energy_job %s > own.json",
        job);
    /* Its few trials miss the faults just below the products' Vmin. */
    assert_true(number_at("own.json", "/vmin/level") > PAPER_VMIN);
    assert_contains(
        run_expecting(0, ENERGY("run") "--gpu 0 --verify OFF -- energy_job %s", job).out,
        "all other work at +135 MHz");

    static const char *const protections[] = {"--verify all", "--bad-sm 5", "--checkpoint auto",
                                              ""};
    for (size_t i = 0; i < COUNT_OF(protections); i++) {
        if (!*protections[i])
            run_expecting(0, "cushion map add 5 --virtual");
        assert_contains(
            run_expecting(0, ENERGY("run") "%s -- energy_job %s", protections[i], job).out,
            "all other work at nominal");
    }
    run_job("--verify all", job);
}

static void goes_on_after_a_reset_and_with_stderr_closed(void **state)
{
    (void)state;
    use_profile("gtx980");
    const struct outcome outcome = run_expecting(
        0, ENERGY_RUN
        "-- sh -c 'exec energy_job fp32:64:2 reset fp32:64:2 chatter fp32:64:20 2>&-' 2>&-");
    assert_string_equal(outcome.out, "right\n");
    assert_near(counted("undervolted"), 24, 0);
    assert_int_equal(card_now().kernels_below_vmin, 0);
    assert_restored();
}

static void no_error_puts_an_sm_in_the_map(void **state)
{
    (void)state;
    use_profile("gtx980");
    const char *const faulty =
        "--verify all --inject sm=3,unit=gemm,bit=62 -- energy_job fp64:512:3";
    run(ENERGY_RUN "%s", faulty);
    assert_restored();
    assert_contains(run_expecting(0, "cushion map --virtual").out, "none recorded as bad");
    run_expecting(75, ON_CARD "%s", faulty);
    assert_contains(run_expecting(0, "cushion map --virtual").out, "2 bad: 2-3");
}

static void a_job_of_several_processes_stays_at_nominal(void **state)
{
    (void)state;
    use_profile("gtx980");
    const struct outcome outcome = run_expecting(
        0, ENERGY_RUN "-- sh -c 'energy_job pause kernels:3 & until [ -e paused ]; do sleep 0.01; "
                      "done; energy_job fp32:64:9; touch go; wait; energy_job fp32:64:4'");
    assert_string_equal(outcome.out, "right\nright\nright\n");
    assert_near(counted("undervolted"), 4, 0);
    assert_restored();
}

static void gives_the_card_up_to_a_stranger(void **state)
{
    (void)state;
    use_profile("gtx980");
    run_expecting(0, ENERGY_RUN "-- energy_job fp32:64:3 pause fp32:64:9 > out 2> err & "
                                "while [ ! -e paused ] && kill -0 $!; do sleep 0.01; done");
    assert_contains(run_expecting(125, ON_CARD "-- true").err, "may be undervolted");
    assert_contains(run_expecting(2, "cushion check --virtual").out, "may be undervolted");
    assert_contains(run_expecting(125, ENERGY_RUN "-- true").err, "another `cushion energy` holds");

    run_expecting(0, "rm paused; mkdir other; ln -s ../state/virtual other; " ON_CARD
                     "--state-dir other -- energy_job pause & "
                     "while [ ! -e paused ] && kill -0 $!; do sleep 0.01; done");
    assert_restored();
    run_expecting(0, "touch go; for i in $(seq 6000); do [ -s run.json ] || sleep 0.01; done");
    assert_contains(run("cat err").out, "another process has started to use the card");
    assert_string_equal(run("cat out").out, "right\n");
    assert_near(counted("undervolted"), 3, 0);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        CARD_TEST(repairs_the_faults_that_spoil_a_plain_run),
        CARD_TEST(seeded_runs_are_never_wrong),
        CARD_TEST(checks_online_in_panels),
        CARD_TEST(lowers_only_what_its_checks_can_see),
        CARD_TEST(does_not_wait_for_ever_for_an_idle_card),
        CARD_TEST(leaves_a_product_that_would_not_repay_the_switch),
        CARD_TEST(backs_off_when_faults_exceed_the_profile),
        CARD_TEST(backs_off_when_the_card_is_hot),
        CARD_TEST(a_profiled_program_runs_near_its_own_vmin),
        CARD_TEST(a_programs_level_is_only_for_the_kernels_that_were_tried),
        CARD_TEST(goes_on_after_a_reset_and_with_stderr_closed),
        CARD_TEST(no_error_puts_an_sm_in_the_map),
        CARD_TEST(a_job_of_several_processes_stays_at_nominal),
        CARD_TEST(gives_the_card_up_to_a_stranger),
    };
    return cmocka_run_group_tests(tests, profile_once, forget_profile);
}
