/* Option values, and the messages and user text that go with them. */
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/fence_mode.h"
#include "base/options.h"
#include "base/user_text.h"

static struct error error;

static void set(enum option_id id, const char *value)
{
    assert_true(option_set(id, value, &error));
}

static void repeated_options_add_up_and_others_replace(void **state)
{
    (void)state;
    setenv("CUSHION_BAD_SM", "3", 1);
    set(OPTION_BAD_SM, "7-9");
    assert_string_equal(option_get(OPTION_BAD_SM), "3,7-9");
    set(OPTION_GPU, "0");
    set(OPTION_GPU, "1");
    assert_string_equal(getenv("CUSHION_GPU"), "1");
    set(OPTION_GPU, " \r\n");
    assert_null(option_get(OPTION_GPU));
}

static void remembered_options_outlive_the_environment(void **state)
{
    (void)state;
    setenv("CUSHION_STATE_DIR", "/kept", 1);
    options_remember();
    unsetenv("CUSHION_STATE_DIR");
    assert_string_equal(option_get(OPTION_STATE_DIR), "/kept");
    assert_null(options_variable("CUSHION_STATE"));
    set(OPTION_STATE_DIR, "");
    assert_null(option_get(OPTION_STATE_DIR));
}

static void switches_know_the_words_for_off(void **state)
{
    (void)state;
    static const char *const off[] = {"", "0", "False", " NO ", "off\r"};
    for (size_t i = 0; i < COUNT_OF(off); i++) {
        set(OPTION_JSON, off[i]);
        assert_false(option_is_on(OPTION_JSON));
    }
    set(OPTION_JSON, "yes");
    assert_true(option_is_on(OPTION_JSON));
}

static void numbers_are_whole_and_in_range(void **state)
{
    (void)state;
    long number = 0;
    set(OPTION_VIRTUAL, " 08\r");
    assert_true(option_number(OPTION_VIRTUAL, 1, 512, &number, &error));
    static const char *const bad[] = {"0", "513", "1.5", "8x", "x", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        set(OPTION_VIRTUAL, bad[i]);
        assert_false(option_number(OPTION_VIRTUAL, 1, 512, &number, &error));
        assert_contains(error.message, "--virtual");
    }
    assert_int_equal(number, 8);
}

static void the_fence_mode_is_one_of_its_names(void **state)
{
    (void)state;
    struct fence_options fence;
    set(OPTION_FENCE, "");
    assert_true(fence_options_read(&fence, &error) && fence.mode == FENCE_AUTO);
    set(OPTION_FENCE, " Partition\r");
    assert_true(fence_options_read(&fence, &error) && fence.mode == FENCE_PARTITION);
    set(OPTION_FENCE, "offf");
    assert_false(fence_options_read(&fence, &error));
    assert_contains(error.message, "auto, partition");
}

static void errors_gain_context_and_never_overflow(void **state)
{
    (void)state;
    assert_false(error_set(&error, "cause %d", 1));
    assert_false(error_wrap(&error, "step %d", 2));
    assert_string_equal(error.message, "step 2: cause 1");
    error_wrap(&error, "%5000s", "");
    assert_int_equal(strlen(error.message), sizeof error.message - 1);
}

static void user_text_stays_text(void **state)
{
    (void)state;
    static const char text[] = "caf\xC3\xA9 \xFF\xC3\n\x1B[2J\xC2\x9B\xED\xA0\x80";
    json_object *string = user_text_json(text);
    assert_string_equal(json_object_get_string(string), "caf\xC3\xA9 ??\n\x1B[2J\xC2\x9B???");
    json_object_put(string);

    char printed[64] = "";
    FILE *stream = fmemopen(printed, sizeof printed, "w");
    user_text_print(text, stream);
    fclose(stream);
    assert_string_equal(printed, "caf\xC3\xA9 ????[2J?????");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeated_options_add_up_and_others_replace),
        cmocka_unit_test(remembered_options_outlive_the_environment),
        cmocka_unit_test(switches_know_the_words_for_off),
        cmocka_unit_test(numbers_are_whole_and_in_range),
        cmocka_unit_test(the_fence_mode_is_one_of_its_names),
        cmocka_unit_test(errors_gain_context_and_never_overflow),
        cmocka_unit_test(user_text_stays_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
