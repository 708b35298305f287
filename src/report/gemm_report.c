#include "report/gemm_report.h"

#include <sys/param.h>

#include "base/log.h"

static bool has_unsettled_alarm(const struct ledger_gemm *gemm)
{
    uint64_t raised = 0;
    for (int i = 0; i < LEDGER_ALARM_PAGES; i++)
        raised += gemm->alarms[i].count;
    return raised > gemm->alarms_settled;
}

void gemm_summary_add(struct gemm_summary *summary, const struct ledger_gemm *part)
{
    atomic_uint_fast64_t *sums = (atomic_uint_fast64_t *)&summary->counts;
    for (size_t i = 0; i < sizeof summary->counts / sizeof(uint_fast64_t); i++)
        sums[i] += ((const atomic_uint_fast64_t *)&part->counts)[i];
    summary->blamed_sms = smset_union(&summary->blamed_sms, &part->blamed_sms);
    if (!part->is_untrustworthy && smset_is_empty(&part->blamed_sms))
        return;
    if (!summary->has_fault || part->last_clean_ms < summary->last_clean_ms)
        summary->last_clean_ms = part->last_clean_ms;
    summary->has_fault = true;
}

static void put_count(json_object *object, const char *key, uint64_t count)
{
    json_object_object_add(object, key, json_object_new_uint64(count));
}

static json_object *describe_unchecked(const struct gemm_counts *counts)
{
    static const char *const keys[UNCHECKED_COUNT] = {
        [UNCHECKED_BUDGET] = "budget",
        [UNCHECKED_CAPTURED] = "captured",
        [UNCHECKED_EMPTY] = "empty",
        [UNCHECKED_FAILED] = "failed",
        [UNCHECKED_MEMORY] = "memory",
        [UNCHECKED_NOT_FINITE] = "not_finite",
        [UNCHECKED_NOT_REPEATABLE] = "not_repeatable",
        [UNCHECKED_OVERLAPPING] = "overlapping",
        [UNCHECKED_RECOMPUTED] = "recomputed",
        [UNCHECKED_UNSUPPORTED] = "unsupported",
    };
    json_object *reasons = json_object_new_object();
    uint64_t explained = counts->verified;
    for (int i = 0; i < UNCHECKED_COUNT; i++) {
        if (counts->unchecked[i])
            put_count(reasons, keys[i], counts->unchecked[i]);
        explained += counts->unchecked[i];
    }
    if (counts->calls > explained)
        put_count(reasons, "unfinished", counts->calls - explained);
    return reasons;
}

json_object *gemm_summary_json(const struct gemm_summary *summary, const char *mode)
{
    const struct gemm_counts *counts = &summary->counts;
    json_object *gemm = json_object_new_object();
    json_object_object_add(gemm, "mode", json_object_new_string(mode));
    put_count(gemm, "calls", counts->calls);
    put_count(gemm, "verified", counts->verified);
    put_count(gemm, "errors", counts->errors);
    put_count(gemm, "repaired", counts->repaired);
    json_object_object_add(gemm, "unchecked", describe_unchecked(counts));
    put_count(gemm, "checksums", counts->checksums);
    put_count(gemm, "replays", counts->replays);
    put_count(gemm, "doubts", counts->doubts);
    put_count(gemm, "recomputed", counts->recomputed);
    put_count(gemm, "cost_ns", counts->cost_ns);
    put_count(gemm, "memory_bytes", counts->memory_bytes);
    json_object_object_add(gemm, "blamed_sms", json_from_smset(&summary->blamed_sms));
    json_object_object_add(gemm, "last_clean_ms",
                           summary->last_clean_ms ? json_object_new_int64(summary->last_clean_ms)
                                                  : NULL);
    return gemm;
}

bool gemm_spoiled_run(const struct ledger *ledger)
{
    int last_attempt = 0, last_spoiled = -1;
    struct ledger_entry entry;
    for (uint64_t cursor = 0; ledger_next(ledger, &cursor, &entry);) {
        const struct ledger_gemm *gemm = &entry.gemm;
        const bool is_unsettled = !gemm->is_untrustworthy && has_unsettled_alarm(gemm);
        if (is_unsettled)
            log_message("process %d ended while a mismatch in a matrix product was unsettled",
                        (int)entry.pid);
        last_attempt = MAX(last_attempt, gemm->attempt);
        if (gemm->is_untrustworthy || is_unsettled)
            last_spoiled = MAX(last_spoiled, gemm->attempt);
    }
    return last_spoiled >= last_attempt;
}
