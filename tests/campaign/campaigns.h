/* Shorthand for the tests of `cushion campaign`. */
#pragma once

#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>

#define CAMPAIGN "cushion campaign --virtual=4 "

/* Leaves the result in result.json. */
static inline void campaign(const char *arguments)
{
    run_expecting(0, CAMPAIGN "--json >result.json %s", arguments);
}

static inline long number(const char *pointer)
{
    return strtol(json_at("result.json", pointer), NULL, 10);
}

static inline long runs_that_were(const char *outcome)
{
    char pointer[64];
    snprintf(pointer, sizeof pointer, "/outcomes/%s/count", outcome);
    return number(pointer);
}
