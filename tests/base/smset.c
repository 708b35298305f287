/* SM sets against a plain array of flags, and their written form. */
#include "support/test.h"

#include <stdlib.h>

enum {
    ROUNDS = 2000
};

struct modelled {
    struct smset set;
    bool flags[SM_LIMIT];
};

static struct modelled random_set(unsigned short seed[3])
{
    struct modelled result = {0};
    const double density = erand48(seed) * erand48(seed) * 1.5;
    for (unsigned sm = 0; sm < SM_LIMIT; sm++) {
        result.flags[sm] = erand48(seed) < density;
        if (result.flags[sm])
            smset_add(&result.set, sm);
    }
    return result;
}

static void operations_agree_with_flags(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    for (int round = 0; round < ROUNDS; round++) {
        const struct modelled a = random_set(seed);
        const struct modelled b = random_set(seed);
        const struct smset either = smset_union(&a.set, &b.set);
        const struct smset both = smset_intersection(&a.set, &b.set);
        const struct smset only_a = smset_difference(&a.set, &b.set);
        unsigned common = 0;
        for (unsigned sm = 0; sm < SM_LIMIT; sm++) {
            assert_int_equal(smset_has(&either, sm), a.flags[sm] || b.flags[sm]);
            assert_int_equal(smset_has(&both, sm), a.flags[sm] && b.flags[sm]);
            assert_int_equal(smset_has(&only_a, sm), a.flags[sm] && !b.flags[sm]);
            common += a.flags[sm] && b.flags[sm];
        }
        assert_int_equal(smset_count(&both), common);
        assert_int_equal(smset_is_empty(&both), common == 0);
        assert_int_equal(smset_overlaps(&a.set, &b.set), common > 0);
    }
}

static void text_and_json_give_the_set_back(void **state)
{
    (void)state;
    unsigned short seed[3] = {4, 5, 6};
    for (int round = 0; round < ROUNDS; round++) {
        const struct smset set = random_set(seed).set;
        struct error error;
        struct smset again = {0};
        assert_int_equal(smset_parse(&again, smset_format(&set).text, &error),
                         !smset_is_empty(&set));
        assert_true(smset_equal(&again, &set));
        json_object *array = json_from_smset(&set);
        assert_true(json_to_smset(array, &again) && smset_equal(&again, &set));
        json_object_put(array);
    }
}

static void lists_are_read_as_people_type_them(void **state)
{
    (void)state;
    static const char *const spellings[] = {"3,7-9",       " 3, 7 - 9 ",  "3 7 8 9",
                                            "9,8,7,3,3",   "3,,7-9,\r\n", "3\r\n\r\n7-9",
                                            "003\t7-8,8-9"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct error error;
        struct smset set = {0};
        assert_true(smset_parse(&set, spellings[i], &error));
        assert_string_equal(smset_format(&set).text, "3,7-9");
    }
}

static void a_bad_list_is_named_and_changes_nothing(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "empty"},
        {" , ", "empty"},
        {"1,x", "at \"x\""},
        {"-1", "at \"-1\""},
        {"1-", "expected"},
        {"9-7", "backwards"},
        {"1.5", "at \".5\""},
        {"0x7", "at \"x7\""},
        {"1,512", "SM 512 does"},
        {"4294967297", "does not exist"},
        {"1-2-3", "at \"-3\""},
        {"99999999999999999999999", "does not exist"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        struct smset set = smset_first(1);
        assert_false(smset_parse(&set, cases[i][0], &error));
        assert_contains(error.message, cases[i][1]);
        assert_string_equal(smset_format(&set).text, "0");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operations_agree_with_flags),
        cmocka_unit_test(text_and_json_give_the_set_back),
        cmocka_unit_test(lists_are_read_as_people_type_them),
        cmocka_unit_test(a_bad_list_is_named_and_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
