/* `cushion trace`, as a user runs it. */
#include <signal.h>
#include <stdlib.h>

#include "events.h"

enum {
    BYTES = 32768
};

static struct outcome trace(int status, const char *options, const char *command)
{
    const struct outcome outcome =
        run_expecting(status, "cushion trace %s %s -o t.json -- %s", gpu_options, options, command);
    load_trace("t.json");
    return outcome;
}

/* The fence and injection add work of their own, so there may be others of that name. */
static void assert_caused(json_object *call, const char *name)
{
    json_object *work = nth(name, 0);
    for (size_t i = 1; number(work, "correlation") != number(call, "correlation"); i++)
        work = nth(name, i);
    assert_same(call, work, "stream");
    assert_true(number(work, "dur") > 0);
}

static void assert_pipeline(void)
{
    json_object *upload = only("cuMemcpyHtoD*"), *launch = only("cuLaunchKernel*");
    json_object *download = only("cuMemcpyDtoH*"), *wait = only("cuStreamWaitEvent");
    assert_caused(upload, "Memcpy HtoD (Pageable -> Device)");
    assert_caused(download, "Memcpy DtoH (Device -> Pinned)");
    assert_true(number(upload, "bytes") == BYTES && number(upload, "pageable"));
    assert_string_equal(text(download, "copy"), "DtoH");
    assert_true(number(download, "bytes") == BYTES && !number(download, "pageable"));
    assert_int_equal(number(only("cuMemsetD*"), "bytes"), BYTES / 2);
    assert_int_equal(number(launch, "argument_bytes"), sizeof(float *) + sizeof(float));
    assert_true(number(wait, "wait_on_cuda_event_record_corr_id") ==
                number(only("cuEventRecord*"), "correlation"));
    assert_true(number(wait, "wait_on_stream") == number(launch, "stream"));
    assert_true(number(wait, "stream") != number(launch, "stream"));
    assert_same(wait, only("cuStreamSynchronize"), "stream");
    assert_caused(launch, "*add*");
    assert_int_equal(count_of("cushion_lost"), 0);
}

static void calls_are_joined_to_their_work(void **state)
{
    (void)state;
    assert_string_equal(trace(0, "", "trace_cases pipeline").err, "");
    assert_pipeline();
    json_object *kernel = only("cases::add");
    assert_caused(only("cuMemsetD*"), "Memset (Device)");
    assert_string_equal(text(kernel, "grid"), "[ 256, 1, 1 ]");
    assert_true(number(kernel, "ts") > number(only("cuLaunchKernel*"), "ts"));
    assert_true(end_of(kernel) < end_of(only("cuStreamSynchronize")));
    assert_true(number(nth("cuLibraryLoadData", count_of("cuLibraryLoadData") - 1), "code_bytes") >
                1000);
    assert_string_equal(text(nth("cushion_stream", 0), "kind"), "blocking");
    assert_string_equal(text(nth("cushion_stream", 1), "kind"), "non_blocking");
    assert_string_equal(text(nth("cushion_stream", 2), "kind"), "legacy");

    assert_true(number(only("process"), "ts") < number(nth("cuInit", 0), "ts"));
    assert_true(end_of(only("process")) > end_of(kernel));

    json_object *calibration = only("cushion_calibration");
    assert_true(number(calibration, "empty_launch_ns") > 0);
    assert_true(number(calibration, "empty_kernel_ns") > 0);
    assert_true(number(only("cuEventRecord*"), "tracing_ns") == number(calibration, "call_ns"));
    assert_int_equal(count_of("cushion_empty"), 0);
}

static void simulator_replays_the_trace(void **state)
{
    (void)state;
    trace(0, "", "trace_cases pipeline");
    run_expecting(0, "cushion simulate --json t.json > same.json && "
                     "cushion simulate --json --bandwidth 1MB/s t.json > slow.json");
    const double recorded = strtod(json_at("same.json", "/recorded_seconds"), NULL);
    const double replayed = strtod(json_at("same.json", "/predicted_seconds"), NULL);
    assert_true(replayed > 0.99 * recorded && replayed < 1.01 * recorded);
    assert_true(strtod(json_at("slow.json", "/predicted_seconds"), NULL) > 2 * BYTES / 1e6);
}

static void graph_nodes_belong_to_their_launch(void **state)
{
    (void)state;
    trace(0, "", "trace_cases graph");
    assert_true(number(nth("cuLaunchKernel*", 1), "captured"));
    assert_int_equal(count_of("cases::add"), 2);
    assert_caused(only("cuGraphLaunch"), "Memcpy DtoH*");
    assert_caused(only("cuGraphLaunch"), "cases::add");
    assert_string_not_equal(text(nth("cases::add", 0), "graph node id"),
                            text(nth("cases::add", 1), "graph node id"));
}

static void calibration_keeps_out_of_a_capture(void **state)
{
    (void)state;
    trace(0, "", "trace_cases captures_first");
    assert_caused(only("cuGraphLaunch"), "cases::add");
    assert_int_equal(number(only("cuLaunchKernel*"), "tracing_ns"), 0);
    assert_true(number(only("cushion_calibration"), "empty_kernel_ns") > 0);
}

static void a_new_stream_gets_a_new_number(void **state)
{
    (void)state;
    trace(0, "", "trace_cases renews_stream");
    assert_same(nth("cuLaunchKernel*", 0), nth("cuStreamCreate*", 2), "stream");
    assert_same(nth("cuLaunchKernel*", 1), nth("cuStreamCreate*", 3), "stream");
    assert_int_equal(number(nth("cuLaunchKernel*", 1), "argument_bytes"), 12);
}

static void synchronisation_names_its_gpu(void **state)
{
    (void)state;
    needs_virtual_gpu();
    trace(0, "--virtual-gpus 2", "trace_cases two_gpus");
    assert_string_equal(text(nth("cuCtxSynchronize*", 0), "device"), "0");
    assert_string_equal(text(nth("cuCtxSynchronize*", 1), "device"), "1");
    run_expecting(0, "cushion simulate --bandwidth 1kB/s --timeline slow.json t.json");
    load_trace("slow.json");
    assert_true(end_of(nth("cuCtxSynchronize*", 0)) >= end_of(only("Memcpy HtoD (Pinned*")));
}

static void fence_and_injection_work_while_tracing(void **state)
{
    (void)state;
    trace(1, "--inject sm=3,unit=fp32,bit=22", "trace_cases pipeline");
    assert_pipeline();
    trace(0, "--inject sm=3,unit=fp32,bit=22 --bad-sm 3", "trace_cases pipeline");
    assert_pipeline();
    trace(0, "--inject sm=3,unit=fp32,bit=22 --bad-sm 3 --fence handoff", "trace_cases pipeline");
    assert_pipeline();
}

static void threads_lose_no_call_when_buffers_fill(void **state)
{
    (void)state;
    run_expecting(0, "cushion trace %s -- trace_cases threads", gpu_options);
    assert_string_equal(
        run("grep cuStreamQuery trace.json | sed -E 's/.*\"tid\":([0-9]+).*\"stream\":([0-9]+).*/"
            "\\1 \\2/' | sort | uniq -c | awk '!seen[$3]++ { print $1 }'")
            .out,
        "20000\n20000\n20000\n20000\n");
}

static void killed_program_leaves_a_whole_trace(void **state)
{
    (void)state;
    trace(137, "", "trace_cases killed");
    assert_caused(only("cuLaunchKernel*"), "cases::add");
}

static void program_that_skips_its_exit_handlers_loses_nothing(void **state)
{
    (void)state;
    assert_string_equal(trace(0, "", "trace_cases leaves").err, "");
    assert_int_equal(count_of("cases::add"), 2);
    assert_true(end_of(only("process")) > end_of(nth("cuStreamSynchronize", 1)));

    trace(SIGUSR1, "", "trace_cases leaves_abruptly");
    assert_pipeline();
    run_expecting(SIGUSR1, "cushion run %s -- trace_cases leaves_abruptly", gpu_options);
    run_expecting(0, "cushion run %s -- trace_cases leaves", gpu_options);
}

static void a_batch_of_boxes_has_its_size(void **state)
{
    (void)state;
    trace(0, "", "trace_cases copies_batch");
    assert_int_equal(number(only("cuMemcpy3DBatchAsync*"), "bytes"), 64 * 8 * (2 + 3));
    assert_string_equal(text(only("cuMemcpy3DBatchAsync*"), "copy"), "HtoD");
}

static void processes_share_a_file_or_get_their_own(void **state)
{
    (void)state;
    trace(0, "", "sh -c 'trace_cases forks & cd / && env -i $(which trace_cases) resets; wait'");
    assert_int_equal(count_of("cases::add"), 3);
    assert_int_equal(count_of("cuLaunchKernel*"), 3);
    assert_string_equal(
        run("grep cuda_driver t.json | grep -o 'correlation\":[0-9]*' | sort | uniq -d").out, "");

    run_expecting(0,
                  "mkdir 1%%p && cd 1%%p && cushion trace %s -o rank%%r.json -- sh -c "
                  "'RANK=0 trace_cases graph && RANK=5 trace_cases pipeline'",
                  gpu_options);
    load_trace("1%p/rank5.json");
    assert_pipeline();
    load_trace("1%p/rank0.json");
    only("cuGraphLaunch");
}

static void another_profiler_is_named(void **state)
{
    (void)state;
    const char *message = trace(125, "", "trace_cases profiled").err;
    assert_contains(message, "another profiler");
    assert_contains(message, "a rival");
    only("cuLaunchKernel*");

    assert_contains(trace(0, "", "trace_cases profiled_later").err, "took CUPTI");
    assert_int_equal(number(only("cushion_lost"), "events"), 1);
}

static void program_without_gpu_work_replaces_an_old_trace(void **state)
{
    (void)state;
    needs_virtual_gpu();
    run("cp $SOURCE/tests/trace/sample.json t.json");
    assert_contains(trace(3, "", "sh -c 'exit 3'").err, "no GPU work");
    assert_int_equal(count_of("cu[A-Z]*"), 0);
}

static void bad_input_is_refused_and_loses_nothing(void **state)
{
    (void)state;
    needs_virtual_gpu();
    run("echo old > t.json");
    run_expecting(127, "cushion trace --virtual -o t.json -- no_such_program");
    assert_contains(run_expecting(125, "cushion trace --virtual -o t.json --latency 5 true").err,
                    "no unit");
    assert_string_equal(run("cat t.json").out, "old\n");
    assert_contains(run_expecting(125, "cushion trace --virtual -o no/t.json touch ran").err,
                    "no/t.json");
    assert_contains(run_expecting(125, "cushion trace --virtual -o /dev/stdout touch ran").err,
                    "plain file");
    assert_contains(run_expecting(125, "cushion trace --virtual").err, "no program");
    run_expecting(1, "test -e ran");
}

static void full_disk_fails_the_run_but_not_the_program(void **state)
{
    (void)state;
    needs_virtual_gpu();
    const struct outcome outcome =
        trace(125, "", "sh -c 'trap \"\" XFSZ; ulimit -f 4; trace_cases launches && echo right'");
    assert_contains(outcome.err, "the trace is incomplete: cannot write");
    assert_string_equal(outcome.out, "right\n");
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(calls_are_joined_to_their_work),
        SCRATCH_TEST(simulator_replays_the_trace),
        SCRATCH_TEST(graph_nodes_belong_to_their_launch),
        SCRATCH_TEST(calibration_keeps_out_of_a_capture),
        SCRATCH_TEST(a_new_stream_gets_a_new_number),
        SCRATCH_TEST(synchronisation_names_its_gpu),
        SCRATCH_TEST(fence_and_injection_work_while_tracing),
        SCRATCH_TEST(threads_lose_no_call_when_buffers_fill),
        SCRATCH_TEST(killed_program_leaves_a_whole_trace),
        SCRATCH_TEST(program_that_skips_its_exit_handlers_loses_nothing),
        SCRATCH_TEST(a_batch_of_boxes_has_its_size),
        SCRATCH_TEST(processes_share_a_file_or_get_their_own),
        SCRATCH_TEST(another_profiler_is_named),
        SCRATCH_TEST(program_without_gpu_work_replaces_an_old_trace),
        SCRATCH_TEST(bad_input_is_refused_and_loses_nothing),
        SCRATCH_TEST(full_disk_fails_the_run_but_not_the_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
