/* The tool's reading of what verification found. */
#pragma once

#include "base/json.h"
#include "report/ledger_host.h"

/* Of several processes. Zero-initialised is empty. */
struct gemm_summary {
    struct gemm_counts counts;
    struct smset blamed_sms;
    int64_t last_clean_ms;
    bool has_fault;
};

void gemm_summary_add(struct gemm_summary *summary, const struct ledger_gemm *part);
json_object *gemm_summary_json(const struct gemm_summary *summary, const char *mode);

/* Whether a fault spoiled the results of a process that torchrun has not started again since. */
bool gemm_spoiled_run(const struct ledger *ledger);
