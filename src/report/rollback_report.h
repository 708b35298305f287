/* The tool's reading of what kernels with checkpoints did. */
#pragma once

#include "base/json.h"
#include "report/ledger_host.h"

/* Adds a process to the report's `checkpoint` object, which starts as NULL. */
void rollback_report_add(json_object **report, const struct ledger_rollback *part);

/* An SM on which a block kept failing. */
struct accusation {
    char uuid[GPU_UUID_SIZE]; /* empty if there is none */
    struct gpu gpu;
    unsigned sm;
    struct smset guilty; /* by the blocks' own evidence */
};

/* Says which faults could not be undone, and is true if there are any. */
bool rollback_spoiled_run(const struct ledger *ledger, struct accusation *accusation);
