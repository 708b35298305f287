/* `cushion check --scheduler`, and the naming of policies behind it. */
#include "support/gpu.h"

#include <stdlib.h>

#include "base/placement_rule.h"
#include "check/scheduler_policy.h"

enum {
    SMS = 12,
    BLOCKS_PER_SM = 3,
    BLOCKS = SMS * BLOCKS_PER_SM,
    LAUNCHES = 32,
};

static unsigned sms[LAUNCHES][BLOCKS];
static const struct placements seen = {SMS, BLOCKS_PER_SM, BLOCKS, LAUNCHES, &sms[0][0]};

#define FINDING_FOR(sm_of_block)                                                                   \
    ({                                                                                             \
        for (unsigned launch = 0; launch < LAUNCHES; launch++)                                     \
            for (unsigned block = 0; block < BLOCKS; block++)                                      \
                sms[launch][block] = (sm_of_block);                                                \
        policy_find(&seen, 0, BLOCKS);                                                             \
    })

static void equation_2_gives_the_papers_examples(void **state)
{
    (void)state;
    static const unsigned fits[] = {0, 2, 4, 6, 1, 3, 5, 7, 0, 1, 2, 3, 4, 5, 6, 7};
    for (unsigned block = 0; block < COUNT_OF(fits); block++) {
        assert_int_equal(fermi_first_wave_sm(block, 16, 8, 2), fits[block]);
        assert_int_equal(fermi_first_wave_sm(block, 17, 8, 2), fits[block % 8]);
    }
}

static void each_policy_gets_its_name(void **state)
{
    (void)state;
    const struct policy_finding found[] = {
        [POLICY_ORDER] = FINDING_FOR(block % SMS),
        [POLICY_EVEN_ODD] = FINDING_FOR(even_odd_sm(block, SMS)),
        [POLICY_EQUATION_2] = FINDING_FOR(fermi_first_wave_sm(block, BLOCKS, SMS, BLOCKS_PER_SM)),
        [POLICY_LEARNED] = FINDING_FOR(block / BLOCKS_PER_SM),
        [POLICY_RANDOM] = FINDING_FOR((block + launch) % SMS),
    };
    for (size_t policy = 0; policy < COUNT_OF(found); policy++) {
        assert_int_equal(found[policy].policy, policy);
        assert_int_equal(policy_of_all(&found[policy], 1), policy);
        assert_int_equal(found[policy].distinct, policy == POLICY_RANDOM ? SMS : 1);
    }
    assert_int_equal(policy_of_all(found, 2), POLICY_LEARNED);
    assert_int_equal(policy_of_all(found, COUNT_OF(found)), POLICY_RANDOM);
}

static void one_odd_launch_does_not_hide_a_placement(void **state)
{
    (void)state;
    const struct policy_finding found = FINDING_FOR((block / BLOCKS_PER_SM + !launch) % SMS);
    assert_int_equal(found.policy, POLICY_LEARNED);
    assert_int_equal(found.distinct, 2);
    assert_float_equal(found.repeat, (LAUNCHES - 2.0) / LAUNCHES, 1e-6);
    assert_int_equal(placements_usual_sm(&seen, 7), 2);
}

static double share_at(const char *pointer)
{
    return strtod(json_at("out.json", pointer), NULL);
}

static void the_virtual_fermi_follows_equation_2(void **state)
{
    (void)state;
    needs_virtual_gpu();
    static const int sizes[] = {7, 8, 33};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        run_expecting(0, "cushion check --scheduler --virtual=%d --json >out.json", sizes[i]);
        assert_contains(json_at("out.json", "/gpus/0/first_wave/policy"), "Equation2");
        run_expecting(0, "[ $(grep -c '\"Equation2\": 1.0000' out.json) = 5 ]");
        assert_contains(json_at("out.json", "/gpus/0/first_wave/grids/1/policy"), "Order");
        assert_contains(json_at("out.json", "/gpus/0/first_wave/grids/4/policy"), "EvenOdd");
        assert_true(share_at("/gpus/0/first_wave/grids/3/repeats") == 1);
        assert_contains(json_at("out.json", "/gpus/0/later_blocks/policy"), "Random");
    }
}

static void the_random_scheduler_repeats_only_by_chance(void **state)
{
    (void)state;
    needs_virtual_gpu();
    run_expecting(0, "cushion check --scheduler --virtual --virtual-scheduler random:3 --json "
                     ">out.json");
    assert_contains(json_at("out.json", "/gpus/0/first_wave/policy"), "Random");
    assert_string_equal(json_at("out.json", "/gpus/0/first_wave/grids/3/placements"), "32");
    assert_float_equal(share_at("/gpus/0/first_wave/grids/3/repeats"), 1 / 16.0, 0.02);
}

static void the_text_names_both_policies_and_nothing_is_recorded(void **state)
{
    (void)state;
    const char *text = run_expecting(0, "cushion check --scheduler %s", gpu_options).out;
    assert_contains(text, "\nFirst wave:   ");
    assert_contains(text, "\nLater blocks: Random");
    run_expecting(0, "[ ! -e state/maps ]");
}

static void it_takes_the_chosen_gpu_or_each(void **state)
{
    (void)state;
    needs_virtual_gpu();
#define TWO "cushion check --scheduler --virtual=1 --virtual-gpus 2 "
    assert_string_equal(run_expecting(0, TWO "| grep -o '^GPU .'").out, "GPU 0\nGPU 1\n");
    assert_string_equal(run_expecting(0, TWO "--gpu 1 | grep -o '^GPU .'").out, "GPU 1\n");
    assert_string_equal(run_expecting(2, TWO "--gpu 2").out, "");
    assert_contains(run_expecting(2, TWO "--inject unit=int").err, "--inject");
    assert_contains(run_expecting(2, TWO ">/dev/full").err, "cannot print");
}

int main(int argc, char **argv)
{
    gpu_options = "--virtual=8";
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equation_2_gives_the_papers_examples),
        cmocka_unit_test(each_policy_gets_its_name),
        cmocka_unit_test(one_odd_launch_does_not_hide_a_placement),
        SCRATCH_TEST(the_virtual_fermi_follows_equation_2),
        SCRATCH_TEST(the_random_scheduler_repeats_only_by_chance),
        SCRATCH_TEST(the_text_names_both_policies_and_nothing_is_recorded),
        SCRATCH_TEST(it_takes_the_chosen_gpu_or_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
