/* Processes that share an output name are added up in a summary, and each section of the report is
 * one function of that summary. */
#include "report/report.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "base/user_text.h"
#include "report/gemm_report.h"
#include "report/ledger_file.h"
#include "report/rollback_report.h"

enum {
    REPORT_VERSION = 1,
    REFUSALS_LISTED = 64
};

struct summary {
    char *name;
    unsigned processes;
    unsigned gpu_count;
    struct ledger_gpu gpus[GPU_LIMIT];
    bool reported[GPU_LIMIT]; /* by a process, which knows the bad SMs better than the tool did */
    uint64_t refused;
    uint64_t injected;
    struct gemm_summary gemm;
    json_object *refusals;
    json_object *checkpoint;
    UT_hash_handle hh;
};

static void add_gpu(struct summary *summary, const struct ledger_gpu *part)
{
    unsigned index = 0;
    while (index < summary->gpu_count && strcmp(summary->gpus[index].gpu.uuid, part->gpu.uuid) != 0)
        index++;
    if (index == GPU_LIMIT || !part->gpu.uuid[0])
        return;
    summary->gpu_count += index == summary->gpu_count;

    struct ledger_gpu *sum = &summary->gpus[index];
    sum->gpu = part->gpu;
    sum->bad_sms =
        summary->reported[index] ? smset_union(&sum->bad_sms, &part->bad_sms) : part->bad_sms;
    summary->reported[index] = true;
    sum->fenced_sms = smset_union(&sum->fenced_sms, &part->fenced_sms);
    sum->proofs += part->proofs;
    sum->waits += part->waits;
    sum->remapped += part->remapped;
    sum->in_order += part->in_order;
    sum->faulty_grids += part->faulty_grids;
    sum->fence_changes += part->fence_changes;
    for (int kind = 0; kind < WORK_KIND_COUNT; kind++)
        sum->fenced[kind] += part->fenced[kind];
}

static void add_refusal(json_object *refusals, const char *message)
{
    const size_t count = json_object_array_length(refusals);
    json_object *text = user_text_json(message);
    bool wanted = count < REFUSALS_LISTED;
    for (size_t i = 0; wanted && i < count; i++)
        wanted = !json_object_equal(json_object_array_get_idx(refusals, i), text);
    if (wanted)
        json_object_array_add(refusals, text);
    else
        json_object_put(text);
}

static void add_entry(struct summary *summary, const struct ledger_entry *entry)
{
    summary->processes++;
    for (unsigned i = 0; i < entry->gpu_count; i++)
        add_gpu(summary, &entry->gpus[i]);
    gemm_summary_add(&summary->gemm, &entry->gemm);
    summary->refused += entry->refused;
    rollback_report_add(&summary->checkpoint, &entry->rollback);
    summary->injected += entry->injected_earlier;
    for (int i = 0; i < LEDGER_MIRRORS; i++)
        summary->injected += injection_count(&entry->mirrors[i].counts);
    for (int i = 0; i < LEDGER_REFUSALS_KEPT; i++)
        if (entry->refusals[i].message[0])
            add_refusal(summary->refusals, entry->refusals[i].message);
}

static void put_number(json_object *object, const char *key, uint64_t number)
{
    json_object_object_add(object, key, json_object_new_uint64(number));
}

static json_object *describe_program(const struct run_facts *facts)
{
    json_object *command = json_object_new_array();
    for (char *const *word = facts->command; *word; word++)
        json_object_array_add(command, user_text_json(*word));
    json_object *program = json_object_new_object();
    json_object_object_add(program, "command", command);
    put_number(program, "exit_status", (uint64_t)facts->program_status);
    return program;
}

static json_object *describe_fence(const struct run_facts *facts)
{
    json_object *fence = json_object_new_object();
    json_object_object_add(fence, "mode",
                           json_object_new_string(fence_mode_name(facts->fence.mode)));
    return fence;
}

static json_object *describe_gpu(const struct ledger_gpu *sum)
{
    static const char *const work_keys[WORK_KIND_COUNT] = {
        [WORK_LAUNCH] = "launches",
        [WORK_COPY] = "copies",
        [WORK_MEMSET] = "memsets",
        [WORK_GRAPH] = "graphs",
    };
    json_object *gpu = json_object_new_object();
    json_object_object_add(gpu, "uuid", user_text_json(sum->gpu.uuid));
    json_object_object_add(gpu, "name", user_text_json(sum->gpu.name));
    put_number(gpu, "sm_count", sum->gpu.sm_count);
    json_object_object_add(gpu, "bad_sms", json_from_smset(&sum->bad_sms));
    json_object_object_add(gpu, "fenced_sms", json_from_smset(&sum->fenced_sms));
    put_number(gpu, "proofs", sum->proofs);
    put_number(gpu, "fence_changes", sum->fence_changes);
    for (int kind = 0; kind < WORK_KIND_COUNT; kind++)
        put_number(gpu, work_keys[kind], sum->fenced[kind]);
    put_number(gpu, "waits", sum->waits);
    put_number(gpu, "remapped", sum->remapped);
    put_number(gpu, "in_order", sum->in_order);
    put_number(gpu, "faulty_grids", sum->faulty_grids);
    return gpu;
}

static json_object *describe_gpus(const struct summary *summary)
{
    json_object *gpus = json_object_new_array();
    for (unsigned i = 0; i < summary->gpu_count; i++)
        json_object_array_add(gpus, describe_gpu(&summary->gpus[i]));
    return gpus;
}

static json_object *describe(const struct summary *summary, const struct run_facts *facts)
{
    json_object *report = json_new_document(REPORT_VERSION);
    put_number(report, "exit_status", (uint64_t)facts->exit_status);
    json_object_object_add(report, "program", describe_program(facts));
    put_number(report, "processes", summary->processes);
    json_object_object_add(report, "fence", describe_fence(facts));
    json_object_object_add(report, "gpus", describe_gpus(summary));
    json_object_object_add(report, "gemm",
                           gemm_summary_json(&summary->gemm, verify_mode_name(facts->verify.mode)));
    json_object_object_add(report, "checkpoint", json_object_get(summary->checkpoint));
    put_number(report, "injected", summary->injected);
    put_number(report, "refused", summary->refused);
    json_object_object_add(report, "refusals", json_object_get(summary->refusals));
    return report;
}

struct summaries {
    const struct output *output;
    const struct run_facts *facts;
    struct summary *by_name;
};

/* A new one starts with the tool's GPUs, so that they keep their places in every report. */
static struct summary *summary_for(struct summaries *all, pid_t pid, int rank, struct error *error)
{
    struct path name;
    if (!output_name(all->output, pid, rank, &name, error))
        return NULL;
    struct summary *summary;
    HASH_FIND_STR(all->by_name, name.text, summary);
    if (summary)
        return summary;
    summary = calloc(1, sizeof *summary);
    if (summary)
        summary->name = strdup(name.text);
    if (!summary || !summary->name) {
        free(summary);
        error_set(error, "cannot write %s: out of memory", name.text);
        return NULL;
    }
    summary->refusals = json_object_new_array();
    rollback_report_add(&summary->checkpoint, NULL);
    summary->gpu_count = all->facts->gpus.count;
    for (unsigned i = 0; i < summary->gpu_count; i++) {
        summary->gpus[i].gpu = all->facts->gpus.gpus[i];
        summary->gpus[i].bad_sms = all->facts->bad_sms[i];
    }
    HASH_ADD_STR(all->by_name, name, summary);
    return summary;
}

static bool summarise(struct summaries *all, const struct ledger *ledger, struct error *error)
{
    struct ledger_entry entry;
    for (uint64_t cursor = 0; ledger_next(ledger, &cursor, &entry);) {
        struct summary *summary = summary_for(all, entry.pid, entry.rank, error);
        if (!summary)
            return false;
        add_entry(summary, &entry);
    }
    return all->by_name || summary_for(all, all->facts->pid, ledger_own_rank(), error);
}

bool report_write(const struct output *output, const struct run_facts *facts,
                  const struct ledger *ledger, struct error *error)
{
    struct summaries all = {.output = output, .facts = facts};
    bool written = summarise(&all, ledger, error);
    struct summary *next = all.by_name;
    HASH_CLEAR(hh, all.by_name);
    while (next) {
        struct summary *summary = next;
        next = summary->hh.next;
        json_object *report = describe(summary, facts);
        written &= output_write(output, summary->name, report, error);
        json_object_put(report);
        json_object_put(summary->refusals);
        json_object_put(summary->checkpoint);
        free(summary->name);
        free(summary);
    }
    return written;
}
