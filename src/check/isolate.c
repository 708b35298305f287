/* Finds SMs that do worse than compute wrongly. They can spoil the others' results, or end the
 * launch, so they are named one by one and left out. */
#include "check/examination.h"

#include <math.h>

enum {
    SAMPLED_SMS = 5, /* if each of them fails alone, all are taken to */
    MOST_MISSES = 6, /* tries in which neither half fails */
    HASTE = 5,
    SHORTEST_HANG_SECONDS = 1,
    LONGEST_RETEST_SECONDS = 30,
};

struct search {
    struct examination *examination;
    struct diagnosis diagnosis; /* of the survey's end */
    bool runs_every_test;
    bool is_broken_off;
};

static bool is_crash_or_hang(enum news news)
{
    return news == NEWS_CRASHED || news == NEWS_HUNG;
}

static enum symptom symptom_of(enum news news)
{
    return news == NEWS_CRASHED ? SYMPTOM_CRASH
           : news == NEWS_HUNG  ? SYMPTOM_HANG
                                : SYMPTOM_LOST_THREADS;
}

enum news examination_run(struct examination *examination, const struct job *job,
                          struct evidence *evidence)
{
    struct error *cause = &examination->worker.last.error;
    const enum news news = worker_run(&examination->worker, job, evidence);
    if (news == NEWS_HUNG && examination->worker.facts.under_mps)
        error_wrap(cause, GPU_BUSY "under MPS, other processes can hold SMs");
    else if (news == NEWS_HUNG && examination->plan->timeout < SHORTEST_HANG_SECONDS)
        error_wrap(cause, "a --timeout under %d s cannot tell a hang from a slow launch",
                   SHORTEST_HANG_SECONDS);
    else if (news != NEWS_FAILED)
        return news;
    finding_note_gap(examination->finding, cause);
    return NEWS_FAILED;
}

static enum news run(struct examination *examination, const struct job *job)
{
    return examination_run(examination, job, &examination->retest);
}

static bool fails(struct search *search, const struct smset *sms)
{
    struct examination *examination = search->examination;
    struct job job = examination_retest(examination, sms, TEST_BIT(search->diagnosis.test),
                                        search->diagnosis.seed);
    if (search->runs_every_test)
        job.tests = ~tests_with(BARE);
    if (!smset_is_empty(sms))
        job.seconds = fmin(examination->plan->seconds / 20, LONGEST_RETEST_SECONDS);
    const enum news news = search->is_broken_off ? NEWS_FAILED : run(examination, &job);
    search->is_broken_off = news == NEWS_FAILED;
    return is_crash_or_hang(news);
}

void convict_with_bare_tests(struct examination *examination, unsigned sm,
                             struct diagnosis diagnosis)
{
    const struct smset alone = only_sm(sm);
    const struct sm_evidence *seen = &examination->retest.sms[sm];
    struct job job = examination_retest(examination, &alone, tests_with(BARE), diagnosis.seed);
    job.rounds = 1;
    if (run(examination, &job) == NEWS_DONE && seen->failed && !seen->derailed) {
        const unit_set failing = diagnosis.blame.failing;
        diagnosis.blame = blame_units(seen);
        diagnosis.blame.failing |= failing;
    }
    examination_convict(examination, sm, &diagnosis);
}

static bool blame_card(struct search *search)
{
    search->examination->finding->card_fault = CARD_FAULT_ALL_SMS;
    search->examination->finding->card = search->diagnosis;
    return false;
}

static bool every_sample_fails(struct search *search)
{
    const struct smset *active = &search->examination->active;
    const unsigned count = smset_count(active);
    const unsigned samples = count < SAMPLED_SMS ? count : SAMPLED_SMS;
    for (unsigned i = 0; i < samples; i++) {
        const struct smset alone = only_sm(nth_sm(active, i * count / samples));
        if (!fails(search, &alone))
            return false;
    }
    return true;
}

/* A crash may depend on the addresses in use, and a new worker gets others. */
static unsigned bisect(struct search *search)
{
    struct smset sms = search->examination->active;
    for (unsigned misses = 0; misses < MOST_MISSES && !search->is_broken_off;) {
        const struct smset lower = lower_half(&sms);
        const struct smset upper = smset_difference(&sms, &lower);
        if (fails(search, &lower)) {
            sms = lower;
        } else if (fails(search, &upper)) {
            sms = upper;
        } else {
            worker_stop(&search->examination->worker);
            search->runs_every_test = ++misses >= MOST_MISSES / 2;
            continue;
        }
        if (smset_count(&sms) == 1)
            return nth_sm(&sms, 0);
    }
    return NO_SM;
}

/* Every step waits for a hang, so the search is first made with less patience. */
static unsigned find_culprit(struct search *search)
{
    struct worker_link *worker = &search->examination->worker;
    if (search->diagnosis.symptom != SYMPTOM_HANG)
        return bisect(search);
    worker->timeout /= HASTE;
    const unsigned sm = bisect(search);
    worker->timeout = search->examination->plan->timeout;
    if (sm == NO_SM)
        return NO_SM;
    const struct smset alone = only_sm(sm);
    return fails(search, &alone) ? sm : bisect(search);
}

/* For an SM that fails before it can leave a kernel: only a green context keeps blocks off it. Each
 * part runs alone, and those that survive say which SMs they are. So a whole pair is named. */
static bool isolate_parts(struct search *search)
{
    struct examination *examination = search->examination;
    const unsigned part_count = examination->worker.facts.part_count;
    struct smset good_parts = {0};
    struct smset silent = examination->active;
    struct job job = examination_retest(examination, &examination->active,
                                        TEST_BIT(search->diagnosis.test), search->diagnosis.seed);
    job.tests |= TEST_BIT(TEST_fill);
    job.rounds = 1;
    unsigned failures = 0;
    for (unsigned part = 0; part < part_count && 2 * failures <= CHECK_SKIP_LIMIT; part++) {
        job.parts = only_sm(part);
        const enum news news = run(examination, &job);
        if (news == NEWS_FAILED)
            return false;
        failures += news != NEWS_DONE;
        if (news != NEWS_DONE)
            continue;
        smset_add(&good_parts, part);
        for (unsigned sm = 0; sm < examination->retest.sm_count; sm++) {
            const struct smset alone = only_sm(sm);
            if (examination->retest.sms[sm].proven)
                silent = smset_difference(&silent, &alone);
        }
    }
    /* Launches that do nothing and end nowhere may just be waiting for the GPU. */
    if (smset_is_empty(&good_parts) || 2 * failures > CHECK_SKIP_LIMIT)
        return search->diagnosis.symptom != SYMPTOM_HANG && blame_card(search);
    for (unsigned sm = 0; sm < SM_LIMIT && failures > 0; sm++)
        if (smset_has(&silent, sm))
            examination_convict(examination, sm, &search->diagnosis);
    examination->parts = good_parts;
    return failures > 0;
}

bool isolate_crash(struct examination *examination)
{
    const struct message end = examination->worker.last;
    struct search search = {.examination = examination,
                            .diagnosis = {.symptom = symptom_of(end.news),
                                          .test = end.test,
                                          .seed = examination->plan->seed + end.round,
                                          .blame.failing = UNITS_UNKNOWN}};
    bool found = false;
    if (fails(&search, &(struct smset){0})) {
        found = examination->worker.facts.part_count > 0 && isolate_parts(&search);
    } else if (every_sample_fails(&search)) {
        return blame_card(&search);
    } else {
        const unsigned sm = find_culprit(&search);
        if ((found = sm != NO_SM))
            convict_with_bare_tests(examination, sm, search.diagnosis);
    }
    struct error cause = end.error;
    if (found || examination->finding->card_fault)
        return found;
    error_wrap(&cause, "a %s in test %s could not be traced to an SM",
               symptom_name(search.diagnosis.symptom), suite[end.test].name);
    return finding_note_gap(examination->finding, &cause);
}

/* An SM that lost threads, or left no trace, gets the same tests alone. */
bool isolate_strays(struct examination *examination)
{
    const test_set tests = examination->worker.facts.tests & ~tests_with(BARE | VOTED);
    bool found = false;
    for (unsigned sm = 0; sm < examination->survey.sm_count; sm++) {
        const struct sm_evidence *seen = &examination->survey.sms[sm];
        const test_set doubtful = seen->derailed | (tests & ~seen->proven & ~seen->failed);
        if (!doubtful || !smset_has(&examination->active, sm))
            continue;
        const struct smset alone = only_sm(sm);
        struct job job = examination_retest(examination, &alone, doubtful,
                                            seen->failed ? seen->seed : examination->plan->seed);
        job.rounds =
            examination->plan->rounds < job.rounds ? examination->plan->rounds : job.rounds;
        job.suspect = sm;
        const enum news news = run(examination, &job);
        const test_set derailed = examination->retest.sms[sm].derailed;
        if (news == NEWS_FAILED)
            return false;
        if (news == NEWS_DONE && !derailed)
            continue;
        const enum test_id test = news == NEWS_DONE ? (enum test_id)__builtin_ctzll(derailed)
                                                    : examination->worker.last.test;
        convict_with_bare_tests(examination, sm,
                                (struct diagnosis){.symptom = symptom_of(news),
                                                   .test = test,
                                                   .seed = job.seed,
                                                   .blame.failing = UNITS_UNKNOWN});
        found = true;
    }
    return found;
}
