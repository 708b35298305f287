/* The ledger and --report, with a guest program that writes the ledger as the fence does. */
#include "cli/cli.h"

#define REPORTED RUN "--report r.json "

static const char *reported(const char *pointer)
{
    return json_at("r.json", pointer);
}

static void a_program_that_never_used_cuda_has_a_report(void **state)
{
    (void)state;
    run_expecting(3, REPORTED "--virtual-gpus 2 --gpu 1 --bad-sm 7 --fence partition "
                              "sh -c 'cd /; exit 3'");
    assert_string_equal(reported("/version"), "1");
    assert_string_equal(reported("/exit_status"), "3");
    assert_string_equal(reported("/program/command"), "[\"sh\",\"-c\",\"cd /; exit 3\"]");
    assert_string_equal(reported("/processes"), "0");
    assert_string_equal(reported("/fence/mode"), "\"partition\"");
    assert_string_equal(reported("/gpus/0/bad_sms"), "[]");
    assert_string_equal(reported("/gpus/1/bad_sms"), "[7]");
    assert_string_equal(reported("/gpus/1/launches"), "0");
    assert_string_equal(reported("/refusals"), "[]");
    assert_string_equal(run("ls").out, "r.json\nstate\n");
}

static void a_killed_program_has_a_report(void **state)
{
    (void)state;
    run_expecting(137, REPORTED "cli_guest close-descriptors launch launch die");
    assert_string_equal(reported("/exit_status"), "137");
    assert_string_equal(reported("/gpus/1/launches"), "2");
    assert_string_equal(reported("/gpus/1/bad_sms"), "[3]");
    assert_string_equal(reported("/gpus/1/fenced_sms"), "[0,1,2,3]");
}

static void forked_processes_each_have_an_entry(void **state)
{
    (void)state;
    run_expecting(0, REPORTED "cli_guest launch launch-in-children launch");
    assert_string_equal(reported("/processes"), "301");
    assert_string_equal(reported("/gpus/1/launches"), "302");
}

static void an_ignored_refusal_fails_the_run(void **state)
{
    (void)state;
    run_expecting(0, "cli_guest refuse");
    assert_contains(run_expecting(125, RUN "sh -c 'cli_guest refuse; true'").err, "was refused");
    run_expecting(125, RUN "cli_guest refuse die");
    run_expecting(125, REPORTED "sh -c '" RUN "cli_guest refuse; true'");
    assert_string_equal(reported("/exit_status"), "125");
    assert_string_equal(reported("/program/exit_status"), "0");
    assert_string_equal(reported("/refused"), "1");
    assert_string_equal(reported("/refusals"), "[\"kernel \\\"k?\\\" needs every SM\"]");
}

static void refusals_are_all_counted_but_do_not_flood(void **state)
{
    (void)state;
    assert_string_equal(run(REPORTED "cli_guest refuse-in-threads 2>&1 | grep -ac every").out,
                        "1\n");
    assert_string_equal(reported("/refused"), "8000");
    assert_string_equal(reported("/processes"), "1");
    assert_string_equal(run(REPORTED "cli_guest refuse-for-many-reasons 2>&1 | wc -l").out, "34\n");
    assert_string_equal(reported("/refused"), "1000");
    assert_string_equal(reported("/refusals/7"), "\"reason 7\"");
}

static void a_program_that_overwrites_its_entry_cannot_crash_the_tool(void **state)
{
    (void)state;
    run_expecting(125, REPORTED "cli_guest scribble");
    assert_string_equal(reported("/processes"), "1");
}

static void a_stale_ledger_address_damages_no_file(void **state)
{
    (void)state;
    run_expecting(0, "truncate -s 1M file; CUSHION_LEDGER=$(stat -c %%i file):$PWD/file "
                     "cli_guest launch && cmp -n 1M file /dev/zero");
}

static void the_name_splits_the_report_by_rank_or_process(void **state)
{
    (void)state;
    run_expecting(0, "SLURM_PROCID=9 " RUN "--report rank%%r.json sh -c 'RANK=0 cli_guest launch;"
                     "PMI_RANK=1 cli_guest launch; OMPI_COMM_WORLD_RANK=1 cli_guest launch'");
    run_expecting(0, "SLURM_PROCID=5 " RUN "--report rank%%r.json true");
    assert_string_equal(run("echo rank*").out, "rank0.json rank1.json rank5.json\n");
    assert_string_equal(json_at("rank0.json", "/gpus/1/launches"), "1");
    assert_string_equal(json_at("rank1.json", "/gpus/1/launches"), "2");

    run_expecting(0, RUN "--report 'p%%%%%%p' sh -c 'for i in 1 2 3; do cli_guest launch & "
                         "echo p%%$!; done; wait' | sort > names; ls p* | sort | cmp - names");
}

static void links_pipes_and_devices_are_written_not_replaced(void **state)
{
    (void)state;
    run_expecting(0,
                  "echo old > r.json; ln -s r.json link; " RUN "--report link true; test -L link");
    assert_string_equal(reported("/exit_status"), "0");
    run_expecting(0, "mkfifo pipe; cat pipe > r.json & " RUN
                     "--report pipe false; wait; test -p pipe");
    assert_string_equal(reported("/exit_status"), "1");
    assert_contains(run(RUN "--report /dev/stdout echo ran > out; cat out").out, "ran\n{");
}

static void a_report_that_cannot_be_written_fails_the_run(void **state)
{
    (void)state;
    assert_contains(run_expecting(125, "mkdir d; " RUN "--report d/r rmdir d").err, "cannot write");
    const struct outcome outcome = run_expecting(
        125, "echo kept > r.json; chmod a-w r.json; %s" REPORTED "echo ran", unprivileged());
    assert_string_equal(outcome.out, "");
    assert_string_equal(run("cat r.json").out, "kept\n");
}

static void the_ledger_works_under_limits_and_with_closed_streams(void **state)
{
    (void)state;
    run_expecting(125, "ulimit -f 1024; " REPORTED "cli_guest refuse <&- >&- 2>&-");
    assert_string_equal(reported("/refused"), "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_program_that_never_used_cuda_has_a_report),
        SCRATCH_TEST(a_killed_program_has_a_report),
        SCRATCH_TEST(forked_processes_each_have_an_entry),
        SCRATCH_TEST(an_ignored_refusal_fails_the_run),
        SCRATCH_TEST(refusals_are_all_counted_but_do_not_flood),
        SCRATCH_TEST(a_program_that_overwrites_its_entry_cannot_crash_the_tool),
        SCRATCH_TEST(a_stale_ledger_address_damages_no_file),
        SCRATCH_TEST(the_name_splits_the_report_by_rank_or_process),
        SCRATCH_TEST(links_pipes_and_devices_are_written_not_replaced),
        SCRATCH_TEST(a_report_that_cannot_be_written_fails_the_run),
        SCRATCH_TEST(the_ledger_works_under_limits_and_with_closed_streams),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
