#include "runs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct outcome run_with(int status, const char *options, const char *command)
{
    return run_expecting(status, "timeout 300 cushion run %s --report report.json %s -- %s",
                         gpu_options, options, command);
}

unsigned long counted(const char *key)
{
    char pointer[96];
    snprintf(pointer, sizeof pointer, "/checkpoint/%s", key);
    return strtoul(json_at("report.json", pointer), NULL, 10);
}

const char *right_output(const char *command)
{
    static char known[256], output[1024];
    if (strcmp(known, command) != 0) {
        snprintf(output, sizeof output, "%s", run_with(0, "--checkpoint off", command).out);
        snprintf(known, sizeof known, "%s", command);
        assert_int_equal(counted("saves"), 0);
        assert_null(strstr(output, "WRONG"));
    }
    return output;
}

const char *assert_right(const char *options, const char *command)
{
    const char *right = right_output(command);
    const struct outcome outcome = run_with(0, options, command);
    assert_string_equal(outcome.out, right);
    return outcome.err;
}

void assert_corrupts(const char *fault, const char *command)
{
    char options[256];
    snprintf(options, sizeof options, "--checkpoint off --inject %s", fault);
    const char *right = right_output(command);
    assert_string_not_equal(run_with(0, options, command).out, right);
}

void assert_repaired(const char *protection, const char *fault, const char *command)
{
    char options[256];
    snprintf(options, sizeof options, "%s --inject %s", protection, fault);
    assert_right(options, command);
    assert_true(counted("rollbacks") > 0);
}

void assert_gives_up(const char *options, const char *command, const char *message)
{
    const struct outcome outcome = run_with(75, options, command);
    assert_contains(outcome.err, message);
    assert_contains(json_at("report.json", "/checkpoint/failures/0"), message);
}
