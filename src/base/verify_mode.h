/* The value of --verify, and the options that go with it. */
#pragma once

#include "base/error.h"

enum verify_mode {
    VERIFY_AUTO,
    VERIFY_ALL,
    VERIFY_ONLINE,
    VERIFY_OFF
};

struct verify_options {
    enum verify_mode mode;
    bool continues_on_fault;
    long budget_percent;
    long expected_faults; /* in one product, under VERIFY_ONLINE */
};

bool verify_options_read(struct verify_options *options, struct error *error);
const char *verify_mode_name(enum verify_mode mode);
