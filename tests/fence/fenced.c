#include "fenced.h"

#include <stdio.h>
#include <string.h>

const char *bad_sms(int size)
{
    static char list[128];
    const unsigned count = gpu_sm_count();
    const unsigned run = count / 16 * 2;
    if (size == ONE_BAD)
        return "7";
    if (size == TWO_BAD)
        snprintf(list, sizeof list, "0,%u", count - 1);
    else if (size == EIGHT_BAD)
        snprintf(list, sizeof list, "0,3,7,8,12,%u,%u,%u", count / 2, count - 8, count - 1);
    else
        snprintf(list, sizeof list, "0-%u,%u-%u,%u-%u,%u-%u", run - 1, 2 * run, 3 * run - 1,
                 4 * run, 5 * run - 1, count - run, count - 1);
    return list;
}

struct outcome run_faulty(int status, const char *faulty, const char *options, const char *command)
{
    return run_expecting(status, "FAULTY_SMS=%s timeout 300 cushion run %s %s -- %s", faulty,
                         gpu_options, options, command);
}

static struct outcome run_cases(int status, const char *program, const char *cases,
                                const char *faulty, const char *fence)
{
    char options[256];
    char command[2048];
    snprintf(options, sizeof options, "--bad-sm %s --fence %s --report report.json", faulty, fence);
    snprintf(command, sizeof command, "%s %s", program, cases);
    return run_faulty(status, faulty, options, command);
}

static void assert_all_corrupted(const char *program, const char *cases, const char *faulty)
{
    const char *out = run_cases(1, program, cases, faulty, "off").out;
    if (strstr(out, ": right"))
        fail_msg("the fault did not show with the fence off:\n%s", out);
}

void assert_fenced(const char *program, const char *cases, const char *faulty)
{
    assert_all_corrupted(program, cases, faulty);
    run_cases(0, program, cases, faulty, "auto");
}

void assert_refused(const char *program, const char *name, const char *faulty, const char *message)
{
    assert_all_corrupted(program, name, faulty);
    const struct outcome outcome = run_cases(125, program, name, faulty, "auto");
    assert_contains(outcome.err, message);
    assert_contains(outcome.out, "CUDA error");
    assert_contains(json_at("report.json", "/refusals/0"), message);
}
