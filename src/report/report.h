/* The JSON report of a run. docs/commands.md describes it. */
#pragma once

#include "base/fence_mode.h"
#include "base/verify_mode.h"
#include "report/ledger_host.h"
#include "report/output.h"

/* What the tool knows of a run by itself. */
struct run_facts {
    char *const *command;
    pid_t pid;
    int program_status; /* as a shell gives it */
    int exit_status;    /* the tool's */
    struct fence_options fence;
    struct verify_options verify;
    struct gpu_list gpus;
    struct smset bad_sms[GPU_LIMIT]; /* when the run began */
};

/* Writes one report for each name that the output gives to the ledger's processes, or one for the
 * program when no process used CUDA. */
bool report_write(const struct output *output, const struct run_facts *facts,
                  const struct ledger *ledger, struct error *error);
