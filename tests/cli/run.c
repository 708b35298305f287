/* What `cushion run` checks before it starts a program, and what the program starts with. */
#include "cli/cli.h"

#include <string.h>

#define HELLO "printf '#include <stdio.h>\\nint main(void){puts(\"ran\");}' | gcc -x c - "

static void assert_refused(int status, const char *command, const char *cause)
{
    const struct outcome outcome = run_expecting(status, "%s", command);
    assert_contains(outcome.err, cause);
    assert_string_equal(outcome.out, "");
}

static void help_and_version_go_to_stdout(void **state)
{
    (void)state;
    assert_contains(run_expecting(0, "cushion --help").out, "Run a CUDA program");
    assert_contains(run_expecting(0, "cushion --version").out, "cushion 0.");
    assert_contains(run_expecting(0, "cushion run --help").out, "--virtual[=SMS]");
    assert_contains(run_expecting(0, "cushion map --help").out, "--reason=TEXT");
    assert_refused(2, "cushion", "Commands:");
    assert_refused(2, "cushion walk", "unknown command \"walk\"");
}

static void bad_input_is_named_and_the_program_does_not_run(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {RUN, "no program"},
        {RUN "--frobnicate echo ran", "unrecognized option"},
        {RUN "--bad-sm 16 echo ran", "SM 16 does not exist"},
        {RUN "--bad-sm 0-7 --bad-sm 8-15 echo ran", "every SM"},
        {RUN "--bad-sm seven echo ran", "--bad-sm: expected an SM number"},
        {RUN "--bad-sm '' echo ran", "--bad-sm: the value is empty"},
        {"CUSHION_BAD_SM=99 " RUN "--bad-sm 1 echo ran", "SM 99 does not exist"},
        {RUN "--fence strong echo ran", "not one of auto"},
        {RUN "--gpu 1 echo ran", "GPU 1 does not exist"},
        {RUN "--gpu GPU-01234567-89ab-cdef-0123-456789abcdef echo ran", "of a visible GPU"},
        {RUN "--report missing/r.json echo ran", "--report: cannot write missing/r.json"},
        {RUN "--report . echo ran", "Is a directory"},
        {RUN "--virtual=0 echo ran", "--virtual: \"0\""},
        {RUN "--virtual-gpus 65 echo ran", "--virtual-gpus"},
        {"cushion run --virtual-gpus 2 echo ran", "needs --virtual"},
        {"CUDA_VISIBLE_DEVICES=-1 cushion run echo ran", "no GPU"},
        {"CUDA_VISIBLE_DEVICES=-1 " RUN "echo ran", "no GPU"},
        {MAP "add 0-7 >/dev/null; " RUN "--bad-sm 8-15 echo ran", "every SM"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(125, cases[i][0], cases[i][1]);
}

static void a_program_that_cannot_be_preloaded_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {HELLO "-static -o p", "statically linked"},
        {HELLO "-static-pie -o p", "statically linked"},
        {HELLO "-o p && chmod u+s p", "is setuid"},
        {HELLO "-o p && chmod g+s p", "is setgid"},
        {HELLO "-o p && printf '\\1' | dd of=p bs=1 seek=4 conv=notrunc", "another word size"},
    };
    run_expecting(0, "echo \"#! $PWD/p -x\" > s; echo \"#!$PWD/s\" > nested;"
                     "echo '#!/usr/bin/env p' > by-env; chmod +x s nested by-env");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        run_expecting(0, "rm -f p; %s", cases[i][0]);
        assert_refused(125, RUN "./p", cases[i][1]);
        assert_refused(125, RUN "./s", "the interpreter of ./s");
        assert_refused(125, RUN "./nested", cases[i][1]);
        assert_refused(125, "PATH=$PATH:$PWD " RUN "by-env", cases[i][1]);
    }
}

static void a_program_with_file_capabilities_is_refused(void **state)
{
    (void)state;
    if (run(HELLO "-o p && unshare --map-root-user /sbin/setcap cap_net_raw+p p").status != 0)
        skip();
    assert_refused(125, RUN "./p", "has file capabilities");
}

static void a_program_that_cannot_start_has_the_shells_status(void **state)
{
    (void)state;
    run_expecting(0, "echo true > plain; echo '#!/no/such' > lost; printf '#!/bin/sh\\r\\n' > dos;"
                     "echo \"#!$PWD/loop\" > loop; printf 'a\\0b' > junk; head -c 70 /bin/sh > cut;"
                     "chmod +x lost dos loop junk cut");
    assert_refused(127, RUN "no-such-program", "cannot run no-such-program");
    assert_refused(127, RUN "./missing", "No such file");
    assert_refused(127, RUN "''", "No such file");
    assert_refused(127, RUN "./lost", "/no/such");
    assert_refused(127, RUN "./dos", "carriage return");
    assert_refused(126, RUN "./plain", "Permission denied");
    assert_refused(126, "PATH=$PATH: " RUN "plain", "Permission denied");
    assert_refused(126, RUN "/tmp", "Is a directory");
    assert_refused(126, RUN "./loop", "Too many levels");
    assert_refused(126, RUN "./junk", "Exec format error");
    assert_refused(126, RUN "./cut", "Exec format error");
}

static void scripts_and_the_loader_run_with_their_arguments(void **state)
{
    (void)state;
    run_expecting(0, "echo 'printf \"[%%s]\" \"$@\"' > bare; : > empty; chmod +x bare empty");
    assert_string_equal(run_expecting(0, RUN "./bare --help '' -- 'a b'").out,
                        "[--help][][--][a b]");
    assert_string_equal(run_expecting(0, RUN "-- ./bare --virtual").out, "[--virtual]");
    run_expecting(0, RUN "./empty");
    run_expecting(0, RUN "$(ldd /bin/true | grep -o '/[^ ]*/ld-[^ ]*') /bin/true");
}

static void our_library_comes_first_and_once_and_the_users_stay(void **state)
{
    (void)state;
    const char *out = run_expecting(0, "gcc -shared -x c /dev/null -o a.so; cp a.so b.so;"
                                       "ASAN_OPTIONS=verify_asan_link_order=0 "
                                       "LD_PRELOAD='./a.so ./b.so' " RUN RUN "printenv LD_PRELOAD |"
                                       "tr : '\\n' | grep -v libasan | xargs basename -a")
                          .out;
    assert_ptr_equal(strstr(out, "libcushion-preload.so\n"), out);
    assert_null(strstr(out + 1, "libcushion-preload.so"));
    assert_null(strstr(strstr(out, "libcuda.so.1") + 1, "libcuda.so.1"));
    assert_contains(out, "libcushion-preload.so\na.so\nb.so\n");
}

static void a_users_asan_program_starts(void **state)
{
    (void)state;
    run_expecting(0, HELLO "-fsanitize=address -o p");
    assert_string_equal(run_expecting(0, RUN "./p").out, "ran\n");
    assert_contains(run_expecting(0, "ASAN_OPTIONS=exitcode=9 " RUN "printenv ASAN_OPTIONS").out,
                    "exitcode=9:verify_asan_link_order=0\n");
}

static void options_mean_the_same_wherever_the_program_goes(void **state)
{
    (void)state;
    run_expecting(0, "test $(" RUN "--state-dir here printenv CUSHION_STATE_DIR) = $(pwd -P)/here");
    run_expecting(0, "test $(" RUN "--virtual-gpus 2 --gpu 1 printenv CUSHION_GPU) = " UUID(1));
    assert_refused(125, RUN "--virtual-gpus 2 --bad-sm 3 --gpu 0 " RUN "--gpu 1 echo ran",
                   "the enclosing run");
}

static void an_installation_works_unless_the_loader_cannot_name_it(void **state)
{
    (void)state;
    run_expecting(0, "mkdir good; cp -a \"$BUILD\"/{bin,lib} good; ln -s good/bin/cushion link");
    assert_contains(run_expecting(0, "./link run --virtual printenv LD_PRELOAD").out,
                    "/good/lib/cushion/libcushion-preload.so");
    assert_refused(125, "mv good 'a b'; 'a b'/bin/" RUN "echo ran", "LD_PRELOAD cannot carry");
    assert_refused(125, "mv 'a b' c; rm c/lib/cushion/libcushion-*; c/bin/" RUN "echo ran",
                   "libcushion-preload.so: No such file");
    assert_refused(125, "touch c/lib/cushion/libcushion-preload.so; c/bin/" RUN "echo ran",
                   "is damaged");
}

static void the_gpu_list_is_cached_but_never_refuses_a_run(void **state)
{
    (void)state;
#define EDIT_CACHE(script) "sed -i '" script "' state/cache/gpus-*.json; "
#define RENAME EDIT_CACHE("s/\"name\": \"/&Cached /")
#define NAME_WITH(options) RUN "--report /dev/stdout " options " true | grep -c Cached"
    run_expecting(0, RUN "true");
    assert_string_equal(run(RENAME NAME_WITH("")).out, "1\n");
    assert_string_equal(run("CUDA_VISIBLE_DEVICES=0 " NAME_WITH("")).out, "0\n");
    assert_string_equal(run(NAME_WITH("--virtual=8")).out, "0\n");
    assert_string_equal(run(NAME_WITH("--gpu 0")).out, "0\n");
    assert_string_equal(run(RENAME EDIT_CACHE("s/\"boot\": \"/&x/") NAME_WITH("")).out, "0\n");
    run_expecting(0, EDIT_CACHE("s/\"sm_count\": 16/\"sm_count\": 4/") RUN "--bad-sm 9 true");
    run_expecting(0, EDIT_CACHE("s/GPU-/..\\//") RUN "true");
    run_expecting(0, EDIT_CACHE("3,$d") RUN "true");
    run_expecting(0, "rm -r state/cache; touch state/cache; " RUN "true");
}

static void the_tool_does_not_load_the_driver(void **state)
{
    (void)state;
    assert_string_equal(run(RUN "sh -c 'grep -c libcuda /proc/$PPID/maps'").out, "0\n");
}

static void the_virtual_gpu_wins_over_a_programs_rpath(void **state)
{
    (void)state;
    run_expecting(0, "echo 'int cuDriverGetVersion(int *v){return 77;}' |"
                     "gcc -shared -x c - -Wl,-soname,libcuda.so.1 -o libcuda.so.1 &&"
                     "echo 'int cuDriverGetVersion(int *), v;"
                     "int main(void){return cuDriverGetVersion(&v);}' |"
                     "gcc -x c - -L. -l:libcuda.so.1 -Wl,--disable-new-dtags,-rpath,$PWD -o p");
    run_expecting(77, "LD_LIBRARY_PATH=\"$BUILD\"/lib/cushion/virtual ./p");
    run_expecting(0, RUN "./p");
}

static void a_static_runtime_is_told_the_flag_that_it_needs(void **state)
{
    (void)state;
    assert_refused(125, "strip -o p \"$BUILD\"/programs/cli_static_runtime; " RUN "./p",
                   "-cudart shared");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(help_and_version_go_to_stdout),
        SCRATCH_TEST(bad_input_is_named_and_the_program_does_not_run),
        SCRATCH_TEST(a_program_that_cannot_be_preloaded_is_refused),
        SCRATCH_TEST(a_program_with_file_capabilities_is_refused),
        SCRATCH_TEST(a_program_that_cannot_start_has_the_shells_status),
        SCRATCH_TEST(scripts_and_the_loader_run_with_their_arguments),
        SCRATCH_TEST(our_library_comes_first_and_once_and_the_users_stay),
        SCRATCH_TEST(a_users_asan_program_starts),
        SCRATCH_TEST(options_mean_the_same_wherever_the_program_goes),
        SCRATCH_TEST(an_installation_works_unless_the_loader_cannot_name_it),
        SCRATCH_TEST(the_gpu_list_is_cached_but_never_refuses_a_run),
        SCRATCH_TEST(the_tool_does_not_load_the_driver),
        SCRATCH_TEST(the_virtual_gpu_wins_over_a_programs_rpath),
        SCRATCH_TEST(a_static_runtime_is_told_the_flag_that_it_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
