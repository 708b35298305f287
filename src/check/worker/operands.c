/* Real faults depend on data, so operands mix corner values, numbers of like size, whose sums keep
 * bits of both, and numbers of any size. */
#include "check/worker/trial.h"

#include "base/macros.h"
#include "base/random.h"

struct number_format {
    unsigned bits, fraction_bits;
};

static const struct number_format formats[] = {
    [OPERANDS_INTEGERS] = {32, 0}, [OPERANDS_E4M3] = {8, 3},  [OPERANDS_E5M2] = {8, 2},
    [OPERANDS_F16] = {16, 10},     [OPERANDS_BF16] = {16, 7}, [OPERANDS_F32] = {32, 23},
    [OPERANDS_F64] = {64, 52},
};

enum reach {
    /* In a matrix, one huge value would swamp a whole row of sums. */
    TAME,
    FINITE,
    UP_TO_INFINITY,
    ANYTHING
};

static uint32_t draw_integer(uint64_t random)
{
    static const uint32_t corners[] = {0,          1,          0xffffffff, 0x80000000,
                                       0x7fffffff, 0x55555555, 0xaaaaaaaa, 0x0000ffff};
    const unsigned choice = random >> 32 & 15, place = random >> 40 & 31;
    if (choice > 2)
        return (uint32_t)random;
    return choice == 0   ? corners[place % COUNT_OF(corners)]
           : choice == 1 ? (1U << place) - (random & 1)
                         : (uint32_t)((int32_t)random >> place);
}

static uint64_t corner(uint64_t sign, uint64_t least, enum reach reach, unsigned place)
{
    const uint64_t fraction = least - 1, infinity = sign - least, one = (sign >> 1) - least;
    const uint64_t stripes = fraction & UINT64_C(0x5555555555555555);
    /* Each wider reach admits one more of the last three. */
    const uint64_t corners[] = {0,        1,       fraction,       least,         one - 1,
                                one,      one + 1, one | fraction, one | stripes, infinity - 1,
                                infinity, sign - 1};
    return corners[place % (COUNT_OF(corners) - ANYTHING + reach)];
}

static uint64_t draw_float(struct number_format format, enum reach reach, uint64_t *state)
{
    const uint64_t choice = random_next(state);
    const uint64_t random = format.bits == 64 ? random_next(state) : choice >> 32;
    const uint64_t sign = UINT64_C(1) << (format.bits - 1);
    const uint64_t least = UINT64_C(1) << format.fraction_bits;
    const uint64_t infinity = sign - least, one = (sign >> 1) - least;
    const uint64_t near_one = one - 3 * least + (random & (8 * least - 1));
    const uint64_t finite = (random & (sign - 1)) - ((random & infinity) == infinity) * least;
    const unsigned kind = choice & 15;
    const uint64_t size = kind < 2 ? corner(sign, least, reach, choice >> 8 & 0xffff)
                          : kind < 6 && reach != TAME ? finite
                                                      : near_one;
    return (choice >> 4 & 1) * sign | size;
}

/* `place` counts the operands of a case from 0. */
static enum reach reach_of(const struct test *test, unsigned place)
{
    if (test->unit == SM_TENSOR)
        return TAME;
    return test->flags & WITH_NAN ? ANYTHING : place == 2 ? UP_TO_INFINITY : FINITE;
}

static void draw_quad(const struct test *test, unsigned half, uint32_t *words, uint64_t *state)
{
    const struct number_format format = formats[test->operands];
    for (unsigned word = 0; word < QUAD; word++) {
        if (test->operands == OPERANDS_INTEGERS) {
            words[word] = draw_integer(random_next(state));
        } else if (format.bits == 64) {
            const uint64_t value = draw_float(format, reach_of(test, 2 * half + word / 2), state);
            words[word] = (uint32_t)value;
            words[++word] = (uint32_t)(value >> 32);
        } else {
            words[word] = 0;
            for (unsigned shift = 0; shift < 32; shift += format.bits)
                words[word] |= (uint32_t)draw_float(format, reach_of(test, word), state) << shift;
        }
    }
}

void draw_operands(struct trial *trial)
{
    const struct test *test = &suite[trial->id];
    struct check_launch *launch = &trial->launch;
    uint64_t state = random_mix(random_mix(trial->seed) + trial->id * STAGE_COUNT + trial->stage);
    launch->seeds[0] = (uint32_t)random_next(&state);
    launch->seeds[1] = ~launch->seeds[0];
    launch->distance = 1 + (uint32_t)(random_next(&state) % (CHECK_LANES - 1));
    for (size_t i = 0; test->operands != OPERANDS_NONE && i <= launch->case_mask; i++) {
        draw_quad(test, 0, trial->low_words + QUAD * i, &state);
        if (test->flags & WIDE)
            draw_quad(test, 1, trial->high_words + QUAD * i, &state);
    }
}
