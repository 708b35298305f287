/* `cushion check` on SMs that crash, hang or write astray, and on faults that are no SM's. */
#include <string.h>

#include "check/blame.h"
#include "check/shorthand.h"

#define CHECK CHECK_ON(4)

static void an_sm_that_crashes_is_named_with_its_unit(void **state)
{
    (void)state;
    static const char *const quirks[] = {"", "no-green-contexts"};
    for (size_t i = 0; i < COUNT_OF(quirks); i++) {
        run_expecting(
            1, "CUSHION_VIRTUAL_QUIRKS=%s " CHECK_ON(3) "--inject sm=2,unit=int,bit=1" TO_JSON,
            quirks[i]);
        assert_gpu("faulty_sms", "[2]");
        assert_gpu("faults/0/symptom", "\"crash\"");
        assert_gpu("faults/0/unit", "\"int\"");
        assert_gpu("faults/0/bits", "[1]");
        assert_gpu("fenced", i == 0 ? "true" : "false");
    }
    run_expecting(1, "grep units state/maps/*.json");
}

static void an_sm_that_hangs_is_named(void **state)
{
    (void)state;
    run_expecting(
        1, "cushion check --virtual=3 --rounds 1 --timeout 1s --inject sm=1,unit=branch" TO_JSON);
    assert_gpu("faulty_sms", "[1]");
    assert_gpu("faults/0/symptom", "\"hang\"");
    assert_gpu("faults/0/unit", "\"branch\"");
}

static void the_others_are_still_tested(void **state)
{
    (void)state;
    run_expecting(1, CHECK_ON(5) "--inject 'sm=0,unit=address,bit=1;sm=3,unit=address,bit=40;"
                                 "sm=4,unit=tensor'" TO_JSON);
    assert_gpu("faulty_sms", "[0,3,4]");
    assert_gpu("incomplete", "null");
}

static void an_sm_that_writes_over_its_neighbours_is_blamed_alone(void **state)
{
    (void)state;
    for (int bit = 12; bit <= 14; bit++) {
        run_expecting(1, CHECK "--inject sm=2,unit=address,lane=9,bit=%d" TO_JSON, bit);
        assert_gpu("faulty_sms", "[2]");
        assert_gpu("card_fault", "null");
    }
}

static void an_sm_that_no_kernel_survives_is_named_with_its_pair(void **state)
{
    (void)state;
    run_expecting(1, SABOTAGED("dead-sm") "CUSHION_VIRTUAL_QUIRKS= " CHECK TO_JSON);
    assert_gpu("faulty_sms", "[2,3]");
    assert_gpu("fenced", "true");
    run_expecting(2,
                  SABOTAGED("dead-sm") "CUSHION_VIRTUAL_QUIRKS=no-green-contexts " CHECK TO_JSON);
    assert_contains(json_at("check.json", "/gpus/0/incomplete"), "could not be traced to an SM");
}

static void a_crash_on_every_sm_is_not_recorded(void **state)
{
    (void)state;
    run_expecting(1, CHECK "--allow-fenced --inject unit=address,bit=1" TO_JSON);
    assert_gpu("card_fault", "\"all SMs\"");
    assert_string_equal(mapped_sms(4), "[]");
}

static void a_launch_that_only_waits_is_no_fault(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {CHECK_ON(2) "--timeout 1s", "a hang in test int could not be traced to an SM"},
        {CHECK "--timeout 300ms", "cannot tell a hang from a slow launch"},
        {"CUSHION_VIRTUAL_QUIRKS=mps " CHECK "--timeout 1s", "GPU 0: busy: under MPS"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(run_expecting(2, SABOTAGED("held") "%s --brief", cases[i][0]).out,
                        cases[i][1]);
}

static void an_isolated_sm_stays_recorded_if_the_check_is_stopped(void **state)
{
    (void)state;
    run_expecting(0, CHECK "--rounds 1000000 --inject sm=1,unit=address,bit=1 &"
                           "until [[ -e $(echo state/maps/*.json) ]] || ((SECONDS > 60)); do "
                           "sleep 0.1; done; kill $!");
    assert_string_equal(mapped_sms(4), "[1]");
}

static void an_error_that_follows_an_address_is_not_recorded(void **state)
{
    (void)state;
    run_expecting(1, SABOTAGED("bad-cell") CHECK "--allow-fenced" TO_JSON);
    assert_gpu("card_fault", "\"address\"");
    assert_string_equal(mapped_sms(4), "[]");
}

static void faulty_sms_do_not_win_or_block_a_vote(void **state)
{
    (void)state;
    run_expecting(1, CHECK_ON(5) "--inject sm=0-2,unit=sfu,bit=2" TO_JSON);
    assert_gpu("faulty_sms", "[0,1,2]");
    assert_gpu("incomplete", "null");
    run_expecting(2, CHECK "--inject sm=0-1,unit=sfu,kernel=check_sfu" TO_JSON);
    assert_contains(json_at("check.json", "/gpus/0/incomplete"), "no majority");
}

static void seeded_faults_are_found_on_the_right_sm(void **state)
{
    (void)state;
    /* Eleven, because the twelfth unit is the branch, whose hangs take time. */
    const char *out =
        run_expecting(0, "JOBS=1 CUSHION_ROUNDS=1 $SOURCE/bench/check/virtual 11 7 | cut -c1-5")
            .out;
    assert_int_equal(strlen(out), 11 * strlen("found\n"));
    assert_null(strpbrk(out, "mb")); /* missed, blamed */
}

/* As seen on a real GPU: the register test counts a little, and so fails once in a while. */
static void a_faint_failure_does_not_decide_the_unit(void **state)
{
    (void)state;
    static struct sm_evidence evidence;
    FOR_EACH_TEST (id, ~tests_with(BARE) & ~TEST_BIT(TEST_fill)) {
        evidence.failed |= TEST_BIT(id);
        evidence.tallies[id][STAGE_LONG] =
            (struct tally){.results = 1000000000, .wrong = id == TEST_register ? 2 : 1000};
    }
    struct blame blame = blame_units(&evidence);
    assert_int_equal(blame.count, 1);
    assert_int_equal(blame.faults[0].unit, SM_INT);
    evidence.tallies[TEST_register][STAGE_LONG].wrong = 1000;
    blame = blame_units(&evidence);
    assert_int_equal(blame.faults[0].unit, SM_REGISTER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(an_sm_that_crashes_is_named_with_its_unit),
        SCRATCH_TEST(an_sm_that_hangs_is_named),
        SCRATCH_TEST(the_others_are_still_tested),
        SCRATCH_TEST(an_sm_that_writes_over_its_neighbours_is_blamed_alone),
        SCRATCH_TEST(an_sm_that_no_kernel_survives_is_named_with_its_pair),
        SCRATCH_TEST(a_crash_on_every_sm_is_not_recorded),
        SCRATCH_TEST(a_launch_that_only_waits_is_no_fault),
        SCRATCH_TEST(an_isolated_sm_stays_recorded_if_the_check_is_stopped),
        SCRATCH_TEST(an_error_that_follows_an_address_is_not_recorded),
        SCRATCH_TEST(faulty_sms_do_not_win_or_block_a_vote),
        cmocka_unit_test(a_faint_failure_does_not_decide_the_unit),
        SCRATCH_TEST(seeded_faults_are_found_on_the_right_sm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
