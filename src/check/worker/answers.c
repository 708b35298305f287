/* The host's answer to each exactly specified test. */
#include "check/worker/trial.h"

#include "check/worker/operations.def"
#include "ptx/number.h"

enum {
    MOST_FOLDED_WORDS = 12
};

/* Writes the words that one step gives for the case `index`. */
typedef void answer_function(const struct trial *trial, uint32_t index, uint32_t *out);
#define ANSWER(id) static void id##_answer(const struct trial *trial, uint32_t index, uint32_t *out)

static const uint32_t *case_of(const struct trial *trial, uint32_t index)
{
    return trial->low_words + (size_t)QUAD * index;
}

#define OPERANDS(type, read) const type a = read(0), b = read(1), c = read(2), d = read(3)
#define WORD(place) case_of(trial, index)[place]

static uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selectors)
{
    uint32_t result = 0;
    for (unsigned i = 0; i < 4; i++, selectors >>= 4) {
        const uint8_t byte = (uint8_t)(((uint64_t)high << 32 | low) >> 8 * (selectors & 7));
        result |= (uint32_t)(selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static uint32_t dot_bytes(uint32_t left, uint32_t right)
{
    int32_t sum = 0;
    for (unsigned shift = 0; shift < 32; shift += 8)
        sum += (int8_t)(left >> shift) * (int8_t)(right >> shift);
    return (uint32_t)sum;
}

/* On the GPU, -0 is less than +0. */
static double lesser(double x, double y)
{
    return x < y || (x == y && signbit(x)) ? x : y;
}

#define OPERATION(instruction, answer) *out++ = (uint32_t)(answer);

ANSWER(int)
{
    OPERANDS(uint32_t, WORD);
    INT_OPERATIONS;
}

ANSWER(bare_int)
{
    OPERANDS(uint32_t, WORD);
    BARE_INT_OPERATIONS;
}

#undef OPERATION
#define OPERATION(instruction, answer) *out++ = f32_bits((float)(answer));
#define FMA(x, y, z) fmaf((float)(x), (float)(y), (float)(z))
#define SINGLE(place) f32_of(WORD(place))

ANSWER(fp32)
{
    OPERANDS(float, SINGLE);
    FP32_OPERATIONS;
}

ANSWER(sfu_rounded)
{
    const float a = SINGLE(0), c = SINGLE(2);
    SFU_ROUNDED_OPERATIONS;
}

#undef OPERATION
#undef FMA
#define OPERATION(instruction, answer) memcpy(out, &(double){answer}, sizeof(double)), out += 2;
#define FMA fma
#define DOUBLE(place) f64_of(halves[(place) / 2][(place) % 2])

ANSWER(fp64)
{
    uint64_t halves[2][2];
    memcpy(halves[0], case_of(trial, index), sizeof halves[0]);
    memcpy(halves[1], trial->high_words + (size_t)QUAD * index, sizeof halves[1]);
    OPERANDS(double, DOUBLE);
    FP64_OPERATIONS;
}

#undef OPERATION
#undef FMA
#define OPERATION(instruction, answer)                                                             \
    *word = *word >> 16 | (uint32_t)narrow(answer, format) << 16, word++;
#define FMA(x, y, z) add_to_odd((x) * (y), z)
#define HALF(place) widen(WORD(place) >> shift & 0xffff, format)
#define PAIR_ANSWER(id, FORMAT, OPERATIONS)                                                        \
    ANSWER(id)                                                                                     \
    {                                                                                              \
        const struct format format = FORMAT;                                                       \
        for (unsigned shift = 0; shift < 32; shift += 16) {                                        \
            OPERANDS(double, HALF);                                                                \
            uint32_t *word = out;                                                                  \
            OPERATIONS;                                                                            \
        }                                                                                          \
    }
PAIR_ANSWER(fp16, FORMAT_F16, FP16_OPERATIONS)
PAIR_ANSWER(bf16, FORMAT_BF16, BF16_OPERATIONS)

/* Four lanes hold a row of the left factor, and a column of the right one. */
ANSWER(mma_s8)
{
    const uint32_t lane = index % CHECK_LANES, warp = index - lane;
    for (unsigned word = 0; word < 4; word++) {
        const unsigned left = word & 2, row = lane / 4, column = 2 * (lane % 4) + word % 2;
        out[word] = WORD(word ^ 2);
        for (unsigned k = 0; k < 4; k++)
            out[word] += dot_bytes(case_of(trial, warp + 4 * row + k)[left],
                                   case_of(trial, warp + 4 * column + k)[left + 1]);
    }
}

ANSWER(register)
{
    for (uint32_t i = 0; i < CHECK_MOST_WORDS; i++)
        out[i] =
            counted_operand(&trial->launch, index * CHECK_MOST_WORDS +
                                                (i + trial->launch.steps - 1) % CHECK_MOST_WORDS);
}

ANSWER(store)
{
    memcpy(out, case_of(trial, index), QUAD * sizeof *out);
}

ANSWER(shared)
{
    memcpy(out, case_of(trial, partner_of(index)), QUAD * sizeof *out);
}

ANSWER(load)
{
    memcpy(out, case_of(trial, index), QUAD * sizeof *out);
    memcpy(out + QUAD, trial->high_words + (size_t)QUAD * index, QUAD * sizeof *out);
    out[2 * QUAD - 1] = ((const uint8_t *)(out + QUAD))[index % (QUAD * sizeof *out)];
}

ANSWER(seeds)
{
    (void)index;
    for (unsigned word = 0; word < suite[trial->id].words; word++)
        out[word] = trial->launch.seeds[word % 2];
}

ANSWER(atomic)
{
    OPERANDS(uint32_t, WORD);
    const uint32_t mixed = (a + b) ^ c;
    const uint32_t seen[] = {a, a + b, mixed, mixed > d ? mixed : d, mixed > d ? mixed : b};
    memcpy(out, seen, sizeof seen);
    memcpy(out + sizeof seen / sizeof *seen, seen, sizeof seen);
}

ANSWER(shuffle)
{
    const uint32_t lane = index % CHECK_LANES, warp = index - lane, by = trial->launch.distance;
    out[0] = case_of(trial, index ^ by)[0];
    out[1] = case_of(trial, lane >= by ? index - by : index)[1];
    out[2] = case_of(trial, lane + by < CHECK_LANES ? index + by : index)[2];
    out[3] = case_of(trial, warp + by)[3];
    out[4] = 0;
    for (uint32_t other = 0; other < CHECK_LANES; other++)
        out[4] |= (uint32_t)(case_of(trial, warp + other)[0] < case_of(trial, warp + other)[1])
                  << other;
}

ANSWER(branch)
{
    out[0] = wander(counted_operand(&trial->launch, index));
    out[1] = index * trial->launch.seeds[1];
}

static answer_function *const answers[TEST_COUNT] = {
    [TEST_int] = int_answer,         [TEST_fp16] = fp16_answer,
    [TEST_bf16] = bf16_answer,       [TEST_fp32] = fp32_answer,
    [TEST_fp64] = fp64_answer,       [TEST_sfu_rounded] = sfu_rounded_answer,
    [TEST_mma_s8] = mma_s8_answer,   [TEST_register] = register_answer,
    [TEST_shared] = shared_answer,   [TEST_load] = load_answer,
    [TEST_store] = store_answer,     [TEST_fill] = seeds_answer,
    [TEST_atomic] = atomic_answer,   [TEST_shuffle] = shuffle_answer,
    [TEST_branch] = branch_answer,   [TEST_bare_int] = bare_int_answer,
    [TEST_bare_move] = seeds_answer, [TEST_bare_branch] = seeds_answer,
};

/* A thread's digest is the XOR of a run of cases, which is the difference of two running XORs. */
static void fold(struct trial *trial)
{
    static uint32_t running[MOST_CASES + CHECK_LANES][MOST_FOLDED_WORDS];
    const struct test *test = &suite[trial->id];
    const uint32_t cases = trial->launch.case_mask + 1;
    const uint32_t stride = test->flags & BY_WARP ? CHECK_LANES : 1;
    for (uint32_t index = 0; index < cases; index++) {
        answers[trial->id](trial, index, running[index + stride]);
        for (unsigned word = 0; word < test->words; word++)
            running[index + stride][word] ^= index < stride ? 0 : running[index][word];
    }
    memset(running, 0, stride * sizeof *running);
    for (uint32_t thread = 0; thread < CHECK_THREADS; thread++) {
        const uint32_t end = thread + trial->launch.steps * stride;
        const uint32_t *laps = end & cases ? running[cases + thread % stride] : running[0];
        for (unsigned word = 0; word < test->words; word++)
            trial->expected[word * CHECK_THREADS + thread] =
                running[thread][word] ^ laps[word] ^ running[end & trial->launch.case_mask][word];
    }
}

void work_out_answers(struct trial *trial)
{
    const struct test *test = &suite[trial->id];
    if (test->flags & VOTED)
        return;
    if (!(test->flags & UNFOLDED)) {
        fold(trial);
        return;
    }
    for (uint32_t thread = 0; thread < CHECK_THREADS; thread++) {
        uint32_t words[CHECK_MOST_WORDS];
        answers[trial->id](trial, thread, words);
        for (unsigned word = 0; word < test->words; word++)
            trial->expected[word * CHECK_THREADS + thread] = words[word];
    }
}
