#include "check/finding.h"

#include <stdio.h>
#include <string.h>

#include "base/options.h"
#include "faultmap/edit.h"

enum verdict finding_verdict(const struct finding *finding)
{
    if (finding->card_fault || !smset_is_empty(&finding->faulty_sms))
        return VERDICT_FAULTY;
    return finding->gap.message[0] ? VERDICT_INCOMPLETE : VERDICT_HEALTHY;
}

bool finding_is_fenced(const struct finding *finding)
{
    return !smset_is_empty(&finding->faulty_sms) && !finding->card_fault &&
           !finding->gap.message[0] && !finding->unfenced.message[0];
}

bool finding_note_gap(struct finding *finding, const struct error *cause)
{
    if (!finding->gap.message[0])
        finding->gap = *cause;
    return false;
}

/* A check before every job must not add a record each time. */
static bool record_sm(const struct finding *finding, unsigned sm, const char *state,
                      const struct fault_maps *maps, struct error *error)
{
    const unit_set units = finding->sms[sm].blame.failing;
    if ((fault_maps_units(maps, sm) & units) == units)
        return true;
    char reason[sizeof(struct diagnosis_text) + 32];
    snprintf(reason, sizeof reason, "%s%s", diagnosis_format(&finding->sms[sm]).text,
             option_get(OPTION_INJECT) ? " (with faults injected)" : "");
    struct smset alone = {0};
    smset_add(&alone, sm);
    return fault_map_add(state, &finding->gpu, &alone,
                         &(struct fault_origin){"cushion check", reason, units}, error);
}

static bool load_maps(struct finding *finding, struct path *state, struct fault_maps *maps)
{
    struct error error;
    if (!path_of_state(state, &error) ||
        !fault_maps_load(maps, state->text, finding->gpu.card_uuid, &error)) {
        finding->gap = finding->unfenced = error; /* it may be the cause of an earlier gap */
        return false;
    }
    finding->mapped_sms = maps->bad_sms;
    return true;
}

void finding_read_map(struct finding *finding)
{
    struct path state;
    struct fault_maps maps;
    if (load_maps(finding, &state, &maps))
        fault_maps_free(&maps);
}

void finding_record(struct finding *finding)
{
    struct error *unfenced = &finding->unfenced;
    struct error error;
    struct path state;
    struct fault_maps maps;
    unfenced->message[0] = '\0';
    if (!load_maps(finding, &state, &maps))
        return;
    if (gpu_is_mig(&finding->gpu) || finding->facts.under_mps)
        error_set(unfenced, "not recorded: under %s, SM numbers are not those of the card",
                  finding->facts.under_mps ? "MPS" : "MIG");
    for (unsigned sm = 0; sm < SM_LIMIT && !unfenced->message[0]; sm++) {
        if (!smset_has(&finding->faulty_sms, sm))
            continue;
        if (record_sm(finding, sm, state.text, &maps, &error))
            smset_add(&finding->mapped_sms, sm);
        else
            error_set(unfenced, "not recorded: %.900s", error.message);
    }
    if (!unfenced->message[0] && finding->facts.part_count == 0)
        error_set(unfenced, "this GPU or its driver has no green contexts to fence with");
    fault_maps_free(&maps);
}

const char *symptom_name(enum symptom symptom)
{
    static const char *const names[] = {"none", "wrong answers", "lost threads", "crash", "hang"};
    return names[symptom];
}

struct smset numbers_in(uint64_t mask)
{
    return (struct smset){.words = {mask}};
}

struct diagnosis_text diagnosis_summary(const struct diagnosis *diagnosis)
{
    unit_set units = 0;
    for (unsigned i = 0; i < diagnosis->blame.count; i++)
        units |= UNIT_BIT(diagnosis->blame.faults[i].unit);
    struct diagnosis_text summary;
    snprintf(summary.text, sizeof summary.text, "%s",
             units ? units_format(units).text : symptom_name(diagnosis->symptom));
    return summary;
}

static void print_numbers(FILE *stream, const char *noun, uint64_t mask)
{
    const struct smset numbers = numbers_in(mask);
    fprintf(stream, "%s%s %s, ", noun, smset_count(&numbers) > 1 ? "s" : "",
            smset_format(&numbers).text);
}

struct diagnosis_text diagnosis_format(const struct diagnosis *diagnosis)
{
    struct diagnosis_text words = {""};
    FILE *stream = fmemopen(words.text, sizeof words.text - 1, "w");
    if (!stream)
        return words;
    const bool misbehaves = diagnosis->symptom != SYMPTOM_WRONG_ANSWERS;
    if (misbehaves)
        fprintf(stream, "%s in test %s", symptom_name(diagnosis->symptom),
                suite[diagnosis->test].name);
    for (unsigned i = 0; i < diagnosis->blame.count; i++) {
        const struct unit_fault *fault = &diagnosis->blame.faults[i];
        fprintf(stream, "%swrong answers in %s: ", misbehaves || i > 0 ? "; " : "",
                sm_unit_names[fault->unit]);
        if (fault->unit != SM_BRANCH)
            print_numbers(stream, "bit", fault->tally.bits);
        print_numbers(stream, "lane", fault->tally.lanes);
        print_numbers(stream, "scheduler", fault->tally.schedulers);
        fprintf(stream, "rate %.2g", tally_rate(&fault->tally));
    }
    fclose(stream);
    return words;
}
