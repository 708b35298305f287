/* The folders of src/ use each other only as the table in docs/architecture.md allows. */
#include "support/test.h"

/* Prints each include that does not lead to a lower row. */
#define UPWARD_INCLUDES                                                                            \
    "awk -F'|' 'FNR == NR { for (n = split($2, names, \"`\"); n > 0; n--) "                        \
    "if (names[n] ~ /^[a-z]+\\/$/) row[names[n]] = FNR; next } "                                   \
    "{ split($0, parts, /[\\/\"]/); user = parts[1] \"/\"; "                                       \
    "match($0, /\"[a-z]+\\//); used = substr($0, RSTART + 1, RLENGTH - 1) } "                      \
    "used != user && used != \"cushion/\" && !(user in row && row[used] > row[user])' "            \
    "$SOURCE/docs/architecture.md -"

static void no_folder_uses_one_above_it(void **state)
{
    (void)state;
    assert_string_equal(
        run_expecting(0, "cd $SOURCE/src && grep -r '#include \"[a-z]*/' * | " UPWARD_INCLUDES).out,
        "");
    assert_contains(run("echo 'base/log.c:#include \"cli/run.h\"' | " UPWARD_INCLUDES).out,
                    "log.c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(no_folder_uses_one_above_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
