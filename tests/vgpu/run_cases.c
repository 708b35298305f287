/* Runs every line of cases that a CUDA test program lists as a test of its own.
 *
 *   run_cases virtual|real PROGRAM */
#include <stdlib.h>
#include <string.h>

#include "support/test.h"

enum {
    CASE_LIMIT = 64
};

static const char *launcher;
static const char *program;
static const char *listing_flag;
static char listing[4096];

static void list_cases(void **state)
{
    (void)state;
    const char *names = run_expecting(0, "%s %s %s", launcher, program, listing_flag).out;
    assert_in_range(strlen(names), 1, sizeof listing - 1);
    memcpy(listing, names, strlen(names) + 1);
}

static const char *next_name;

/* The set-up that makes a scratch folder uses the test's state, so the name is taken first. */
static int enter_case(void **state)
{
    next_name = *state;
    return enter_scratch_folder(state);
}

static void run_case(void **state)
{
    (void)state;
    run_expecting(0, "%s %s %s", launcher, program, next_name);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    bool is_virtual = strcmp(argv[1], "virtual") == 0;
    launcher = is_virtual ? "cushion run --virtual --" : "";
    listing_flag = is_virtual ? "--virtual" : "";
    program = argv[2];

    const struct CMUnitTest first[] = {SCRATCH_TEST(list_cases)};
    if (cmocka_run_group_tests(first, NULL, NULL) != 0)
        return 1;
    struct CMUnitTest tests[CASE_LIMIT];
    size_t count = 0;
    for (char *name = strtok(listing, "\n"); name && count < CASE_LIMIT; name = strtok(NULL, "\n"))
        tests[count++] =
            (struct CMUnitTest){name, run_case, enter_case, leave_scratch_folder, name};
    return _cmocka_run_group_tests(program, tests, count, NULL, NULL);
}
