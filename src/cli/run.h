/* `cushion run`, for the commands that do more around it. */
#pragma once

#include "report/ledger_host.h"

struct run_extension {
    /* After every check, and just before the program starts. */
    bool (*prepare)(struct error *error);
    /* After it has ended. False fails the run, for a reason that has been given. */
    bool (*conclude)(const struct ledger *ledger);
    bool keeps_descriptors; /* stdout, and those of NVML, are needed to the end */
};

int run_program(char **operands, const struct run_extension *extension);
