/* The algorithm is that of "Fault mitigation strategies for CUDA GPUs", and the prediction that of
 * "An improved fault mitigation strategy for CUDA Fermi GPUs". */
#include "remap/rounds.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/placement_rule.h"

enum {
    LIST_LIMIT = 1 << 16, /* masters in one grid; more than any GPU's first wave and its replicas */
    FRUITLESS_ROUND_LIMIT = 32,
    LONGEST_HOLD_NS = 1000 * 1000 * 1000,
    FIRST_WAVE_NS = 2000, /* a guess, until a kernel has been timed */
    SLEEP_MARGIN_NS = 3000,
};

/* A desk holds the done flags, the state and the block list, in that order. So one copy takes what
 * a grid reads, and one brings back what it writes. */
struct rounds {
    struct remapped *remapped;
    const struct desk *desk;
    CUstream stream;
    uint64_t blocks; /* logical ones */
    uint64_t *done;
    struct round_state *state;
    uint64_t *list;
};

static size_t done_size(const struct remapped *remapped)
{
    return (remapped->launch.blocks + 63) / 64 * sizeof(uint64_t);
}

static void desk_close(struct desk *desk)
{
    if (desk->host)
        cuda.cuMemFreeHost(desk->host);
    if (desk->device)
        cuda.cuMemFree_v2(desk->device);
    free(desk);
}

struct desk *desk_take(struct desk **idle, const struct remapped *remapped, struct error *error)
{
    const size_t fixed = sizeof(struct round_state) + LIST_LIMIT * sizeof(uint64_t);
    size_t flags = 1 << 16;
    while (flags < done_size(remapped))
        flags *= 2;
    for (struct desk **link = idle; *link; link = &(*link)->next) {
        struct desk *desk = *link;
        if (desk->size >= fixed + flags) {
            *link = desk->next;
            return desk;
        }
    }
    struct desk *desk = calloc(1, sizeof *desk);
    if (!desk) {
        error_set(error, "out of memory");
        return NULL;
    }
    desk->size = fixed + flags;
    if (DRIVER_CALL(error, cuMemAlloc_v2, &desk->device, desk->size) &&
        DRIVER_CALL(error, cuMemHostAlloc, (void **)&desk->host, desk->size, 0))
        return desk;
    desk_close(desk);
    return NULL;
}

void desks_close(struct desk **idle)
{
    while (*idle) {
        struct desk *desk = *idle;
        *idle = desk->next;
        desk_close(desk);
    }
}

static unsigned first_wave(const struct remapped *remapped)
{
    return remapped->sm_count * remapped->blocks_per_sm;
}

/* Fermi's rule, and whatever this kernel's earlier launches have shown. */
static bool is_predicted_faulty(const struct remapped *remapped, uint64_t block)
{
    const unsigned wave = first_wave(remapped);
    const unsigned sm =
        fermi_first_wave_sm(block, wave + 1ULL, remapped->sm_count, remapped->blocks_per_sm);
    return block < wave && (REMAP_IS_BAD(remapped->launch, sm) ||
                            remapped->twin->suspects[block / 64] >> block % 64 & 1);
}

/* Gives each predicted faulty block one replica, in a place that is not predicted faulty itself.
 * The grid is padded beyond one wave, because the rule changes for a grid that fits. */
static uint64_t predict_replicas(const struct rounds *rounds)
{
    const struct remapped *remapped = rounds->remapped;
    const unsigned wave = first_wave(remapped);
    uint64_t count = 0;
    for (uint64_t block = 0; block < rounds->blocks && block < wave; block++) {
        if (!is_predicted_faulty(remapped, block))
            continue;
        while (is_predicted_faulty(remapped, rounds->blocks + count))
            rounds->list[count++] = NO_BLOCK;
        rounds->list[count++] = block;
    }
    while (rounds->blocks + count <= wave)
        rounds->list[count++] = NO_BLOCK;
    return count;
}

/* Lists the first faulty blocks, and counts them all. */
static uint64_t find_faulty_blocks(const struct rounds *rounds)
{
    uint64_t count = 0;
    for (uint64_t word = 0; word * 64 < rounds->blocks; word++) {
        const uint64_t in_word = rounds->blocks - word * 64;
        uint64_t missing = ~rounds->done[word] & (in_word < 64 ? (1ULL << in_word) - 1 : ~0ULL);
        for (; missing && count < LIST_LIMIT; missing &= missing - 1)
            rounds->list[count++] = word * 64 + (unsigned)__builtin_ctzll(missing);
        count += (unsigned)__builtin_popcountll(missing);
    }
    return count;
}

static void learn_suspects(const struct rounds *rounds, uint64_t listed)
{
    for (uint64_t i = 0; i < listed && rounds->list[i] < first_wave(rounds->remapped); i++)
        rounds->remapped->twin->suspects[rounds->list[i] / 64] |= 1ULL << rounds->list[i] % 64;
}

/* Sleep takes equation 4 for fewer faulty blocks than faulty SMs, and Wait equation 3 for fewer
 * than those SMs hold. Otherwise both take 2. */
static uint64_t replicas_of_each(const struct remapped *remapped, uint64_t faulty)
{
    const uint64_t places = remapped_bad_places(remapped);
    if (remapped->launch.scheme == SCHEME_SLEEP)
        return faulty < remapped->bad_count ? places + 1 : 2;
    return faulty < places ? places / faulty + 2 : 2;
}

/* Waves of `blocks` that must end before the last of them can start. */
static uint64_t waves_before_last(const struct remapped *remapped, uint64_t blocks)
{
    return blocks ? (blocks - 1) / remapped_healthy_places(remapped) : 0;
}

/* The best sleep ends just after the healthy SMs have started the last block. */
static uint64_t hold_time(const struct remapped *remapped, uint64_t blocks, unsigned fruitless)
{
    if (remapped->launch.scheme == SCHEME_WAIT)
        return LONGEST_HOLD_NS;
    const uint64_t wave_ns = remapped->twin->wave_ns ? remapped->twin->wave_ns : FIRST_WAVE_NS;
    const double tuned =
        1.05 * (double)wave_ns * (double)waves_before_last(remapped, blocks) + SLEEP_MARGIN_NS;
    const double chosen = remapped->options->sleep_ns ? (double)remapped->options->sleep_ns : tuned;
    /* Healthy SMs that are busy with other work get no block until a sleep outlasts that. */
    const double longer = chosen * (double)(1ULL << fruitless);
    const double most = chosen > LONGEST_HOLD_NS ? chosen : LONGEST_HOLD_NS;
    return (uint64_t)(longer < most ? longer : most);
}

static void learn_wave_time(const struct rounds *rounds, uint64_t ran, uint64_t faulty)
{
    struct twin *twin = rounds->remapped->twin;
    const uint64_t waves = waves_before_last(rounds->remapped, ran);
    const uint64_t span = rounds->state->last_claim - ~rounds->state->first_claim;
    if (waves > 0 && rounds->state->last_claim && span > 0)
        twin->wave_ns = span / waves + 1;
    else if (faulty > remapped_bad_places(rounds->remapped) && twin->wave_ns < LONGEST_HOLD_NS)
        twin->wave_ns = 4 * (twin->wave_ns + FIRST_WAVE_NS); /* it woke within the first wave */
}

/* `from` is the first byte that the GPU's copy lacks. */
static CUresult run_grid(const struct rounds *rounds, const void *from)
{
    const struct desk *desk = rounds->desk;
    *rounds->state = (struct round_state){0};
    const char *end = (const char *)(rounds->list + rounds->remapped->launch.masters);
    CUresult result = cuda.cuMemcpyHtoDAsync_v2(desk->device + ((const char *)from - desk->host),
                                                from, end - (const char *)from, rounds->stream);
    if (result == CUDA_SUCCESS)
        result = remapped_submit(rounds->remapped, rounds->stream);
    if (result == CUDA_SUCCESS)
        result = cuda.cuMemcpyDtoHAsync_v2(desk->host, desk->device,
                                           (char *)rounds->list - desk->host, rounds->stream);
    const CUresult ended = cuda.cuStreamSynchronize(rounds->stream);
    return result != CUDA_SUCCESS ? result : ended;
}

static CUresult run_first_grid(const struct rounds *rounds)
{
    struct remapped *remapped = rounds->remapped;
    const bool predicts = remapped->options->mode == FENCE_SMART_WAIT;
    const uint64_t replicas = predicts ? predict_replicas(rounds) : 0;
    if (!remapped_add_extras(remapped, replicas))
        remapped_add_extras(remapped, 0);
    remapped->launch.masters = remapped->launch.extras;
    remapped->launch.hold_ns = hold_time(remapped, rounds->blocks, 0);
    memset(rounds->done, 0, done_size(remapped));
    return run_grid(rounds, rounds->done);
}

static CUresult run_faulty_grid(const struct rounds *rounds, uint64_t listed, unsigned fruitless)
{
    struct remapped *remapped = rounds->remapped;
    remapped_only_extras(remapped, (uint32_t)(listed * replicas_of_each(remapped, listed)));
    remapped->launch.masters = listed;
    remapped->launch.hold_ns = hold_time(remapped, listed, fruitless);
    return run_grid(rounds, rounds->state);
}

CUresult rounds_run(struct remapped *remapped, const struct desk *desk, CUstream stream,
                    uint64_t *count)
{
    struct round_state *state = (struct round_state *)(desk->host + done_size(remapped));
    const struct rounds rounds = {.remapped = remapped,
                                  .desk = desk,
                                  .stream = stream,
                                  .blocks = remapped->launch.blocks,
                                  .done = (uint64_t *)desk->host,
                                  .state = state,
                                  .list = (uint64_t *)(state + 1)};
    remapped->launch.done = (unsigned long long *)desk->device;
    remapped->launch.state.round = (struct round_state *)(desk->device + done_size(remapped));

    CUresult result = run_first_grid(&rounds);
    unsigned fruitless = 0;
    for (uint64_t before = rounds.blocks, round = 0; result == CUDA_SUCCESS; round++) {
        const uint64_t faulty = find_faulty_blocks(&rounds);
        const uint64_t listed = faulty < LIST_LIMIT ? faulty : LIST_LIMIT;
        if (remapped->launch.scheme == SCHEME_SLEEP)
            learn_wave_time(&rounds, before - faulty, faulty);
        if (faulty == 0)
            break;
        if (round == 0)
            learn_suspects(&rounds, listed);
        fruitless = faulty == before ? fruitless + 1 : 0;
        if (fruitless > FRUITLESS_ROUND_LIMIT)
            return CUDA_ERROR_TIMEOUT;
        before = faulty;
        result = run_faulty_grid(&rounds, listed, fruitless);
        ++*count;
    }
    return result;
}
