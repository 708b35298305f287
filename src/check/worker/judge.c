/* Compares each SM's results with the host's answers, or with what most SMs gave. */
#include "check/worker/trial.h"

#include <string.h>

enum {
    ROW_BYTES = CHECK_THREADS * sizeof(uint32_t),
    UNSTAMPED = 0xffff,
};

static const uint32_t *row_of(const struct trial *trial, unsigned word, unsigned sm)
{
    const size_t slot = (size_t)word * trial->launch.slot_count + slot_of(&trial->launch, sm);
    return trial->results + slot * CHECK_THREADS;
}

static const struct stamp *stamps_of(const struct trial *trial, unsigned sm)
{
    return trial->stamps + (size_t)slot_of(&trial->launch, sm) * CHECK_THREADS;
}

static unsigned count_stamps(const struct stamp *stamps, size_t room)
{
    unsigned count = 0;
    for (size_t i = 0; i < room; i++)
        count += (stamps[i].sm & stamps[i].warp) != UNSTAMPED;
    return count;
}

/* A warp's number in the SM, modulo 4, is its scheduler's. A block that the driver moved to another
 * SM in mid-run proves nothing of this one. */
static bool ran_everywhere(const struct stamp *stamps, unsigned sm)
{
    uint32_t lanes[CHECK_SCHEDULERS] = {0};
    for (unsigned thread = 0; thread < CHECK_THREADS; thread++)
        if (stamps[thread].sm == sm)
            lanes[stamps[thread].warp % CHECK_SCHEDULERS] |= 1U << thread % CHECK_LANES;
    uint32_t on_all = UINT32_MAX;
    for (unsigned scheduler = 0; scheduler < CHECK_SCHEDULERS; scheduler++)
        on_all &= lanes[scheduler];
    return on_all == UINT32_MAX;
}

/* Boyer and Moore's vote. */
static bool find_majority(const uint32_t *const *rows, unsigned count, unsigned thread,
                          uint32_t *winner)
{
    for (unsigned i = 0, lead = 0; i < count; i++) {
        if (lead == 0)
            *winner = rows[i][thread];
        lead = rows[i][thread] == *winner ? lead + 1 : lead - 1;
    }
    unsigned votes = 0;
    for (unsigned i = 0; i < count; i++)
        votes += rows[i][thread] == *winner;
    return 2 * votes > count;
}

static bool vote(struct trial *trial, const unsigned *voters, unsigned count)
{
    for (unsigned word = 0; word < suite[trial->id].words; word++) {
        uint32_t *expected = trial->expected + (size_t)word * CHECK_THREADS;
        const uint32_t *rows[SM_LIMIT];
        bool unanimous = true;
        memcpy(expected, row_of(trial, word, voters[0]), ROW_BYTES);
        for (unsigned i = 0; i < count; i++) {
            rows[i] = row_of(trial, word, voters[i]);
            unanimous = unanimous && memcmp(rows[i], expected, ROW_BYTES) == 0;
        }
        for (unsigned thread = 0; !unanimous && thread < CHECK_THREADS; thread++)
            if (!find_majority(rows, count, thread, &expected[thread]))
                return false;
    }
    return true;
}

/* Of the value that starts at `word`. Both halves of a 16-bit pair count as bits 0 to 15. */
static uint64_t wrong_bits(const struct trial *trial, unsigned sm, unsigned word, unsigned thread)
{
    const unsigned width = suite[trial->id].width;
    const uint32_t *expected = trial->expected + (size_t)word * CHECK_THREADS + thread;
    const uint32_t low = row_of(trial, word, sm)[thread] ^ expected[0];
    if (width == 64)
        return (uint64_t)(row_of(trial, word + 1, sm)[thread] ^ expected[CHECK_THREADS]) << 32 |
               low;
    return width == 16 ? (low | low >> 16) & 0xffff : low;
}

static struct tally compare(const struct trial *trial, unsigned sm)
{
    const struct test *test = &suite[trial->id];
    const unsigned span = test->width == 64 ? 2 : 1;
    struct tally tally = {.results =
                              (uint64_t)CHECK_THREADS * test->words / span * trial->launch.steps};
    bool is_right = true;
    for (unsigned word = 0; word < test->words && is_right; word++)
        is_right = memcmp(row_of(trial, word, sm), trial->expected + (size_t)word * CHECK_THREADS,
                          ROW_BYTES) == 0;
    for (unsigned word = 0; word < test->words && !is_right; word += span)
        for (unsigned thread = 0; thread < CHECK_THREADS; thread++) {
            const uint64_t bits = wrong_bits(trial, sm, word, thread);
            if (!bits)
                continue;
            tally.wrong++;
            tally.bits |= bits;
            tally.lanes |= 1U << thread % CHECK_LANES;
            tally.schedulers |= 1U << stamps_of(trial, sm)[thread].warp % CHECK_SCHEDULERS;
        }
    return tally;
}

static void note_failure(const struct trial *trial, unsigned sm, struct sm_evidence *evidence)
{
    if (!evidence->failed)
        evidence->seed = trial->seed;
    evidence->failed |= TEST_BIT(trial->id);
    smset_add(&evidence->slots, slot_of(&trial->launch, sm));
}

/* Returns how many SMs ran every thread. An SM without one stamp may simply have got no block; but
 * if it worked alone and something was written, its stamps went astray. */
static unsigned call_roll(const struct trial *trial, struct evidence *evidence, unsigned *present)
{
    const struct check_launch *launch = &trial->launch;
    const bool acted_alone =
        launch->gate.first == launch->gate.last &&
        count_stamps(trial->stamps, launch->slot_count * CHECK_THREADS + 1) > 0;
    unsigned count = 0;
    for (unsigned sm = 0; sm < launch->slot_count; sm++) {
        if (!gate_admits(&launch->gate, sm))
            continue;
        const unsigned stamps = count_stamps(stamps_of(trial, sm), CHECK_THREADS);
        if (stamps == CHECK_THREADS) {
            present[count++] = sm;
        } else if (stamps > 0 || acted_alone) {
            note_failure(trial, sm, &evidence->sms[sm]);
            evidence->sms[sm].derailed |= TEST_BIT(trial->id);
        }
    }
    return count;
}

void judge(struct trial *trial, struct evidence *evidence)
{
    const struct test *test = &suite[trial->id];
    unsigned present[SM_LIMIT];
    const unsigned count = call_roll(trial, evidence, present);
    if ((test->flags & VOTED) && count < 2)
        return; /* an SM never judges itself */
    if ((test->flags & VOTED) && !vote(trial, present, count)) {
        evidence->undecided |= TEST_BIT(trial->id);
        return;
    }
    for (unsigned i = 0; i < count; i++) {
        const unsigned sm = present[i];
        struct sm_evidence *own = &evidence->sms[sm];
        const struct tally tally = compare(trial, sm);
        tally_add(&own->tallies[trial->id][trial->stage], &tally);
        if (tally.wrong)
            note_failure(trial, sm, own);
        if ((trial->stage == STAGE_LONG || test->steps == 1) &&
            !(own->proven & TEST_BIT(trial->id)) && ran_everywhere(stamps_of(trial, sm), sm))
            own->proven |= TEST_BIT(trial->id);
    }
}
