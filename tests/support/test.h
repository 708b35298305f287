/* cmocka, and running shell commands as a user would. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json.h"
#include "base/macros.h"

/* Set-up and tear-down that run a test in an empty folder, with a state folder of its own. Commands
 * find `cushion` and the test programs on PATH, the build in $BUILD and the checkout in $SOURCE. */
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);
#define SCRATCH_TEST(test)                                                                         \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)

/* Valid until the next command. */
struct outcome {
    int status; /* as the shell gives it: 128 + N after signal N */
    const char *out;
    const char *err;
};

/* Runs a command with bash. */
struct outcome run(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same, but fails the test, showing the output, unless the command exits with `status`. */
struct outcome run_expecting(int status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define assert_contains(text, part) assert_contains_at(text, part, __FILE__, __LINE__)
void assert_contains_at(const char *text, const char *part, const char *file, int line);

/* The value at a JSON pointer such as "/gpus/0/bad_sms" in a file, as compact text. Valid until the
 * next call. */
const char *json_at(const char *path, const char *pointer);
