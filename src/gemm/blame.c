#include "gemm/blame.h"

#include <sys/param.h>

#include "base/clock.h"
#include "gemm/operands.h"

enum {
    MOST_GROUPS = 4,
    FEWEST_RUNS = 3,
    MOST_RUNS = 24,
    FAILURES_TO_CONVICT = 5,
    RUNS_PER_FAILURE = 48, /* a rarer fault is not traced */
    SOUND_RUNS_PER_RUN = 8,
    PARTITIONS_AT_ONCE = 12, /* each takes memory and channels, and lasts as long as its steering */
};
#define SECONDS_FOR_MORE_RUNS 0.03

struct search {
    struct rig rig;
    CUdevice device;
    const struct gpu *gpu;
    struct pairs pairs;
    struct steering steering;
    pthread_mutex_t lock;
    struct smset padding; /* sound SMs, added to a set in which the product's clusters do not fit */
    uint64_t right;
    struct error *error;
    bool has_failed;
};

/* Of pairs. */
struct span {
    unsigned from, to;
};

struct sighting {
    uint64_t first;
    unsigned runs, matches; /* of the expected digest, or else of the first */
    bool has_escaped;
};

static struct partition *partition_of(struct search *search, const struct smset *sms)
{
    unsigned count = 0;
    for (const struct partition *each = search->steering.partitions; each; each = each->next)
        count++;
    if (count == 0 || count >= PARTITIONS_AT_ONCE) {
        steering_close(&search->steering);
        if (!steering_open(&search->steering, search->device, search->gpu, search->error))
            return NULL;
    }
    return steering_partition(&search->steering, sms, search->error);
}

/* Runs until the digest differs. Without `sms` it runs as the program would. */
static struct sighting observe(struct search *search, const struct smset *sms,
                               const uint64_t *expected)
{
    struct sighting seen = {0};
    struct confinement where = {.lock = &search->lock};
    if (search->has_failed || (sms && !(where.partition = partition_of(search, sms)))) {
        search->has_failed = true;
        return seen;
    }
    /* The driver may have smaller or larger parts than pairs, and may widen a partition. */
    seen.has_escaped = sms && !smset_equal(&where.partition->sms, sms);
    const double start = clock_seconds();
    while (!seen.has_escaped && seen.runs < MOST_RUNS && (!sms || seen.matches == seen.runs) &&
           (seen.runs < FEWEST_RUNS || clock_seconds() - start < SECONDS_FOR_MORE_RUNS)) {
        uint64_t digest = 0;
        if (!rig_run(&search->rig, &where, &digest, search->error)) {
            search->has_failed = true;
            return (struct sighting){0};
        }
        seen.first = seen.runs++ ? seen.first : digest;
        seen.matches += digest == (expected ? *expected : seen.first);
        seen.has_escaped = where.has_escaped;
    }
    return seen;
}

static bool is_steady(const struct sighting *seen)
{
    return seen->runs > 0 && seen->matches == seen->runs && !seen->has_escaped;
}

static struct sighting try_span(struct search *search, struct span span)
{
    struct smset sms = pairs_sms(&search->pairs, span.from, span.to);
    const struct sighting alone = observe(search, &sms, &search->right);
    sms = smset_union(&sms, &search->padding);
    return alone.has_escaped ? observe(search, &sms, &search->right) : alone;
}

static bool fails(struct search *search, struct span span)
{
    const struct sighting seen = try_span(search, span);
    return seen.matches < seen.runs && !seen.has_escaped;
}

/* Errors that strike all over the GPU would pass this about once in (1 + 8)^5 = 59,049 times. */
static bool fails_far_more_than_others(struct search *search, struct span pair)
{
    unsigned runs = 0, failures = 0;
    while (failures < FAILURES_TO_CONVICT) {
        const struct sighting seen = try_span(search, pair);
        if (seen.runs == 0 || seen.has_escaped || runs > RUNS_PER_FAILURE * (failures + 1))
            return false;
        runs += seen.runs;
        failures += seen.matches < seen.runs;
    }
    const struct smset own = pairs_sms(&search->pairs, pair.from, pair.to);
    const struct smset others = smset_difference(&search->padding, &own);
    for (unsigned sound_runs = 0; sound_runs < SOUND_RUNS_PER_RUN * runs;) {
        const struct sighting seen = observe(search, &others, &search->right);
        if (!is_steady(&seen))
            return false;
        sound_runs += seen.runs;
    }
    return true;
}

/* A result that depends on the number of SMs would fail on every pair. */
static bool is_guilty(struct search *search, unsigned pair)
{
    if (!fails_far_more_than_others(search, (struct span){pair, pair + 1}))
        return false;
    for (unsigned step = 1; step <= 3 && step < search->pairs.count; step++) {
        const unsigned other = (pair + step) % search->pairs.count;
        const struct sighting control = try_span(search, (struct span){other, other + 1});
        if (is_steady(&control))
            return true;
    }
    return false;
}

static void convict_if_guilty(struct search *search, unsigned pair, struct blame *blame)
{
    const struct smset sms = pairs_sms(&search->pairs, pair, pair + 1);
    if (is_guilty(search, pair))
        blame->guilty = smset_union(&blame->guilty, &sms);
}

/* It goes only where the fault has shown: its absence from one half proves nothing of the other. */
static void bisect(struct search *search, struct span span, struct blame *blame)
{
    for (int misses = 0; span.to - span.from > 1 && misses < 3;) {
        const unsigned middle = (span.from + span.to) / 2;
        if (fails(search, (struct span){span.from, middle}))
            span.to = middle;
        else if (fails(search, (struct span){middle, span.to}))
            span.from = middle;
        else
            misses++;
    }
    const struct smset sms = pairs_sms(&search->pairs, span.from, span.to);
    blame->suspect = smset_union(&blame->suspect, &sms);
    if (span.to - span.from == 1)
        convict_if_guilty(search, span.from, blame);
}

struct survey_of_groups {
    unsigned count;
    struct span spans[MOST_GROUPS];
    struct sighting seen[MOST_GROUPS];
};

/* False if the product does not fit into so small a part of the GPU. */
static bool survey(struct search *search, unsigned count, struct survey_of_groups *groups)
{
    groups->count = count;
    for (unsigned i = 0; i < count; i++) {
        const struct span span = {search->pairs.count * i / count,
                                  search->pairs.count * (i + 1) / count};
        const struct smset sms = pairs_sms(&search->pairs, span.from, span.to);
        groups->spans[i] = span;
        groups->seen[i] = observe(search, &sms, NULL);
        if (groups->seen[i].has_escaped || search->has_failed)
            return false;
    }
    return true;
}

static bool agrees(const struct survey_of_groups *groups, unsigned index, uint64_t digest)
{
    return is_steady(&groups->seen[index]) && groups->seen[index].first == digest;
}

/* Takes a result to be right if half of the GPU gives it every time. */
static void judge_groups(struct search *search, const struct survey_of_groups *groups,
                         struct blame *blame)
{
    for (unsigned sound = 0; sound < groups->count && smset_is_empty(&blame->guilty); sound++) {
        const uint64_t digest = groups->seen[sound].first;
        unsigned votes = 0;
        for (unsigned i = 0; i < groups->count; i++)
            votes += agrees(groups, i, digest);
        if (!agrees(groups, sound, digest) || 2 * votes < groups->count ||
            (blame->repetition != DOES_NOT_REPEAT && digest == blame->digest))
            continue;
        blame->repetition = votes == groups->count ? REPEATS_EVERYWHERE : DIFFERS_ON_SOME_SMS;
        blame->digest = search->right = digest;
        blame->suspect = (struct smset){0};
        search->padding =
            pairs_sms(&search->pairs, groups->spans[sound].from, groups->spans[sound].to);
        for (unsigned i = 0; i < groups->count; i++)
            if (!agrees(groups, i, digest))
                bisect(search, groups->spans[i], blame);
    }
}

/* Its blocks are too few to reach every SM of a group. */
static bool is_small(const struct search *search)
{
    const struct product *product = &search->rig.job.product;
    const double elements_in_largest_tile = 256 * 256;
    return matrix_bytes(&product->d, product->batch) / product->d.size <
               elements_in_largest_tile * search->gpu->sm_count / MOST_GROUPS &&
           product_operations(product) < 1e10;
}

static void search_gpu(struct search *search, bool can_steer, struct blame *blame)
{
    struct survey_of_groups groups;
    if (can_steer && search->pairs.count < 2)
        can_steer = error_set(&blame->why_not, "too few SMs are left to compare");
    if (can_steer && !survey(search, MIN(MOST_GROUPS, search->pairs.count), &groups) &&
        !survey(search, 2, &groups))
        can_steer = error_set(&blame->why_not, "the product does not run on a part of the GPU");
    if (!can_steer) {
        const struct sighting seen = observe(search, NULL, NULL);
        blame->repetition = is_steady(&seen) ? REPEATS_EVERYWHERE : DOES_NOT_REPEAT;
        blame->digest = seen.first;
        return;
    }
    judge_groups(search, &groups, blame);
    if (blame->repetition != REPEATS_EVERYWHERE)
        return;
    for (unsigned pair = 0; is_small(search) && pair < search->pairs.count; pair++)
        if (fails(search, (struct span){pair, pair + 1}))
            convict_if_guilty(search, pair, blame);
    if (!smset_is_empty(&blame->guilty))
        blame->repetition = DIFFERS_ON_SOME_SMS;
    else if (observe(search, NULL, &search->right).matches == 0)
        blame->repetition = DOES_NOT_REPEAT; /* the whole GPU has other bits than its parts */
}

bool blame_find(const struct specimen *specimen, submit_function *submit, CUcontext context,
                CUdevice device, const struct gpu *gpu, const struct smset *bad,
                struct blame *blame, struct error *error)
{
    struct search search = {.device = device,
                            .gpu = gpu,
                            .pairs = pairs_without(bad, gpu->sm_count),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .error = error};
    *blame = (struct blame){.repetition = DOES_NOT_REPEAT};
    search.has_failed = !rig_open(&search.rig, specimen, submit, gpu->sm_count, error);
    if (!search.has_failed)
        search_gpu(&search, can_be_steered(context, device, gpu, &blame->why_not), blame);
    steering_close(&search.steering);
    rig_close(&search.rig);
    return !search.has_failed || !smset_is_empty(&blame->guilty);
}
