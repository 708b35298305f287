/* The profile's arithmetic, its search and its file, with no card. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/random.h"
#include "card/near.h"
#include "energy/fitness.h"
#include "energy/governor.h"
#include "energy/profile_file.h"

static double uniform(uint64_t *random)
{
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

/* Follows the search on a card whose trials fail with these odds. */
static void descend(struct subject *subject, unsigned vmin, unsigned vsafe, double fatal_odds,
                    uint64_t *random)
{
    unsigned fatal = LEVEL_LIMIT;
    for (struct errand errand; (errand = subject_next_errand(subject, LEVEL_LIMIT)).trials;) {
        assert_true(errand.level < fatal && errand.level <= subject->level_count);
        struct level *level = &subject->levels[errand.level];
        subject->level_count += errand.level == subject->level_count;
        for (unsigned i = 0; i < errand.trials && errand.level < fatal; i++) {
            if (errand.level > vsafe && uniform(random) < fatal_odds) {
                level->trials[ENDING_HANG]++;
                fatal = errand.level;
                continue;
            }
            level->trials[errand.level > vmin && uniform(random) < 0.15]++;
            level->spent.seconds += 5;
            level->spent.joules += 5 * (200.0 - 2 * errand.level);
            level->celsius = 70;
        }
    }
}

static void the_search_settles_every_level_between_the_limits(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int card = 0; card < 300; card++) {
        struct subject subject = {.runs = 100};
        const unsigned vmin = (unsigned)(random_next(&random) % 70);
        const unsigned vsafe = vmin + (unsigned)(random_next(&random) % 5);
        /* Rare fatal trials let it pass VsafeMin on the way down. */
        descend(&subject, vmin, vsafe, card % 2 ? 1 : 0.15, &random);
        assert_int_equal(subject_vmin(&subject), vmin < LEVEL_LIMIT ? vmin : LEVEL_LIMIT - 1);
        assert_int_equal(subject_vsafe(&subject), vsafe < LEVEL_LIMIT ? vsafe : LEVEL_LIMIT - 1);
        for (unsigned level = subject_vmin(&subject); level <= subject_vsafe(&subject); level++)
            assert_int_equal(level_trials(&subject.levels[level]), 100);
    }
}

static void the_rate_follows_the_papers_equations(void **state)
{
    (void)state;
    struct subject subject = {.level_count = 2, .levels = {{{10}, {50, 0}}, {{60, 40}, {500, 0}}}};
    const struct proportion rate = subject_rate(&subject, 1);
    assert_near(rate.share, -log(0.6) / 5, 1e-12);
    assert_near(rate.low, -log(1 - 0.3094) / 5, 1e-4);
    assert_near(rate.high, -log(1 - 0.4980) / 5, 1e-4);
}

static struct governor *made_up_card(void)
{
    static struct governor governor;
    memset(&governor, 0, sizeof governor);
    governor.profile = (struct profile){"GPU-1", "580", ROUTE_OFFSET, 1400,  300000,
                                        0,       15,    LEVEL_LIMIT,  0.003, .subject_count = 1};
    struct subject *products = governor.profile.subjects;
    *products = (struct subject){SUBJECT_FP32,
                                 "fp32 products",
                                 .fingerprint = UINT64_MAX,
                                 .runs = 100,
                                 .timing_count = 2,
                                 .timings = {{1000, 0.0011, 0.0012}, {2000, 0.0081, 0.0085}}};
    descend(products, 8, 11, 1, &(uint64_t){2});
    governor_start(&governor, SCHEME_BEST, -1);
    return &governor;
}

static void plans_by_size(void **state)
{
    (void)state;
    struct governor *governor = made_up_card();
    const struct time_model time = subject_time_model(governor->profile.subjects);
    assert_near(time.a, 1e-12, 1e-20);
    assert_near(time.b, 1e-4, 1e-12);

    const struct product_shape small = square_shape(2000), large = square_shape(10000);
    assert_int_equal(governor_plan(governor, SUBJECT_FP32, &small).panels, 0);
    assert_int_equal(governor_plan(governor, SUBJECT_FP64, &large).panels, 0);
    const struct plan plan = governor_plan(governor, SUBJECT_FP32, &large);
    assert_int_equal(plan.level, 11);
    assert_int_equal(plan.panels, 1);
    assert_near(plan.faults.share, subject_rate(governor->profile.subjects, 11).share * 1.0001,
                1e-9);

    /* Repairs grow with the square of a panel's faults, so panels pay in the end. */
    const struct product_shape deep = {5e4, 5e4, 1e9, 1, 1000, false};
    assert_true(governor_plan(governor, SUBJECT_FP32, &deep).panels > 1);
}

static void a_card_that_keeps_to_its_profile_is_left_at_its_level(void **state)
{
    (void)state;
    struct governor *governor = made_up_card();
    const struct product_shape shape = square_shape(20000);
    const struct plan plan = governor_plan(governor, SUBJECT_FP32, &shape);
    uint64_t random = 3;
    for (int product = 0; product < 2000; product++) {
        uint64_t faults = 0;
        for (double left = plan.faults.share; (left += log(uniform(&random))) > 0;)
            faults++;
        governor_note(governor, &plan, faults);
    }
    assert_int_equal(governor_plan(governor, SUBJECT_FP32, &shape).level, plan.level);
    /* All that good time does not excuse it afterwards. */
    for (int product = 0; product < 5; product++)
        governor_note(governor, &plan, 3);
    assert_int_equal(governor_plan(governor, SUBJECT_FP32, &shape).level, plan.level - 1);
}

static void a_profile_survives_its_file(void **state)
{
    (void)state;
    const struct profile *profile = &made_up_card()->profile;
    static struct profile loaded;
    struct error error;
    run_expecting(0, "mkdir -p state/energy");
    assert_true(profile_save(profile, &error));
    run_expecting(0, "sed -i 's/$/\\r/' state/energy/GPU-1.offset.json");
    assert_true(profile_load("state/energy/GPU-1.offset.json", &loaded, &error));
    assert_true(profile_save(&loaded, &error));
    assert_memory_equal(loaded.subjects[0].levels, profile->subjects[0].levels,
                        sizeof loaded.subjects[0].levels);
    assert_true(loaded.subjects[0].fingerprint == UINT64_MAX);

    assert_true(profile_load(run("printf %%s $SOURCE/tests/fuzz/profile/version1.json").out,
                             &loaded, &error));
    assert_int_equal(subject_vsafe(profile_products(&loaded, SUBJECT_FP32)), 15);
}

/* No NVML is loaded here, which counts as a real one. */
static void a_test_build_cannot_set_a_real_card(void **state)
{
    (void)state;
    struct error error;
    assert_false(fitness_check_build(&error));
    assert_contains(error.message, "CUSHION_CARD_CONTROL=ON");
    assert_string_equal(run("grep -lE 'nvmlDevice(Set|Reset)' $BUILD/bin/cushion "
                            "$BUILD/lib/cushion/{gemm-load,libcushion-preload.so}")
                            .out,
                        "");
}

enum {
    NO_NAMESPACES = 77
};

static int status_of_child(int (*work)(void))
{
    int status = 0;
    const pid_t child = fork();
    if (child == 0)
        _exit(work());
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

static int ask_about_a_real_card(void)
{
    struct error error;
    return fitness_check_card(NULL, ROUTE_OFFSET, 0, NULL, &error) ||
           !strstr(error.message, "--pid=host");
}

static int ask_from_a_container(void)
{
    return unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0 ? status_of_child(ask_about_a_real_card)
                                                      : NO_NAMESPACES;
}

static void a_real_card_is_refused_where_its_users_are_hidden(void **state)
{
    (void)state;
    const int status = status_of_child(ask_from_a_container);
    if (status == NO_NAMESPACES)
        skip();
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_search_settles_every_level_between_the_limits),
        cmocka_unit_test(the_rate_follows_the_papers_equations),
        cmocka_unit_test(plans_by_size),
        cmocka_unit_test(a_card_that_keeps_to_its_profile_is_left_at_its_level),
        cmocka_unit_test(a_real_card_is_refused_where_its_users_are_hidden),
        SCRATCH_TEST(a_profile_survives_its_file),
        SCRATCH_TEST(a_test_build_cannot_set_a_real_card),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
