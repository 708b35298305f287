/* cushion-check-worker UUID: does the jobs that `cushion check` sends to its standard input. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "check/worker/rig.h"

enum {
    CHANNEL = STDIN_FILENO,
    ROUNDS_PER_SHORT_STAGE = 4,
    HEATING_STRETCH = 9,
    PRODUCT_STRETCH = 9, /* on top of that: narrow products draw the most power */
    /* The virtual GPU is some thousand times slower. These steps still cover its shared memory. */
    VIRTUAL_CASES = 2048,
    VIRTUAL_STEPS = 15,
    VIRTUAL_PRODUCT_STEPS = 3,
};

static struct rig rig;
static struct evidence evidence;
static struct message message;
static uint64_t slot_state;

/* The GPU's state goes with the process. */
static void tell(enum news news)
{
    message.news = news;
    if (!channel_send(CHANNEL, &message, sizeof message) || news > NEWS_DONE)
        _exit(0);
}

static void check(bool succeeded)
{
    if (!succeeded)
        tell(rig_explain_failure(&rig));
}

/* Errors cancel in a digest when they come an even number of times. So the steps are odd, and so
 * are the laps of the table. */
static void choose_length(struct trial *trial, const struct job *job)
{
    const struct test *test = &suite[trial->id];
    const bool is_long = trial->stage == STAGE_LONG;
    const unsigned cases = !is_long ? CHECK_THREADS : rig.is_virtual ? VIRTUAL_CASES : MOST_CASES;
    const unsigned lap = test->flags & BY_WARP ? cases / CHECK_LANES : cases;
    unsigned steps = test->steps;
    if (rig.is_virtual)
        steps = test->unit == SM_TENSOR ? VIRTUAL_PRODUCT_STEPS : VIRTUAL_STEPS;
    if (job->heats)
        steps *= HEATING_STRETCH;
    if (job->heats && !rig.is_virtual && test->unit == SM_TENSOR && test->width == 32)
        steps *= PRODUCT_STRETCH;
    trial->launch.case_mask = cases - 1;
    trial->launch.steps = !is_long ? 1 : steps < lap ? steps : (steps / lap | 1) * lap + 1;
}

static unsigned common_divisor(unsigned a, unsigned b)
{
    return b ? common_divisor(b, a % b) : a;
}

static void deal_slots(struct trial *trial, const struct job *job)
{
    struct check_launch *launch = &trial->launch;
    const unsigned count = launch->slot_count;
    launch->slot_shift = (unsigned)(random_next(&slot_state) % count);
    if (suite[trial->id].flags & BARE)
        return; /* one SM works, and the shift is its slot */
    do
        launch->slot_factor = 1 + (unsigned)(random_next(&slot_state) % count);
    while (common_divisor(launch->slot_factor, count) != 1);
    for (unsigned i = 0; i < count && smset_has(&job->old_slots, slot_of(launch, job->suspect));
         i++)
        launch->slot_shift++;
}

static bool has_convicted(const struct job *job)
{
    return job->suspect != NO_SM &&
           smset_count(&evidence.sms[job->suspect].slots) >= SLOTS_TO_CONVICT;
}

/* Starts the launch, and meanwhile judges the one before, which it replaces in `pending`. */
static void launch_next(const struct job *job, enum test_id id, enum stage stage,
                        struct trial **pending)
{
    struct trial *trial = &rig.trials[*pending == &rig.trials[0]];
    trial->id = id;
    trial->stage = stage;
    trial->seed = job->seed + evidence.rounds;
    trial->launch = rig.launch;
    trial->launch.gate = job->gate;
    choose_length(trial, job);
    deal_slots(trial, job);
    draw_operands(trial);
    work_out_answers(trial);

    check(rig_wait(&rig, &message.error));
    message.test = id;
    message.round = evidence.rounds;
    tell(NEWS_LAUNCHED);
    check(rig_submit(&rig, trial, &message.error));
    if (*pending)
        judge(*pending, &evidence);
    *pending = trial;
}

/* False if the job is over before the round is. */
static bool run_round(const struct job *job, struct trial **pending)
{
    const enum stage first = evidence.rounds % ROUNDS_PER_SHORT_STAGE ? STAGE_LONG : STAGE_SHORT;
    for (enum stage stage = first; stage < STAGE_COUNT; stage++)
        FOR_EACH_TEST (id, job->tests & rig.facts.tests) {
            if (has_convicted(job))
                return false;
            if (stage == (suite[id].steps == 1 ? first : stage))
                launch_next(job, id, suite[id].steps == 1 ? STAGE_SHORT : stage, pending);
        }
    return true;
}

static void run_job(const struct job *job)
{
    memset(&evidence, 0, evidence_size(rig.sm_count));
    evidence.sm_count = rig.sm_count;
    slot_state += job->seed;
    check(rig_confine(&rig, &job->parts, &message.error));
    const double until = clock_seconds() + job->seconds;
    struct trial *pending = NULL;
    while ((evidence.rounds < job->rounds || clock_seconds() < until) && run_round(job, &pending))
        evidence.rounds++;
    check(rig_wait(&rig, &message.error));
    if (pending)
        judge(pending, &evidence);
    tell(NEWS_DONE);
    channel_send(CHANNEL, &evidence, evidence_size(rig.sm_count));
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        log_message("this program is a part of `cushion check`");
        return EXIT_FAILURE;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!rig_open(&rig, argv[1], &message.error))
        tell(NEWS_FAILED);
    message.facts = rig.facts;
    tell(NEWS_READY);
    for (struct job job; channel_receive(CHANNEL, &job, sizeof job);)
        run_job(&job);
    _exit(0);
}
