/* What `cushion energy` will not do, by name and with nothing changed. */
#include <stdio.h>

#include "energy/setting.h"

static void assert_refused(const char *cause)
{
    const uint64_t changes = card_now().changes;
    assert_contains(run_expecting(125, ENERGY_RUN "-- touch started").err, cause);
    assert_contains(run_expecting(2, ENERGY("profile") "--apply --runs 31").err, cause);
    run_expecting(1, "test -e started || test -e %s", energy_file("journal.json"));
    assert_int_equal(card_now().changes, changes);
}

static void changes_nothing_without_apply(void **state)
{
    (void)state;
    use_profile("gtx980");
    const char *const commands[] = {ENERGY("run") "-- touch started",
                                    ENERGY("profile") "--precision ' FP64'",
                                    ENERGY("profile") "--route power-limit -- touch started"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_contains(run_expecting(0, "CUSHION_APPLY=1 %s", commands[i]).out, "Give --apply");
    run_expecting(1, "test -e started");
    assert_int_equal(card_now().changes, 0);
    assert_contains(run_expecting(0, ENERGY("run") "-- true").out, "n = 10000 at +225 MHz");
}

static void refuses_a_card_that_others_use(void **state)
{
    (void)state;
    use_profile("gtx980");
    run_expecting(0, ON_CARD "-- energy_job pause > out & "
                             "while [ ! -e paused ] && kill -0 $!; do sleep 0.01; done");
    assert_refused("1 other process uses the card");
    assert_contains(run_expecting(125, ENERGY("run") "-- true").err, "1 other process uses");
    run_expecting(0, "touch go; for i in $(seq 6000); do [ -s out ] || sleep 0.01; done");
}

static void refuses_a_card_that_cannot_be_set(void **state)
{
    (void)state;
    use_profile("gtx980,offsets=none");
    assert_refused("reports no offset range");
    use_card("gtx980,permission=denied");
    assert_refused("that needs root");
    use_card("gtx980");
    undervolt(30);
    assert_refused("already has a clock offset of +30 MHz");
}

static void refuses_a_stale_profile(void **state)
{
    (void)state;
    use_profile("gtx980,driver=590.1");
    assert_contains(run_expecting(125, ENERGY_RUN "-- true").err, "made under driver 580");
    assert_contains(run_expecting(2, ENERGY("plan") "--size 9").err, "stale");
    assert_contains(run_expecting(0, ENERGY("profile")).err, "a new one takes its place");

    use_card("gtx980");
    run_expecting(0, "cp %s state/energy/%s.offset.json", energy_file("offset.json"),
                  card_uuid_of(1, 16).text);
    assert_contains(run_expecting(125, ENERGY_RUN "--virtual-gpus 2 --gpu 1 -- true").err,
                    "of another card");
    assert_contains(run_expecting(125, ENERGY_RUN "--virtual-gpus 2 -- true").err, "name one");
    assert_contains(run_expecting(125, ENERGY_RUN "--route power-limit -- true").err, "no profile");
    assert_contains(run_expecting(2, ENERGY("plan") "--size 9 --precision fp64").err,
                    "no finished profile of fp64");
    assert_int_equal(card_now().changes, 0);
}

static void refuses_a_lower_power_limit_than_the_profiles(void **state)
{
    (void)state;
    use_profile("gtx980");
    assert_nvml(NVML(nvmlDeviceSetPowerManagementLimit)(gpu, 112000));
    assert_refused("a power limit of 180 W, and the card has 112 W");

    undervolt(0); /* the lock that a run would have set */
    run("timeout 3 " ON_CARD "-- energy_job kernels:20");
    assert_true(card_now().kernels_below_vmin > 0);
}

static void leave_journal(void)
{
    run_expecting(0, "echo '{\"version\": 1, \"offset_mhz\": 0}' > %s",
                  energy_file("journal.json"));
}

static void restores_from_a_read_only_disk(void **state)
{
    (void)state;
    const char *const read_only =
        "unshare -rm sh -c 'mount -o bind,ro state/energy state/energy && \"$@\"' -";
    use_profile("gtx980");
    if (run("%s true", read_only).status != 0)
        skip();
    run_expecting(0, "touch %s", energy_file("lock"));
    assert_contains(run_expecting(125, "%s " ENERGY("run") "--apply true", read_only).err,
                    "Read-only file system");
    assert_int_equal(card_now().changes, 0);

    undervolt(30);
    leave_journal();
    assert_contains(run_expecting(2, "%s " ENERGY("restore") "--apply", read_only).err,
                    "the card is restored, but");
    assert_int_equal(offset_now(), 0);
    assert_int_equal(card_now().settings.locked_mhz, 0);
}

static void undoes_a_journal_before_it_refuses(void **state)
{
    (void)state;
    static const struct {
        const char *card, *command;
        int status;
    } cases[] = {{"gtx980,driver=590.1", ENERGY_RUN "-- true", 125},
                 {"gtx980", ENERGY("profile") "--apply", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        use_profile(cases[i].card);
        undervolt(30);
        leave_journal();
        assert_contains(run_expecting(cases[i].status, "%s", cases[i].command).err,
                        "restored the settings");
        assert_restored();
    }
}

static void keeps_a_damaged_profile(void **state)
{
    (void)state;
    use_profile("gtx980");
    const char *profile = energy_file("offset.json");
    run_expecting(0, "sed -i 's/\"step\": 15/\"step\": \"15\"/' %s; cp %s before", profile,
                  profile);
    assert_refused("\"step\" is missing or out of range");
    run_expecting(0, "cmp before %s", energy_file("offset.json"));
    assert_contains(run_expecting(0, ENERGY("profile") "--fresh").out, "Would try fp32");

    /* As after a crash in mid-trial. */
    run_expecting(0, "echo '{\"version\": 1, \"level\": 3}' > %s", energy_file("trial.json"));
    leave_journal();
    run_expecting(0, ENERGY("restore") "--apply");
}

static void names_mistakes_in_the_command(void **state)
{
    (void)state;
    use_profile("gtx980");
    static const char *const cases[][2] = {
        {ENERGY("plan"), "--size 10000"},
        {ENERGY("plan") "--size 10k", "not a whole number"},
        {ENERGY("plan") "--size 9 --route volts", "offset, power-limit"},
        {ENERGY("profile") "--trial-time 1s", "from 2s"},
        {ENERGY("profile") "--compare out", "needs a program"},
        {ENERGY("profile") "--chart missing/chart.svg", "cannot write"},
        {ENERGY("profile") "--apply -- true", "never used CUDA"},
        {ENERGY("profile") "--apply -- sh -c 'energy_job kernels:1; date +%N'", "stdout differs"},
        {ENERGY("profile") "--apply -- sh -c 'energy_job kernels:1 > /dev/null'", "prints nothing"},
        {"cushion energy undervolt", "unknown command"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(run_expecting(2, "%s", cases[i][0]).err, cases[i][1]);
    run_expecting(127, ENERGY_RUN "-- no-such-program");
    assert_restored();
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        CARD_TEST(changes_nothing_without_apply),
        CARD_TEST(refuses_a_card_that_others_use),
        CARD_TEST(refuses_a_card_that_cannot_be_set),
        CARD_TEST(refuses_a_stale_profile),
        CARD_TEST(keeps_a_damaged_profile),
        CARD_TEST(names_mistakes_in_the_command),
        CARD_TEST(restores_from_a_read_only_disk),
        CARD_TEST(refuses_a_lower_power_limit_than_the_profiles),
        CARD_TEST(undoes_a_journal_before_it_refuses),
    };
    return cmocka_run_group_tests(tests, profile_once, forget_profile);
}
