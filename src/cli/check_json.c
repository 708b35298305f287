/* The report of `cushion check`, for programs. docs/check.md describes it. */
#include "cli/check_view.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/options.h"
#include "base/user_text.h"

enum {
    CHECK_OUTPUT_VERSION = 1
};

static json_object *text_or_null(const char *text)
{
    return text && text[0] ? user_text_json(text) : NULL;
}

static json_object *rounded(const char *format, double value)
{
    char text[32];
    strfromd(text, sizeof text, format, value);
    return json_object_new_double_s(value, text);
}

static json_object *bit_numbers(uint64_t mask)
{
    const struct smset numbers = numbers_in(mask);
    return json_from_smset(&numbers);
}

static json_object *test_names(test_set tests)
{
    json_object *names = json_object_new_array();
    FOR_EACH_TEST (id, tests)
        json_object_array_add(names, json_object_new_string(suite[id].name));
    return names;
}

static void describe_unit(json_object *entry, const struct unit_fault *fault)
{
    json_object_object_add(entry, "unit", json_object_new_string(sm_unit_names[fault->unit]));
    json_object_object_add(entry, "tests", test_names(fault->tests));
    json_object_object_add(entry, "bits", bit_numbers(fault->tally.bits));
    json_object_object_add(entry, "lanes", bit_numbers(fault->tally.lanes));
    json_object_object_add(entry, "schedulers", bit_numbers(fault->tally.schedulers));
    json_object_object_add(entry, "wrong", json_object_new_uint64(fault->tally.wrong));
    json_object_object_add(entry, "results", json_object_new_uint64(fault->tally.results));
    json_object_object_add(entry, "rate", rounded("%.3g", tally_rate(&fault->tally)));
}

/* One entry for each unit, and one for a fault without any. `sm` is NO_SM for the card's. */
static void add_faults(json_object *faults, const struct node_report *report,
                       const struct finding *finding, unsigned sm)
{
    const struct diagnosis *diagnosis = sm == NO_SM ? &finding->card : &finding->sms[sm];
    char *command = check_repeat_command(report, finding, diagnosis);
    for (unsigned i = 0; i == 0 || i < diagnosis->blame.count; i++) {
        json_object *entry = json_object_new_object();
        json_object_object_add(entry, "sm", sm == NO_SM ? NULL : json_object_new_uint64(sm));
        json_object_object_add(entry, "symptom",
                               json_object_new_string(symptom_name(diagnosis->symptom)));
        json_object_object_add(entry, "unit", NULL);
        json_object_object_add(entry, "tests", test_names(TEST_BIT(diagnosis->test)));
        if (i < diagnosis->blame.count)
            describe_unit(entry, &diagnosis->blame.faults[i]);
        json_object_object_add(entry, "repeat", text_or_null(command));
        json_object_array_add(faults, entry);
    }
    free(command);
}

static json_object *describe_gpu(const struct node_report *report, const struct finding *finding)
{
    static const char *const card_faults[] = {NULL, "address", "all SMs"};
    json_object *faults = json_object_new_array();
    for (unsigned sm = 0; sm < SM_LIMIT; sm++)
        if (smset_has(&finding->faulty_sms, sm) || smset_has(&finding->suspect_sms, sm))
            add_faults(faults, report, finding, sm);
    if (finding->card_fault)
        add_faults(faults, report, finding, NO_SM);
    const bool has_faulty_sms = !smset_is_empty(&finding->faulty_sms);

    json_object *gpu = json_object_new_object();
    json_object_object_add(gpu, "index", json_object_new_uint64(finding->index));
    json_object_object_add(gpu, "uuid", json_object_new_string(finding->gpu.uuid));
    json_object_object_add(gpu, "name", user_text_json(finding->gpu.name));
    json_object_object_add(gpu, "sm_count", json_object_new_uint64(finding->gpu.sm_count));
    json_object_object_add(gpu, "verdict", text_or_null(verdict_name(finding_verdict(finding))));
    json_object_object_add(gpu, "faulty_sms", json_from_smset(&finding->faulty_sms));
    json_object_object_add(gpu, "suspect_sms", json_from_smset(&finding->suspect_sms));
    json_object_object_add(gpu, "mapped_sms", json_from_smset(&finding->mapped_sms));
    json_object_object_add(gpu, "card_fault", text_or_null(card_faults[finding->card_fault]));
    json_object_object_add(gpu, "faults", faults);
    json_object_object_add(gpu, "fenced", json_object_new_boolean(finding_is_fenced(finding)));
    json_object_object_add(gpu, "not_fenced",
                           text_or_null(has_faulty_sms ? finding->unfenced.message : NULL));
    json_object_object_add(gpu, "incomplete", text_or_null(finding->gap.message));
    json_object_object_add(gpu, "tests", test_names(finding->facts.tests & ~tests_with(BARE)));
    json_object_object_add(gpu, "rounds", json_object_new_uint64(finding->rounds));
    json_object_object_add(gpu, "seconds", rounded("%.3f", finding->seconds));
    return gpu;
}

void check_print_json(const struct node_report *report)
{
    json_object *gpus = json_object_new_array();
    for (unsigned i = 0; i < report->count; i++)
        json_object_array_add(gpus, describe_gpu(report, &report->findings[i]));
    json_object *document = json_new_document(CHECK_OUTPUT_VERSION);
    json_object_object_add(document, "verdict",
                           text_or_null(verdict_name(node_verdict(report, false))));
    json_object_object_add(document, "incomplete", text_or_null(report->gap.message));
    json_object_object_add(document, "seed", json_object_new_uint64(report->plan.seed));
    json_object_object_add(document, "injected", text_or_null(option_get(OPTION_INJECT)));
    json_object_object_add(document, "gpus", gpus);
    puts(json_text(document));
    json_object_put(document);
}
