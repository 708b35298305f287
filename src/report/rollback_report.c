#include "report/rollback_report.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/user_text.h"

/* The program could have written anything to the ledger. */
#define TEXT_OF(array)                                                                             \
    ({                                                                                             \
        static char copy_[sizeof(array)];                                                          \
        memcpy(copy_, array, sizeof(array) - 1);                                                   \
        copy_;                                                                                     \
    })

static const char *const failure_texts[FAILURE_COUNT] = {
    [FAILURE_KEEPS_FAILING] = "a block failed the same region again and again",
    [FAILURE_STRAY_STORE] = "a faulty run stored to other addresses than the next one did",
    [FAILURE_LOST_STORE] = "a store did not arrive as it was sent, and may have landed elsewhere",
    [FAILURE_DAMAGED_BACKUP] = "a block's backup is damaged",
    [FAILURE_DAMAGED_LOG] = "a block's undo log is damaged",
    [FAILURE_FULL_LOG] = "a block's log is full; add a checkpoint, or raise --log-spill",
    [FAILURE_DAMAGED_INPUT] = "memory was damaged that no backup holds",
    [FAILURE_NO_ROOM] = "a block has more local memory than its SM's backups can hold",
    [FAILURE_RACE] = "it loads what another running block has stored, which cannot be undone",
    [FAILURE_HANG] = "no block reached a checkpoint within --hold-limit",
    [FAILURE_DIED] = "a kernel with checkpoints crashed or deadlocked",
};

static void add_count(json_object *object, const char *key, uint64_t count)
{
    const uint64_t before = json_object_get_uint64(json_object_object_get(object, key));
    json_object_object_add(object, key, json_object_new_uint64(before + count));
}

static json_object *list_in(json_object *object, const char *key)
{
    if (!json_object_object_get(object, key))
        json_object_object_add(object, key, json_object_new_array());
    return json_object_object_get(object, key);
}

static json_object *record_of(json_object *list, const struct ledger_kernel *kernel)
{
    json_object *name = user_text_json(TEXT_OF(kernel->name));
    for (size_t i = 0; i < json_object_array_length(list); i++) {
        json_object *record = json_object_array_get_idx(list, i);
        if (json_object_equal(json_object_object_get(record, "kernel"), name)) {
            json_object_put(name);
            return record;
        }
    }
    json_object *record = json_object_new_object();
    json_object_object_add(record, "kernel", name);
    json_object_array_add(list, record);
    return record;
}

static void add_kernel(json_object *report, const struct ledger_kernel *kernel)
{
    const bool is_protected = kernel->detector[0];
    json_object *record =
        record_of(list_in(report, is_protected ? "protected" : "unprotected"), kernel);
    add_count(record, "launches", kernel->launches);
    if (is_protected) {
        add_count(record, "logged_launches", kernel->logged_launches);
        json_object_object_add(record, "detector", user_text_json(TEXT_OF(kernel->detector)));
        json_object_object_add(record, "checkpoints", json_object_new_uint64(kernel->checkpoints));
        json_object_object_add(record, "thread_bytes",
                               json_object_new_uint64(kernel->thread_bytes));
    }
    if (kernel->remark[0])
        json_object_object_add(record, is_protected ? "remark" : "reason",
                               user_text_json(TEXT_OF(kernel->remark)));
}

static enum rollback_failure failure_of(const struct rollback_mirror *mirror)
{
    if (mirror->failure)
        return mirror->failure < FAILURE_COUNT ? (enum rollback_failure)mirror->failure
                                               : FAILURE_DIED;
    if (mirror->raced_at.line && mirror->was_fault_exposed)
        return FAILURE_RACE;
    return mirror->unrepaired ? FAILURE_DAMAGED_INPUT : FAILURE_NONE;
}

static struct error describe_race(const struct kernel_place *place)
{
    struct error text;
    error_set(&text, "kernel %s: %s: %s", TEXT_OF(place->kernel), line_text(place->line).text,
              failure_texts[FAILURE_RACE]);
    return text;
}

static struct error describe_failure(const struct rollback_mirror *mirror)
{
    struct error text;
    const enum rollback_failure failure = failure_of(mirror);
    const struct kernel_place *place = &mirror->failed_at;
    if (failure == FAILURE_RACE)
        return describe_race(mirror->failure ? place : &mirror->raced_at);
    error_set(&text, "%s", failure_texts[failure]);
    if (place->line && failure == FAILURE_KEEPS_FAILING)
        error_wrap(&text, "assertion at line %u", place->line);
    if (place->kernel[0])
        error_wrap(&text, "kernel %s on SM %u", TEXT_OF(place->kernel), mirror->sm);
    return text;
}

void rollback_report_add(json_object **report, const struct ledger_rollback *part)
{
    static const struct ledger_rollback nothing;
    part = part ? part : &nothing;
    *report = *report ? *report : json_object_new_object();
    add_count(*report, "saves", part->earlier_saves);
    add_count(*report, "rollbacks", part->earlier_rollbacks);
    add_count(*report, "backup_bytes", part->backup_bytes);
    add_count(*report, "spill_bytes", part->spill_bytes);
    list_in(*report, "protected");
    list_in(*report, "unprotected");
    json_object *failures = list_in(*report, "failures");
    json_object *races = list_in(*report, "races");
    for (unsigned i = 0; i < part->kernel_count && i < LEDGER_KERNELS_KEPT; i++)
        add_kernel(*report, &part->kernels[i]);
    add_count(*report, "unlisted",
              part->kernel_count > LEDGER_KERNELS_KEPT ? part->kernel_count - LEDGER_KERNELS_KEPT
                                                       : 0);
    for (unsigned i = 0; i < ROLLBACK_CONTEXT_LIMIT; i++) {
        const struct rollback_mirror *mirror = &part->contexts[i].mirror;
        add_count(*report, "saves", mirror_saves(mirror));
        add_count(*report, "rollbacks", mirror->rollbacks);
        if (mirror->raced_at.line)
            json_object_array_add(races, user_text_json(describe_race(&mirror->raced_at).message));
        if (failure_of(mirror))
            json_object_array_add(failures, user_text_json(describe_failure(mirror).message));
    }
}

/* Of several, one with evidence is kept. SMs that the job has had fenced need no more. */
static void hear_accusation(const struct ledger_context *context, struct accusation *accusation)
{
    const struct rollback_mirror *mirror = &context->mirror;
    const struct smset guilty = mirror_guilty_sms(mirror);
    for (unsigned sm = 0; sm < BACKUP_SM_LIMIT && smset_is_empty(&accusation->guilty); sm++) {
        if (!mirror_accuses(mirror, sm) || smset_has(&context->convicted, sm))
            continue;
        *accusation =
            (struct accusation){.gpu.sm_count = context->gpu.sm_count,
                                .sm = mirror->failure == FAILURE_KEEPS_FAILING ? mirror->sm : sm,
                                .guilty = smset_difference(&guilty, &context->convicted)};
        memcpy(accusation->uuid, context->gpu.uuid, GPU_UUID_SIZE - 1);
        memcpy(accusation->gpu.uuid, context->gpu.uuid, GPU_UUID_SIZE - 1);
        memcpy(accusation->gpu.card_uuid, context->gpu.card_uuid, GPU_UUID_SIZE - 1);
        memcpy(accusation->gpu.name, context->gpu.name, sizeof context->gpu.name - 1);
    }
}

bool rollback_spoiled_run(const struct ledger *ledger, struct accusation *accusation)
{
    bool is_spoiled = false;
    struct ledger_entry entry;
    for (uint64_t cursor = 0; ledger_next(ledger, &cursor, &entry);) {
        for (unsigned i = 0; i < ROLLBACK_CONTEXT_LIMIT; i++) {
            const struct ledger_context *context = &entry.rollback.contexts[i];
            const struct rollback_mirror *mirror = &context->mirror;
            hear_accusation(context, accusation);
            is_spoiled |= failure_of(mirror) != FAILURE_NONE;
            if (failure_of(mirror))
                log_message("cannot roll back: %s", describe_failure(mirror).message);
            else if (mirror->raced_at.line)
                log_message("%s; a fault in it would have ended the run with %d",
                            describe_race(&mirror->raced_at).message, STATUS_UNTRUSTWORTHY);
        }
    }
    return is_spoiled;
}
