/* The report of `cushion check`, for people. */
#include "cli/check_view.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/options.h"
#include "base/quantity.h"
#include "base/shell_word.h"
#include "base/user_text.h"

char *check_repeat_command(const struct node_report *report, const struct finding *finding,
                           const struct diagnosis *diagnosis)
{
    static const enum option_id repeated[] = {
        OPTION_VIRTUAL, OPTION_VIRTUAL_CARD, OPTION_VIRTUAL_GPUS, OPTION_VIRTUAL_SCHEDULER,
        OPTION_INJECT,  OPTION_TIME,         OPTION_TIMEOUT,      OPTION_STATE_DIR,
    };
    char *command = NULL;
    size_t size;
    FILE *stream = open_memstream(&command, &size);
    if (!stream)
        return NULL;
    fprintf(stream, "cushion check --gpu %s --seed %" PRIu64 " --rounds %u", finding->gpu.uuid,
            diagnosis->seed, report->plan.rounds);
    for (size_t i = 0; i < COUNT_OF(repeated); i++)
        if (option_get(repeated[i])) {
            fprintf(stream, " --%s=", option_table[repeated[i]].flag);
            shell_word_print(option_get(repeated[i]), stream);
        }
    fclose(stream);
    return command;
}

const char *check_card_fault_text(enum card_fault fault)
{
    return fault == CARD_FAULT_ADDRESS ? "the error follows an address"
                                       : "the error shows on SMs all over the card";
}

static void print_line(const char *label, const char *text)
{
    fputs(label, stdout);
    user_text_print(text, stdout);
    putchar('\n');
}

static void print_diagnosis(const struct node_report *report, const struct finding *finding,
                            const struct diagnosis *diagnosis)
{
    char *command = check_repeat_command(report, finding, diagnosis);
    printf("%s\n    To repeat: %s\n", diagnosis_format(diagnosis).text, command ? command : "");
    free(command);
}

static void print_map_state(const struct finding *finding)
{
    const struct smset failing = smset_union(&finding->faulty_sms, &finding->suspect_sms);
    const struct smset passing = smset_difference(&finding->mapped_sms, &failing);
    if (!smset_is_empty(&finding->faulty_sms) && finding->unfenced.message[0])
        print_line("  Not fenced: ", finding->unfenced.message);
    else if (!smset_is_empty(&finding->faulty_sms))
        printf("  SM %s: in the fault map, so `cushion run` keeps work away\n",
               smset_format(&finding->faulty_sms).text);
    if (!smset_is_empty(&passing))
        printf("  SM %s: no fault this time, but in the fault map until `cushion map remove`\n",
               smset_format(&passing).text);
}

static void print_finding(const struct node_report *report, const struct finding *finding)
{
    printf("GPU %u: ", finding->index);
    user_text_print(finding->gpu.name, stdout);
    printf(" (%s): %s\n", finding->gpu.uuid, verdict_name(finding_verdict(finding)));
    if (finding->rounds > 0)
        printf("  %u SMs, %d tests, %u round%s from seed %" PRIu64 ", %s\n", finding->gpu.sm_count,
               __builtin_popcountll(finding->facts.tests & ~tests_with(BARE)), finding->rounds,
               finding->rounds == 1 ? "" : "s", report->plan.seed,
               quantity_format_duration(finding->seconds).text);
    for (unsigned sm = 0; sm < SM_LIMIT; sm++)
        if (smset_has(&finding->faulty_sms, sm) || smset_has(&finding->suspect_sms, sm)) {
            printf("  SM %u%s: ", sm, smset_has(&finding->faulty_sms, sm) ? "" : ", unconfirmed");
            print_diagnosis(report, finding, &finding->sms[sm]);
        }
    if (finding->card_fault) {
        printf("  Not an SM fault, so a fence would not help: %s\n    ",
               check_card_fault_text(finding->card_fault));
        print_diagnosis(report, finding, &finding->card);
    }
    if (finding->gap.message[0])
        print_line("  Incomplete: ", finding->gap.message);
    print_map_state(finding);
}

void check_print_text(const struct node_report *report)
{
    if (report->gap.message[0])
        print_line("incomplete: ", report->gap.message);
    for (unsigned i = 0; i < report->count; i++) {
        fputs(i > 0 ? "\n" : "", stdout);
        print_finding(report, &report->findings[i]);
    }
}

/* A script that lets a busy GPU pass looks only at the front, so nothing worse may stand behind. */
enum urgency {
    FAULT,
    GAP,
    BUSY,
    ALLOWED_FAULT,
    ONLY_MAPPED,
    NOTHING
};

static enum urgency urgency_of(const struct finding *finding, bool allow_fenced)
{
    if (finding_verdict(finding) == VERDICT_FAULTY)
        return allow_fenced && finding_is_fenced(finding) ? ALLOWED_FAULT : FAULT;
    if (finding->gap.message[0])
        return strncmp(finding->gap.message, GPU_BUSY, strlen(GPU_BUSY)) == 0 ? BUSY : GAP;
    return smset_is_empty(&finding->mapped_sms) ? NOTHING : ONLY_MAPPED;
}

static void print_trouble(const struct finding *finding)
{
    printf("GPU %u", finding->index);
    if (finding->card_fault) {
        printf(" not an SM fault: %s", check_card_fault_text(finding->card_fault));
    } else if (finding_verdict(finding) == VERDICT_HEALTHY) {
        printf(" SM %s (passed, but in the fault map)", smset_format(&finding->mapped_sms).text);
    } else if (smset_is_empty(&finding->faulty_sms)) {
        fputs(": ", stdout);
        user_text_print(finding->gap.message, stdout);
    } else {
        const unsigned first = nth_sm(&finding->faulty_sms, 0);
        printf(" SM %s (%s%s%s)", smset_format(&finding->faulty_sms).text,
               diagnosis_summary(&finding->sms[first]).text,
               smset_count(&finding->faulty_sms) > 1 ? ", ..." : "",
               finding_is_fenced(finding) ? ", fenced" : "");
    }
}

void check_print_brief(const struct node_report *report)
{
    const bool is_incomplete = node_verdict(report, report->allows_fenced) == VERDICT_INCOMPLETE;
    const enum verdict verdict = is_incomplete ? VERDICT_INCOMPLETE : node_verdict(report, false);
    printf("%s: ", verdict_name(verdict));
    user_text_print(report->gap.message, stdout);
    unsigned sms = 0;
    for (unsigned i = 0; i < report->count; i++)
        sms += report->findings[i].gpu.sm_count;
    if (verdict == VERDICT_HEALTHY)
        printf("%u GPU%s, %u SMs", report->count, report->count == 1 ? "" : "s", sms);
    const char *separator = report->gap.message[0] || verdict == VERDICT_HEALTHY ? "; " : "";
    for (enum urgency urgency = 0; urgency < NOTHING; urgency++)
        for (unsigned i = 0; i < report->count; i++)
            if (urgency_of(&report->findings[i], report->allows_fenced) == urgency) {
                fputs(separator, stdout);
                print_trouble(&report->findings[i]);
                separator = "; ";
            }
    putchar('\n');
}
