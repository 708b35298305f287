/* The fence reaches every process of a run and every GPU of a process, and gets along with others.
 */
#include <stdio.h>

#include "fenced.h"

static void the_fault_map_is_obeyed(void **state)
{
    (void)state;
    run_faulty(1, "7", "", "fence_cases null_stream");
    run_expecting(0, "cushion map %s add 7", gpu_options);
    run_faulty(0, "7", "", "fence_cases null_stream");
    run_faulty(0, "7,10", "--bad-sm 10", "fence_cases null_stream");
    run_faulty(1, "7", "--fence off", "fence_cases null_stream");
}

static void each_gpu_has_its_own_map(void **state)
{
    (void)state;
    needs_virtual_gpu();
    run_expecting(0, "cushion map %s --virtual-gpus 2 --gpu 1 add 7", gpu_options);
    const char *two = "--virtual-gpus 2";
    run_faulty(0, "7", two, "fence_cases second_gpu");
    run_faulty(1, "7", two, "fence_cases null_stream");
    run_faulty(0, "7", two, "env CUDA_VISIBLE_DEVICES=1 fence_cases null_stream");
    run_faulty(0, "7", two, "env CUDA_VISIBLE_DEVICES=1,0 fence_cases null_stream");
    run_faulty(1, "7", two, "env CUDA_VISIBLE_DEVICES=1,0 fence_cases second_gpu");
}

static void blocking_copies_keep_their_order_with_other_gpus(void **state)
{
    (void)state;
    needs_virtual_gpu();
    assert_fenced("env CUSHION_VIRTUAL_GPUS=2 fence_cases", "peer_copy", "7");
}

#define WITH_PLUGIN "env PLUGIN=$BUILD/programs/libplugin.so driver_cases"

static void plugins_are_fenced(void **state)
{
    (void)state;
    assert_fenced(WITH_PLUGIN, "plugin", "7");
    assert_fenced(WITH_PLUGIN, "kernels_wait_for_a_late_plugin", "7");
}

static void deeply_bound_plugins_are_fenced(void **state)
{
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* ASan refuses RTLD_DEEPBIND */
#endif
    assert_fenced(WITH_PLUGIN, "deeply_bound_plugin", "7");
}

static void stubs_and_renamed_libraries_still_work(void **state)
{
    (void)state;
    /* Without the virtual GPU's preloaded libraries, which would answer in the stub's place. */
    run_faulty(0, "7", "--bad-sm 7",
               "sh -c 'LD_PRELOAD=${LD_PRELOAD%%preload.so*}preload.so exec stub_user'");
}

static void children_stay_fenced(void **state)
{
    (void)state;
    assert_fenced("sh -c 'fence_cases \"$@\"; exit' sh", "null_stream", "7");
    static const char *const ways[] = {"execve", "execle", "fexecve", "posix_spawn",
                                       "execvp", "execlp", "system",  "popen"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        char starter[128];
        snprintf(starter, sizeof starter, "starter %s $BUILD/programs/driver_cases", ways[i]);
        assert_fenced(starter, "direct_link", "7");
    }
}

static void a_forked_child_does_no_harm(void **state)
{
    (void)state;
    assert_fenced("driver_cases", "forked_child", "7");
}

/* As a job script would set it. */
#define PRELOADED                                                                                  \
    "sh -c 'LD_PRELOAD=$BUILD/programs/libuser_preload.so exec driver_cases \"$@\"' sh"

static void the_users_own_preload_still_works(void **state)
{
    (void)state;
    assert_fenced(PRELOADED, "direct_link by_dlsym by_get_proc_address", "7");
    const struct outcome outcome =
        run_expecting(0,
                      "FAULTY_SMS=7 ASAN_OPTIONS=verify_asan_link_order=0 "
                      "LD_PRELOAD=$BUILD/programs/libuser_preload.so cushion run %s --bad-sm 7 -- "
                      "driver_cases direct_link",
                      gpu_options);
    assert_contains(outcome.out, "user preload");
    assert_contains(outcome.err, "user hook: cuLaunchKernel\n");
    assert_contains(run_faulty(0, "511", "", PRELOADED " direct_link").err,
                    "user hook: cuLaunchKernel_ptsz\n");
}

static void a_profiler_may_stand_in_for_the_driver(void **state)
{
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* ASan's library defines dlopen before either, and would be handed out instead */
#endif
    assert_fenced("sh -c 'LD_PRELOAD=$BUILD/programs/libprofiler.so exec driver_cases \"$@\"' sh",
                  "by_dlsym by_get_proc_address", "7");
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_fault_map_is_obeyed),
        SCRATCH_TEST(each_gpu_has_its_own_map),
        SCRATCH_TEST(blocking_copies_keep_their_order_with_other_gpus),
        SCRATCH_TEST(plugins_are_fenced),
        SCRATCH_TEST(deeply_bound_plugins_are_fenced),
        SCRATCH_TEST(stubs_and_renamed_libraries_still_work),
        SCRATCH_TEST(children_stay_fenced),
        SCRATCH_TEST(a_forked_child_does_no_harm),
        SCRATCH_TEST(the_users_own_preload_still_works),
        SCRATCH_TEST(a_profiler_may_stand_in_for_the_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
