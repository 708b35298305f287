/* This build, installed and packaged, as a newcomer meets it. from-clone.sh has the slow part. */
#include "support/test.h"

#define HERE "$SOURCE/tests/install/"

/* Into a folder that is then moved, so that nothing may depend on where it was. */
static void install(void)
{
    run_expecting(0, "cmake --install $BUILD --prefix $PWD/first && mv first prefix");
}

static void an_installation_does_the_main_job(void **state)
{
    (void)state;
    install();
    run_expecting(0, HERE "main-job.sh prefix $BUILD/programs");
    assert_string_equal(run_expecting(0, "prefix/bin/cushion --version").out,
                        "cushion " VERSION "\n");
    run_expecting(0, "grep -q '^## " VERSION "' prefix/share/doc/cushion/CHANGELOG.md");
}

static void destdir_stages_it_for_its_prefix(void **state)
{
    (void)state;
    run_expecting(0, "DESTDIR=$PWD/stage cmake --install $BUILD --prefix $PWD/opt");
    run_expecting(0, "test ! -e opt && test -x stage$PWD/opt/share/cushion/deploy/slurm/prolog");
    run_expecting(0, "grep -r \"^ExecStart=$PWD/opt/bin/cushion \" stage$PWD/opt/share/cushion");
    run_expecting(1, "grep -r $PWD/stage stage");
}

static void a_prefix_that_cannot_be_preloaded_is_refused(void **state)
{
    (void)state;
    assert_contains(run_expecting(2, "make -C $SOURCE install PREFIX=\"$PWD/my tools\"").err,
                    "no space");
    run_expecting(0, "test ! -e my && test ! -e 'my tools'");
}

static void the_package_needs_only_libc_and_does_the_main_job(void **state)
{
    (void)state;
    run_expecting(0, "cpack --config $BUILD/CPackConfig.cmake -B $PWD && dpkg-deb -x *.deb root");
    run_expecting(0, "dpkg-deb -f *.deb Depends | grep -xE 'libc6 \\(>= [0-9.]+\\)'");
    run_expecting(0, "grep -r '^ExecStart=/usr/bin/cushion ' root/usr/share/cushion");
    run_expecting(0, "test -f root/usr/share/man/man1/cushion.1.gz");
    run_expecting(0, HERE "main-job.sh root/usr $BUILD/programs");
}

static void only_the_release_can_set_a_card(void **state)
{
    (void)state;
    run_expecting(1, "grep -i '^CUSHION_CARD_CONTROL:.*=\\(on\\|1\\)' $BUILD/CMakeCache.txt");
    run_expecting(0, "make -n -C $SOURCE package | grep 'build-package .*CARD_CONTROL=ON'");
}

static void assert_the_consumer_works(const char *program)
{
    assert_string_equal(
        run_expecting(0, "prefix/bin/cushion run --virtual=2 --report r.json -- %s", program).out,
        "1 repaired, to 32\n");
    assert_string_equal(json_at("r.json", "/checkpoint/protected/0/kernel"), "\"fill\"");
}

static void a_consumer_builds_with_pkg_config(void **state)
{
    (void)state;
    install();
    run_expecting(0, "export PKG_CONFIG_PATH=prefix/lib/pkgconfig &&" NVCC " -cudart shared " HERE
                     "consumer/consumer.cu -o consumer -Xlinker -rpath=$PWD/prefix/lib"
                     " $(pkg-config --cflags --libs cushion-checkpoint cushion-verify)");
    assert_the_consumer_works("./consumer");
}

static void a_consumer_builds_with_find_package(void **state)
{
    (void)state;
    install();
    run_expecting(0, "cmake -S " HERE "consumer -B built -G Ninja -DCMAKE_PREFIX_PATH=$PWD/prefix"
                     " -DCMAKE_CUDA_COMPILER=" NVCC " -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared &&"
                     "cmake --build built");
    assert_the_consumer_works("built/consumer");
}

static void the_man_pages_have_every_option(void **state)
{
    (void)state;
    install();
    run_expecting(0,
                  "cd prefix/share/man/man1 && grep -qF 'cushion-run(1)' cushion.1 &&"
                  "test -f cushion-energy-run.1 && for page in *.1; do"
                  "  for flag in $($(basename $page .1 | tr - ' ') --help | grep -oP ' --\\K\\w+');"
                  "  do grep -qF -- '\\-\\-'$flag $page || exit; done;"
                  "done");
}

static void completion_follows_the_help(void **state)
{
    (void)state;
    static const struct {
        const char *line, *offered;
    } cases[] = {
        {"cushion c", "campaign check\n"},
        {"cushion map ", "add remove\n"},
        {"cushion map --gpu 0 re", "remove\n"},
        {"cushion map add ", "\n"},
        {"cushion energy re", "restore\n"},
        {"cushion energy plan --si", "--size\n"},
        {"cushion run --bad", "--bad-sm\n"},
        {"cushion check --bad", "\n"},
        {"cushion run --fence s", "sleep smart-wait\n"},
        {"cushion run --virtual --fence=ha", "handoff\n"},
        {"cushion trace -o no", "notes.txt\n"},
        {"cushion simulate --link ethernet no", "notes.txt\n"},
        {"cushion run --virtual=8 --bad-sm 7 -- sha256", "sha256sum\n"},
        {"cushion run --fence=off cushion ma", "map\n"},
        {"cushion run ./harmful --bad", "\n"},
    };
    install();
    run_expecting(0, "touch notes.txt && echo 'touch harmed' >harmful && chmod +x harmful");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(run(HERE "complete.sh $PWD/prefix '%s'", cases[i].line).out,
                            cases[i].offered);
    run_expecting(0, "test ! -e harmed");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(an_installation_does_the_main_job),
        SCRATCH_TEST(destdir_stages_it_for_its_prefix),
        SCRATCH_TEST(a_prefix_that_cannot_be_preloaded_is_refused),
        SCRATCH_TEST(the_package_needs_only_libc_and_does_the_main_job),
        SCRATCH_TEST(only_the_release_can_set_a_card),
        SCRATCH_TEST(a_consumer_builds_with_pkg_config),
        SCRATCH_TEST(a_consumer_builds_with_find_package),
        SCRATCH_TEST(the_man_pages_have_every_option),
        SCRATCH_TEST(completion_follows_the_help),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
