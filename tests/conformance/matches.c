/* The conformance programs must print what they printed on a real H200: on the virtual GPU,
 * or with the argument "real" on the card in this machine. */
#include <string.h>

#include "support/test.h"

static const char *launcher = "cushion run --virtual --";
static const char *unchecked = "^~"; /* lines */

/* `hidden` names features of the CPU that the program is not to use. */
static void compare(const char *program, const char *expected, const char *hidden)
{
    run_expecting(0, "GLIBC_TUNABLES=glibc.cpu.hwcaps=%s %s %s > out", hidden, launcher, program);
    run_expecting(0,
                  "grep -Ev '%s' \"$SOURCE/tests/conformance/%s\" > expected; grep -Ev '%s' out | "
                  "diff - expected",
                  unchecked, expected, unchecked);
}

static void every_instruction_matches(void **state)
{
    (void)state;
    compare("conformance", "instructions.expected", "");
}

static void every_instruction_matches_on_older_hosts(void **state)
{
    (void)state;
    compare("conformance", "instructions.expected", "-AVX512F");
    compare("conformance", "instructions.expected", "-AVX512F,-AVX2");
}

static void behaviour_matches(void **state)
{
    (void)state;
    compare("behaviour", "behaviour.expected", "");
}

static void behaviour_matches_in_a_debug_build(void **state)
{
    (void)state;
    /* On a card, grid.sync() built by nvcc 13.0 with -G gives other results from run to run. */
    if (!*launcher)
        unchecked = "^~|grid_barrier";
    compare("behaviour_debug", "behaviour.expected", "");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_instruction_matches),
        SCRATCH_TEST(every_instruction_matches_on_older_hosts),
        SCRATCH_TEST(behaviour_matches),
        SCRATCH_TEST(behaviour_matches_in_a_debug_build),
    };
    if (argc > 1 && strcmp(argv[1], "real") == 0) {
        launcher = "";
        cmocka_set_skip_filter("*_on_older_hosts");
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
