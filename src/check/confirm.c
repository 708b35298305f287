/* Decides whose fault the wrong answers are. An SM is confirmed when it has failed with its results
 * at two different addresses, while no other SM that failed could have written there. */
#include "check/examination.h"

static struct diagnosis diagnose(const struct sm_evidence *evidence)
{
    const struct blame blame = blame_units(evidence);
    return (struct diagnosis){
        .symptom = evidence->derailed ? SYMPTOM_LOST_THREADS : SYMPTOM_WRONG_ANSWERS,
        .test = (enum test_id)__builtin_ctzll(evidence->derailed ? evidence->derailed
                                                                 : evidence->failed),
        .seed = evidence->seed,
        .blame = blame,
    };
}

/* A fault in the addresses or the loop of every test looks like one in the registers. */
static void convict(struct examination *examination, unsigned sm)
{
    const struct diagnosis diagnosis = diagnose(&examination->survey.sms[sm]);
    const struct unit_fault *first = &diagnosis.blame.faults[0];
    if (first->unit == SM_REGISTER && __builtin_popcountll(first->tally.bits) > 1)
        convict_with_bare_tests(examination, sm, diagnosis);
    else
        examination_convict(examination, sm, &diagnosis);
}

static struct smset suspects_in(const struct examination *examination)
{
    const struct smset failing = evidence_failing_sms(&examination->survey);
    return smset_intersection(&failing, &examination->active);
}

static struct sm_evidence add_up(const struct examination *examination, const struct smset *sms)
{
    struct sm_evidence total = {0};
    for (unsigned sm = 0; sm < SM_LIMIT; sm++)
        if (smset_has(sms, sm))
            evidence_add(&total, &examination->survey.sms[sm]);
    return total;
}

static void blame_card(struct examination *examination, enum card_fault fault)
{
    const struct smset suspects = suspects_in(examination);
    const struct sm_evidence total = add_up(examination, &suspects);
    examination->finding->card_fault = fault;
    examination->finding->card = diagnose(&total);
}

/* Many SMs have failed, and all in the same few slots. */
static bool follows_address(const struct examination *examination)
{
    const struct smset suspects = suspects_in(examination);
    const struct sm_evidence total = add_up(examination, &suspects);
    const unsigned count = smset_count(&suspects);
    return count >= 2 * smset_count(&total.slots) &&
           (count >= 3 || count == smset_count(&examination->active));
}

static bool retest(struct examination *examination, const struct job *job)
{
    struct error *cause = &examination->worker.last.error;
    if (worker_run(&examination->worker, job, &examination->retest) == NEWS_DONE)
        return true;
    error_wrap(cause, "a second test of wrong answers broke off");
    return finding_note_gap(examination->finding, cause);
}

/* One SM that writes astray can make all look bad, but it can be in only one half. */
static bool both_halves_fail(struct examination *examination)
{
    const struct smset suspects = suspects_in(examination);
    if (4 * smset_count(&suspects) <= 3 * smset_count(&examination->active))
        return false;
    const struct sm_evidence total = add_up(examination, &suspects);
    const struct smset lower = lower_half(&examination->active);
    const struct smset halves[] = {lower, smset_difference(&examination->active, &lower)};
    for (unsigned i = 0; i < 2; i++) {
        struct job job = examination_retest(examination, &halves[i], total.failed, total.seed);
        job.rounds =
            examination->plan->rounds < job.rounds ? examination->plan->rounds : job.rounds;
        if (!retest(examination, &job))
            return false;
        const struct smset failing = evidence_failing_sms(&examination->retest);
        if (2 * smset_count(&failing) <= smset_count(&halves[i]))
            return false;
    }
    return true;
}

/* The suspect, and as many SMs without a fault as one gate can admit with it. They vote, and keep
 * the GPU as warm as it was. */
static struct smset with_bystanders(const struct examination *examination, unsigned suspect)
{
    const struct smset suspects = suspects_in(examination);
    const struct smset clean = smset_difference(&examination->active, &suspects);
    struct smset sms = only_sm(suspect);
    unsigned skipped = 0;
    for (unsigned distance = 1; distance < SM_LIMIT; distance++)
        for (int side = -1; side <= 1; side += 2) {
            const unsigned sm = suspect + (unsigned)side * distance;
            if (sm >= examination->survey.sm_count)
                continue;
            if (smset_has(&clean, sm))
                smset_add(&sms, sm);
            else if (++skipped > CHECK_SKIP_LIMIT)
                return sms;
        }
    return sms;
}

/* Returns how many bystanders failed too. They become suspects, unless the suspect failed at once:
 * then they may be its victims. */
static unsigned try_suspect(struct examination *examination, unsigned sm, double seconds)
{
    struct sm_evidence *seen = &examination->survey.sms[sm];
    const struct smset sms = with_bystanders(examination, sm);
    struct job job = examination_retest(examination, &sms, seen->failed, seen->seed);
    job.seconds = seconds;
    job.suspect = sm;
    job.old_slots = seen->slots;
    if (!retest(examination, &job))
        return 0;
    const unsigned repeats = smset_count(&examination->retest.sms[sm].slots);
    const bool failed_at_once = repeats >= SLOTS_TO_CONVICT && examination->retest.rounds <= 1;
    unsigned bystanders = 0;
    for (unsigned other = 0; other < examination->retest.sm_count && !failed_at_once; other++)
        if (other != sm && examination->retest.sms[other].failed) {
            evidence_add(&examination->survey.sms[other], &examination->retest.sms[other]);
            bystanders++;
        }
    /* The survey is enough to name a unit by if it has given the same answer often. */
    if (blame_units(seen).failing == UNITS_UNKNOWN)
        evidence_add(seen, &examination->retest.sms[sm]);
    if (repeats >= (bystanders ? SLOTS_TO_CONVICT : 1))
        convict(examination, sm);
    return bystanders;
}

/* An SM that is in the map has failed before, so once more is enough. */
static void convict_mapped(struct examination *examination)
{
    const struct finding *finding = examination->finding;
    const struct smset suspects = suspects_in(examination);
    if (gpu_is_mig(&finding->gpu) || examination->worker.facts.under_mps)
        return;
    for (unsigned sm = 0; sm < SM_LIMIT; sm++)
        if (smset_has(&suspects, sm) && smset_has(&finding->mapped_sms, sm))
            convict(examination, sm);
}

static void note_unconfirmed(struct examination *examination)
{
    struct finding *finding = examination->finding;
    const struct smset suspects = suspects_in(examination);
    for (unsigned sm = 0; sm < SM_LIMIT; sm++)
        if (smset_has(&suspects, sm))
            finding->sms[sm] = diagnose(&examination->survey.sms[sm]);
    finding->suspect_sms = smset_union(&finding->suspect_sms, &suspects);
    struct error cause;
    error_set(&cause, "SM %.600s failed and then passed; test for longer with --time",
              smset_format(&suspects).text);
    if (!smset_is_empty(&suspects))
        finding_note_gap(finding, &cause);
}

void confirm_wrong_answers(struct examination *examination)
{
    struct smset suspects = suspects_in(examination);
    const unsigned count = smset_count(&suspects);
    const struct sm_evidence *first = &examination->survey.sms[nth_sm(&suspects, 0) % SM_LIMIT];
    if (count == 0)
        return;
    if (count == 1 && smset_count(&first->slots) >= SLOTS_TO_CONVICT) {
        convict(examination, nth_sm(&suspects, 0));
        return;
    }
    if (!follows_address(examination) && both_halves_fail(examination)) {
        blame_card(examination, CARD_FAULT_ALL_SMS);
        return;
    }
    const unsigned scattered = 3 + examination->survey.sm_count / 16;
    const struct smset faulty_before = examination->finding->faulty_sms;
    const unsigned voters = smset_count(&examination->active);
    struct smset tried = {0};
    for (unsigned bystanders = 0; !smset_is_empty(&suspects);) {
        if (follows_address(examination)) {
            blame_card(examination, CARD_FAULT_ADDRESS);
            return;
        }
        if (bystanders >= scattered) {
            /* Those that were confirmed here failed twice by chance. */
            examination->finding->faulty_sms = faulty_before;
            blame_card(examination, CARD_FAULT_ALL_SMS);
            return;
        }
        const unsigned sm = nth_sm(&suspects, 0);
        bystanders += try_suspect(examination, sm, examination->plan->seconds / (2 * count));
        smset_add(&tried, sm);
        suspects = suspects_in(examination);
        suspects = smset_difference(&suspects, &tried);
    }
    /* Where most SMs are faulty, it may be the healthy ones that lost a vote. */
    if (2 * smset_count(&examination->active) < voters) {
        examination->survey.undecided |= tests_with(VOTED);
        return;
    }
    convict_mapped(examination);
    note_unconfirmed(examination);
}
