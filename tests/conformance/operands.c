/* Corner and seeded operands. The letters are:
 *   p predicate    w i l  integers of 16, 32 and 64 bits    n a shift count    m a lane number
 *   h g f d  f16, bf16, f32, f64     H G  pairs of f16 and bf16
 *   x y z Z  small whole numbers as f16 pairs, bf16 pairs, f32 and f64, whose sums are exact
 *   X Y F    moderate numbers as f16 pairs, bf16 pairs and f32 */
#include <string.h>

#include "base/macros.h"
#include "forms.h"

enum {
    CORNERS = 32 /* the first cases pair every corner with every other */
};

struct format {
    unsigned exponent_bits, fraction_bits;
};
static const struct format f16 = {5, 10}, bf16 = {8, 7}, f32 = {8, 23}, f64 = {11, 52};

static uint64_t next(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static uint64_t ones(unsigned bits)
{
    return bits >= 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
}

static int64_t bias_of(struct format format)
{
    return (int64_t)ones(format.exponent_bits - 1);
}

static uint64_t compose(struct format format, uint64_t sign, int64_t exponent, uint64_t fraction)
{
    uint64_t field = (uint64_t)exponent & ones(format.exponent_bits);
    return ((sign & 1) << format.exponent_bits | field) << format.fraction_bits |
           (fraction & ones(format.fraction_bits));
}

static uint64_t float_corner(struct format format, unsigned corner)
{
    int64_t one = bias_of(format), top = 2 * one + 1;
    uint64_t half = UINT64_C(1) << (format.fraction_bits - 1), all = UINT64_MAX;
    const struct {
        int64_t exponent;
        uint64_t fraction;
    } corners[CORNERS / 2] = {
        {0, 0},
        {0, 1},
        {0, all},
        {1, 0},
        {one, 0},
        {one, 1},
        {one - 1, all},
        {one - 1, 0},
        {one, half},
        {one, all},
        {one + 1, half / 2},
        {one - format.fraction_bits - 1, 0},
        {top - 1, all},
        {top, 0},
        {top, half | 5},
        {top, half / 2 | 3},
    };
    return compose(format, corner, corners[corner / 2].exponent, corners[corner / 2].fraction);
}

/* Long runs of zeros and ones make ties and carries. */
static uint64_t patterned_bits(unsigned bits, uint64_t *state)
{
    uint64_t value = next(state), run = ones((unsigned)(next(state) % (bits + 1)));
    switch (next(state) % 6) {
    case 0:
    case 1:
        return value & ~run;
    case 2:
        return value | run;
    case 3:
        return value | ~run;
    default:
        return value;
    }
}

static uint64_t float_value(struct format format, unsigned corner, uint64_t *state)
{
    if (corner < CORNERS)
        return float_corner(format, corner);
    /* Around 1, the limits of the integers, and those of the narrower formats and this one. */
    int64_t one = bias_of(format);
    const int64_t centres[] = {0,  0,  0,   0,   0,    7,    15,  23,   31,
                               63, -8, -15, -24, -127, -149, 127, -one, one};
    int64_t exponent = one + centres[next(state) % COUNT_OF(centres)];
    exponent += (int64_t)(next(state) % 5) - 2;
    if (next(state) % 8 == 0)
        exponent = (int64_t)(next(state) % 2048);
    uint64_t fraction = patterned_bits(format.fraction_bits, state);
    return compose(format, next(state), exponent, fraction);
}

static uint64_t integer_value(unsigned bits, unsigned corner, uint64_t *state)
{
    uint64_t sign = UINT64_C(1) << (bits - 1), root = UINT64_C(1) << (bits / 2);
    const uint64_t corners[CORNERS / 2] = {0,        1,        2,        7,       31,   32,
                                           127,      128,      255,      256,     root, root - 1,
                                           0x800000, sign - 1, sign - 2, sign / 2};
    if (corner < CORNERS)
        return corner & 1 ? ~corners[corner / 2] : corners[corner / 2];
    uint64_t value = patterned_bits(bits, state);
    return next(state) % 3 ? value : value & ones((unsigned)(next(state) % bits));
}

static uint64_t small_whole_number(struct format format, uint64_t *state)
{
    static const unsigned exponents[] = {0, 1, 1, 2}, halves[] = {0, 0, 1, 0}; /* 1, 2, 3, 4 */
    uint64_t pick = next(state) % 5;
    if (pick == 4)
        return 0;
    return compose(format, next(state), bias_of(format) + exponents[pick],
                   (uint64_t)halves[pick] << (format.fraction_bits - 1));
}

static uint64_t moderate_number(struct format format, uint64_t *state)
{
    uint64_t bits = next(state);
    return compose(format, bits >> 63, bias_of(format) - 6 + (int64_t)(next(state) % 9), bits);
}

static uint64_t value_of(char letter, unsigned corner, uint64_t *state)
{
    switch (letter) {
    case 'p':
        return next(state) & 1;
    case 'w':
    case 'i':
    case 'l':
        return integer_value(8 * operand_bytes(letter), corner, state);
    case 'n':
        return next(state) % 8 ? next(state) % 68 : integer_value(32, corner, state);
    case 'm':
        return next(state) % 32;
    case 'h':
    case 'H':
        return float_value(f16, corner, state);
    case 'g':
    case 'G':
        return float_value(bf16, corner, state);
    case 'f':
        return float_value(f32, corner, state);
    case 'd':
        return float_value(f64, corner, state);
    case 'x':
        return small_whole_number(f16, state);
    case 'y':
        return small_whole_number(bf16, state);
    case 'z':
        return small_whole_number(f32, state);
    case 'Z':
        return small_whole_number(f64, state);
    case 'X':
        return moderate_number(f16, state);
    case 'Y':
        return moderate_number(bf16, state);
    default:
        return moderate_number(f32, state);
    }
}

unsigned operand_bytes(char letter)
{
    if (letter == 'p')
        return 1;
    if (strchr("whg", letter))
        return 2;
    return strchr("ldZ", letter) ? 8 : 4;
}

static unsigned corner_of(unsigned position, unsigned index, uint64_t *state)
{
    if (index >= CORNERS * CORNERS)
        return (unsigned)(next(state) % (UINT64_C(12) * CORNERS)); /* mostly none */
    if (position >= 2)
        return (unsigned)(next(state) % CORNERS);
    return position ? index / CORNERS : index % CORNERS;
}

void operand_fill(char letter, unsigned position, uint8_t *plane)
{
    uint64_t state = (uint64_t)letter << 32 | position;
    size_t bytes = operand_bytes(letter);
    for (unsigned i = 0; i < CASES; i++) {
        uint64_t value = value_of(letter, corner_of(position, i, &state), &state);
        if (strchr("HGxyXY", letter))
            value |= value_of(letter, CORNERS, &state) << 16;
        memcpy(plane + i * bytes, &value, bytes);
    }
}
