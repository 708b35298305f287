/* Each outcome, from a real program on the virtual GPU, and the faults that are drawn. */
#include "campaign/campaigns.h"

#define HIGH_BIT "--inject unit=fp32,bit=22 "

static void assert_all(const char *outcome, const char *arguments)
{
    run_expecting(0, CAMPAIGN "--runs 3 --json >result.json %s", arguments);
    assert_int_equal(number("/fired"), 3);
    assert_int_equal(runs_that_were(outcome), 3);
}

static void damage_that_rounding_hides_is_masked(void **state)
{
    (void)state;
    assert_all("masked", "--inject unit=fp32,bit=0 campaign_victim round");
    assert_all("silently_wrong", "--inject unit=fp32,bit=0 campaign_victim print");
}

static void a_clean_failure_is_detected(void **state)
{
    (void)state;
    assert_all("detected", HIGH_BIT "campaign_victim check");
    assert_all("detected", HIGH_BIT "sh -c 'campaign_victim check || exit 75'");
}

static void a_success_where_failure_is_right_is_silently_wrong(void **state)
{
    (void)state;
    assert_all("silently_wrong", HIGH_BIT "sh -c '! campaign_victim check'");
}

static void signals_and_cuda_faults_are_crashes(void **state)
{
    (void)state;
    assert_all("crashed", HIGH_BIT "campaign_victim abort");
    assert_all("crashed", "--inject unit=address,bit=60 campaign_victim print");
    assert_string_equal(json_at("result.json", "/results/0/exit_status"), "0");
}

static void a_deadlock_is_a_hang(void **state)
{
    (void)state;
    campaign("--runs 1 --timeout 10min --inject unit=global,bit=3,sm=any campaign_victim wait");
    assert_int_equal(runs_that_were("hung"), 1);
}

static void a_kernel_that_outlasts_the_time_out_is_a_hang(void **state)
{
    (void)state;
    campaign("--runs 1 --timeout 3s --inject unit=global,bit=3,sm=any campaign_victim wait");
    assert_int_equal(runs_that_were("hung"), 1);
    assert_string_equal(json_at("result.json", "/results/0/exit_status"), "137");
}

static void a_stall_before_any_fault_is_no_hang(void **state)
{
    (void)state;
#define STALLS(when)                                                                               \
    "--runs 1 --timeout 3s " HIGH_BIT "sh -c 'echo >>count; [ $(wc -l <count) " when               \
    " ] && sleep 600; campaign_victim'"
    campaign(STALLS("= 4"));
    assert_int_equal(runs_that_were("silently_wrong"), 1);
    assert_contains(run_expecting(2, "rm count; " CAMPAIGN STALLS("-ge 4")).err,
                    "before a fault fired");
}

static void a_run_that_times_out_is_killed_with_its_children(void **state)
{
    (void)state;
    campaign("--runs 2 --timeout 4s " HIGH_BIT "sh -c 'campaign_victim check || { trap \"\" TERM; "
             "setsid sleep 600 & echo $! $$ >>pids; sleep 600; }'");
    assert_int_equal(runs_that_were("hung"), 2);
    assert_string_equal(run("wc -w <pids").out, "4\n");
    run_expecting(0, "for pid in $(<pids); do [[ ! -e /proc/$pid ]] || exit; done");
}

static void named_files_are_part_of_the_result(void **state)
{
    (void)state;
    run_expecting(0, "echo mine >'my values'");
    assert_all("silently_wrong",
               "--compare 'my values' " HIGH_BIT "campaign_victim print 'my values'");
    assert_string_equal(run("cat my*").out, "mine\n");
    assert_all("masked", "--compare new --inject unit=fp32,bit=0 campaign_victim round new");
    assert_all("silently_wrong",
               "--compare new " HIGH_BIT "sh -c 'campaign_victim check && echo >new; true'");
    run_expecting(1, "test -e new");
}

static void a_fenced_fault_never_fires(void **state)
{
    (void)state;
#define BROKEN_SM "--runs 6 --inject sm=2 --bad-sm 2 "
    campaign(BROKEN_SM "campaign_victim");
    assert_int_equal(number("/not_fired"), 6);
    assert_int_equal(runs_that_were("silently_wrong"), 0);
    assert_int_equal(runs_that_were("masked"), 0);
    campaign(BROKEN_SM "--fence off campaign_victim");
    assert_int_equal(number("/not_fired"), 0);
    assert_true(runs_that_were("silently_wrong") > 0);
}

static void by_default_each_run_meets_one_fault_in_a_unit_in_use(void **state)
{
    (void)state;
    campaign("--runs 30 campaign_victim");
    assert_int_equal(number("/fired"), 30);
    assert_string_equal(run("grep -c '\"injected\": 1,' result.json").out, "30\n");
    assert_string_equal(run("grep -o 'unit=[a-z0-9]*' result.json | sort -u | xargs").out,
                        "unit=address unit=fp32 unit=global unit=int unit=register\n");
}

/* Runs the commands of the silently wrong runs in a table; each prints the first wrong place. */
#define PLACES(table) "grep 'cushion run' " table " | bash"

static void a_seed_repeats_and_its_commands_reproduce_faults_all_over_the_run(void **state)
{
    (void)state;
#define SPREAD CAMPAIGN "--runs 16 --inject unit=fp32,count=1 "
    run_expecting(0, SPREAD "--seed 5 sh -c 'campaign_victim where | tee -a \"seen here\"' >table");
    run_expecting(
        0, "grep -vx -e -1 'seen here' | sort -n >during && " PLACES("table") " | sort -n >after");
    run_expecting(0, "cmp during after && (($(uniq after | wc -l) > 12))");
    run_expecting(0, "(($(head -1 after) < 256 && $(tail -1 after) >= 640))");
    run_expecting(0, SPREAD "--seed 5 campaign_victim >one && " SPREAD
                            "--seed 5 --jobs 1 campaign_victim | cmp - one");
    run_expecting(1, SPREAD "--seed 6 campaign_victim | cmp - one");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(damage_that_rounding_hides_is_masked),
        SCRATCH_TEST(a_clean_failure_is_detected),
        SCRATCH_TEST(a_success_where_failure_is_right_is_silently_wrong),
        SCRATCH_TEST(signals_and_cuda_faults_are_crashes),
        SCRATCH_TEST(a_deadlock_is_a_hang),
        SCRATCH_TEST(a_kernel_that_outlasts_the_time_out_is_a_hang),
        SCRATCH_TEST(a_stall_before_any_fault_is_no_hang),
        SCRATCH_TEST(a_run_that_times_out_is_killed_with_its_children),
        SCRATCH_TEST(named_files_are_part_of_the_result),
        SCRATCH_TEST(a_fenced_fault_never_fires),
        SCRATCH_TEST(by_default_each_run_meets_one_fault_in_a_unit_in_use),
        SCRATCH_TEST(a_seed_repeats_and_its_commands_reproduce_faults_all_over_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
