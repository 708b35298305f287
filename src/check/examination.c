#include "check/examination.h"

#include <stdlib.h>

#include "base/clock.h"

enum {
    RETEST_ROUNDS = 4,       /* for each round of the plan */
    MOST_RETEST_ROUNDS = 64, /* a retest starts with the operands that failed, so it needs few */
    MOST_SURVEYS = CHECK_SKIP_LIMIT + 4,
};

struct smset only_sm(unsigned sm)
{
    struct smset alone = {0};
    smset_add(&alone, sm);
    return alone;
}

unsigned nth_sm(const struct smset *sms, unsigned n)
{
    unsigned sm = 0;
    while (sm < SM_LIMIT && (!smset_has(sms, sm) || n-- > 0))
        sm++;
    return sm;
}

struct smset lower_half(const struct smset *sms)
{
    const struct smset below = smset_first(nth_sm(sms, smset_count(sms) / 2));
    return smset_intersection(sms, &below);
}

struct job examination_retest(const struct examination *examination, const struct smset *sms,
                              test_set tests, uint64_t seed)
{
    const unsigned rounds = examination->plan->rounds;
    return (struct job){
        .gate = gate_of(sms),
        .parts = examination->parts,
        .tests = tests,
        .seed = seed,
        .rounds = rounds < MOST_RETEST_ROUNDS / RETEST_ROUNDS ? RETEST_ROUNDS * rounds
                                                              : MOST_RETEST_ROUNDS,
        .heats = examination->plan->seconds > 0,
        .suspect = NO_SM,
    };
}

void examination_convict(struct examination *examination, unsigned sm,
                         const struct diagnosis *diagnosis)
{
    const struct smset alone = only_sm(sm);
    smset_add(&examination->finding->faulty_sms, sm);
    examination->finding->sms[sm] = *diagnosis;
    examination->active = smset_difference(&examination->active, &alone);
}

static void check_coverage(struct examination *examination)
{
    struct error cause;
    FOR_EACH_TEST (id, examination->worker.facts.tests & ~tests_with(BARE)) {
        struct smset missed = {0};
        for (unsigned sm = 0; sm < examination->survey.sm_count; sm++)
            if (smset_has(&examination->active, sm) &&
                !(examination->survey.sms[sm].proven & TEST_BIT(id)))
                smset_add(&missed, sm);
        const char *unit = sm_unit_names[suite[id].unit];
        if (examination->survey.undecided & TEST_BIT(id))
            error_set(&cause, "%s: the SMs disagree in test %s, with no majority", unit,
                      suite[id].name);
        else if (smset_is_empty(&missed))
            continue;
        else if ((suite[id].flags & VOTED) && smset_count(&examination->active) == 1)
            error_set(&cause, "%s is untested: test %s needs a second SM to compare with", unit,
                      suite[id].name);
        else
            error_set(&cause, "%s is untested on SM %.600s: test %s never ran there in full", unit,
                      smset_format(&missed).text, suite[id].name);
        finding_note_gap(examination->finding, &cause);
    }
}

/* Faulty SMs can spoil a vote, which is then taken again without them. */
static bool needs_new_vote(const struct examination *examination, const struct smset *voters)
{
    return examination->survey.undecided && !examination->finding->card_fault &&
           !smset_equal(voters, &examination->active);
}

static void record(struct examination *examination)
{
    examination->finding->facts = examination->worker.facts;
    finding_record(examination->finding);
}

/* The next survey may be long, and be interrupted. Where most SMs have failed, the fault may yet
 * prove to be the card's. Returns true. */
static bool record_isolated(struct examination *examination)
{
    if (2 * smset_count(&examination->active) > examination->finding->gpu.sm_count)
        record(examination);
    return true;
}

/* True if another is needed, because SMs have been left out. */
static bool survey(struct examination *examination, double seconds)
{
    const struct check_plan *plan = examination->plan;
    const struct smset sms = examination->active;
    const struct job job = {
        .gate = gate_of(&sms),
        .parts = examination->parts,
        .tests = ~tests_with(BARE),
        .seed = plan->seed,
        .rounds = plan->rounds,
        .seconds = seconds,
        .heats = plan->seconds > 0,
        .suspect = NO_SM,
    };
    const enum news news = examination_run(examination, &job, &examination->survey);
    if (news == NEWS_FAILED)
        return false;
    if (news != NEWS_DONE)
        return isolate_crash(examination) && record_isolated(examination);
    if (examination->survey.rounds > examination->finding->rounds)
        examination->finding->rounds = examination->survey.rounds;
    if (isolate_strays(examination))
        return record_isolated(examination);
    confirm_wrong_answers(examination);
    if (needs_new_vote(examination, &sms))
        return true;
    if (!examination->finding->card_fault)
        check_coverage(examination);
    return false;
}

static void survey_until_settled(struct examination *examination, double until)
{
    struct finding *finding = examination->finding;
    for (unsigned count = 1;
         survey(examination, until - clock_seconds()) && !smset_is_empty(&examination->active);
         count++)
        if (count == MOST_SURVEYS || smset_count(&finding->faulty_sms) > CHECK_SKIP_LIMIT) {
            finding_note_gap(finding, &(struct error){"too many SMs fail to test the others"});
            break;
        }
    if (smset_is_empty(&examination->active) && !finding->card_fault) {
        finding->card_fault = CARD_FAULT_ALL_SMS;
        finding->card = finding->sms[0];
        finding->faulty_sms = (struct smset){0};
    }
}

void examine(const struct check_plan *plan, struct finding *finding, atomic_uint *round)
{
    const double started = clock_seconds();
    struct examination *examination = calloc(1, sizeof *examination);
    if (!examination) {
        finding_note_gap(finding, &(struct error){"out of memory"});
        return;
    }
    examination->plan = plan;
    examination->finding = finding;
    examination->worker =
        (struct worker_link){.gpu = &finding->gpu, .timeout = plan->timeout, .round = round};
    examination->active = smset_first(finding->gpu.sm_count);
    finding_read_map(finding);
    survey_until_settled(examination, started + plan->seconds);
    worker_stop(&examination->worker);
    record(examination);
    free(examination);
    finding->seconds = clock_seconds() - started;
}
