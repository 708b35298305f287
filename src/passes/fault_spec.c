/* Parses --inject, and answers questions about one fault. */
#include "passes/fault_spec.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/quantity.h"

const char *const fault_unit_names[UNIT_COUNT] = {
    "int",      "fp16",   "fp32",   "fp64",    "sfu",    "tensor", "load",
    "register", "shared", "global", "address", "branch", "gemm",
};

enum {
    MAX_SPEC_TEXT = 64 << 10,
    MAX_COUNT = 1000000, /* each takes a trip to host memory */
    WARP_SIZE = 32
};
static const char blanks[] = " \t\r";
static const char separators[] = " \t\r,";

static bool same(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0;
}

static bool means_any(const char *value)
{
    return same(value, "any") || same(value, "all") || same(value, "*");
}

/* Decimal, 0x or 0b. A leading zero does not make it octal. */
static bool read_integer(const char *text, uint64_t *number, struct error *error)
{
    text += strspn(text, blanks);
    const int radix = text[0] == '0' ? tolower((unsigned char)text[1]) : 0;
    const int base = radix == 'x' ? 16 : radix == 'b' ? 2 : 10;
    const char *digits = base == 10 ? text : text + 2;
    char *end = NULL;
    errno = 0;
    *number = strtoull(digits, &end, base);
    /* strtoull would also take a sign, or a second prefix. */
    const char *const digits_end = digits + strspn(digits, "0123456789abcdefABCDEF");
    return (!errno && end > digits && end == digits_end && !end[strspn(end, blanks)]) ||
           error_set(error, "expected a whole number of at most 64 bits, such as 12 or 0xff");
}

/* A list such as "3,7-9" of numbers below `limit`, which is at most 64. */
static bool read_bit_set(const char *text, unsigned limit, uint64_t *bits, struct error *error)
{
    struct smset set = {0};
    const struct smset allowed = smset_first(limit);
    const bool parsed = smset_parse(&set, text, error);
    const struct smset beyond = smset_difference(&set, &allowed);
    *bits = set.words[0];
    return (parsed && smset_is_empty(&beyond)) ||
           error_set(error, "expected numbers from 0 to %u", limit - 1);
}

static bool read_sm(struct fault *fault, char *value, struct error *error)
{
    if (means_any(value))
        return true;
    fault->sms = (struct smset){0};
    return smset_parse(&fault->sms, value, error);
}

static bool read_unit(struct fault *fault, char *value, struct error *error)
{
    char known[UNIT_COUNT * sizeof "register, "];
    size_t length = 0;
    for (fault->unit = 0; fault->unit < UNIT_COUNT; fault->unit++) {
        const char *name = fault_unit_names[fault->unit];
        if (same(value, name))
            return true;
        length += (size_t)snprintf(known + length, sizeof known - length, "%s%s",
                                   length ? ", " : "", name);
    }
    return error_set(error, "the units are %s", known);
}

static bool read_lane(struct fault *fault, char *value, struct error *error)
{
    uint64_t lanes = UINT32_MAX;
    const bool parsed = means_any(value) || read_bit_set(value, WARP_SIZE, &lanes, error);
    fault->lanes = (uint32_t)lanes;
    return parsed;
}

static bool read_kernel(struct fault *fault, char *value, struct error *error)
{
    return snprintf(fault->kernel, sizeof fault->kernel, "%s", value) < KERNEL_NAME_SIZE ||
           error_set(error, "the name is too long; shorten it with *");
}

static bool read_seed(struct fault *fault, char *value, struct error *error)
{
    return read_integer(value, &fault->seed, error);
}

static bool read_bit(struct fault *fault, char *value, struct error *error)
{
    return read_bit_set(value, 64, &fault->mask, error);
}

static bool read_mask(struct fault *fault, char *value, struct error *error)
{
    return read_integer(value, &fault->mask, error) &&
           (fault->mask || error_set(error, "a mask of 0 damages nothing"));
}

static bool read_stuck(struct fault *fault, char *value, struct error *error)
{
    fault->damage = same(value, "1") ? DAMAGE_STUCK_AT_1 : DAMAGE_STUCK_AT_0;
    return same(value, "0") || same(value, "1") ||
           error_set(error, "expected 0 or 1; bit= or mask= says which bits are stuck");
}

static bool read_rate(struct fault *fault, char *value, struct error *error)
{
    static const double least = 1e-18; /* what a 64-bit random number resolves */
    double rate = 0;
    const char *rest = quantity_real(value, &rate);
    if (rest && same(rest, "%")) {
        rate /= 100;
        rest++;
    }
    if (!rest || *rest || !(rate >= least && rate <= 1))
        return error_set(error, "expected a probability from 1e-18 to 1, such as 1e-6 or 0.5%%");
    fault->rate = rate < 1 ? rate : 0;
    return true;
}

static bool read_count(struct fault *fault, char *value, struct error *error)
{
    return (read_integer(value, &fault->count, error) && fault->count > 0 &&
            fault->count <= MAX_COUNT) ||
           error_set(error,
                     "expected a number of faults from 1 to %d; for more, give rate=", MAX_COUNT);
}

static bool read_after(struct fault *fault, char *value, struct error *error)
{
    return quantity_duration(value, &fault->after_ns, error);
}

static bool read_pattern(struct fault *fault, char *value, struct error *error)
{
    char *mask = value;
    strsep(&mask, "/");
    fault->pattern_mask = UINT64_MAX;
    if (!read_integer(value, &fault->pattern, error) ||
        (mask && !read_integer(mask, &fault->pattern_mask, error)))
        return error_set(error, "expected BITS or BITS/MASK, such as 0x5/0xf");
    return (fault->pattern_mask && !(fault->pattern & ~fault->pattern_mask)) ||
           error_set(error, "the mask must be nonzero and cover every bit of the pattern");
}

/* Neighbouring rows with one `meaning` exclude each other. */
static const struct key {
    const char *name;
    const char *meaning;
    bool (*read)(struct fault *fault, char *value, struct error *error);
} keys[] = {
    {"sm", "the SM", read_sm},
    {"unit", "the unit", read_unit},
    {"lane", "the lane", read_lane},
    {"kernel", "the kernel", read_kernel},
    {"seed", "the seed", read_seed},
    {"bit", "the damaged bit", read_bit},
    {"mask", "the damaged bit", read_mask},
    {"stuck", "the stuck value", read_stuck},
    {"rate", "the rate", read_rate},
    {"count", "the count", read_count},
    {"after", "the start time", read_after},
    {"start", "the start time", read_after},
    {"pattern", "the pattern", read_pattern},
    {"operand", "the pattern", read_pattern},
};

static bool read_pair(struct fault *fault, const char *name, char *value, bool seen[],
                      struct error *error)
{
    size_t row = 0;
    while (row < COUNT_OF(keys) && !same(name, keys[row].name))
        row++;
    if (row == COUNT_OF(keys))
        return error_set(error,
                         "unknown key '%.40s'; the keys are sm, unit, lane, kernel, seed, bit, "
                         "mask, stuck, rate, count, after and pattern",
                         name);
    const struct key *key = &keys[row];
    if (row > 0 && same(keys[row - 1].meaning, key->meaning))
        row--;
    if (seen[row])
        return error_set(error, "%s is given twice; put ';' between two faults", key->meaning);
    seen[row] = true;
    if (!*value)
        return error_set(error, "%s= has no value", key->name);
    char typed[64];
    snprintf(typed, sizeof typed, "%s", value);
    return key->read(fault, value, error) || error_wrap(error, "%s=%s", key->name, typed);
}

static void trim_end(const char *start, char *end, const char *characters)
{
    while (end > start && strchr(characters, end[-1]))
        end--;
    *end = '\0';
}

/* A value runs up to the next `key=`, so that it may hold commas: sm=3,7,unit=int.
 * Ends the value there, and returns that key, or NULL. */
static char *end_value(char *value)
{
    char *key = strchrnul(value, '=');
    const bool is_last = !*key;
    while (!is_last && key > value && strchr(blanks, key[-1]))
        key--;
    while (!is_last && key > value && !strchr(separators, key[-1]))
        key--;
    if (key == value && !is_last) /* key=a=b: the key's reader complains about the lot */
        return NULL;
    trim_end(value, is_last ? key : key - 1, separators);
    return is_last ? NULL : key;
}

static unsigned width_of_unit(enum fault_unit unit)
{
    return unit == UNIT_BRANCH ? 1 : unit == UNIT_FP16 ? 16 : unit == UNIT_FP32 ? 32 : 64;
}

static bool check_fault(const struct fault *fault, struct error *error)
{
    if (fault->unit == UNIT_COUNT)
        return error_set(error, "no unit is named; add one, such as unit=fp32");
    const unsigned width = width_of_unit(fault->unit);
    const char *unit = fault_unit_names[fault->unit];
    if (width < 64 && (fault->mask >> width || fault->pattern >> width))
        return error_set(error, "the values of unit=%s have no bit above %u", unit, width - 1);
    if (fault->unit == UNIT_BRANCH && fault->pattern_mask)
        return error_set(error, "unit=branch has no operand for a pattern to match");
    return true;
}

static bool parse_fault(struct fault *fault, char *text, struct error *error)
{
    *fault = (struct fault){.unit = UNIT_COUNT, .sms = smset_first(SM_LIMIT), .lanes = UINT32_MAX};
    bool seen[COUNT_OF(keys)] = {false};
    for (char *key = text; key;) {
        char *equals = strchr(key, '=');
        if (!equals)
            return error_set(error, "expected key=value, such as unit=fp32, not '%.40s'", key);
        char *next = end_value(equals + 1);
        char *value = equals + 1 + strspn(equals + 1, blanks);
        trim_end(key, equals, blanks);
        if (!read_pair(fault, key, value, seen, error))
            return false;
        key = next;
    }
    return check_fault(fault, error);
}

static bool parse_faults(struct fault_list *list, char *text, struct error *error)
{
    while (text) {
        char *spec = strsep(&text, ";\n");
        spec += strspn(spec, separators);
        if (!*spec)
            continue;
        if (list->count == FAULT_LIMIT)
            return error_set(error, "more than %d faults", FAULT_LIMIT);
        if (!parse_fault(&list->faults[list->count++], spec, error))
            return false;
    }
    return list->count > 0 || error_set(error, "no fault is given; try sm=7,unit=fp32,bit=22");
}

bool faults_parse(struct fault_list *list, const char *text, struct error *error)
{
    list->count = 0;
    if (strnlen(text, MAX_SPEC_TEXT) == MAX_SPEC_TEXT)
        return error_set(error, "--inject: longer than the limit of %d bytes", MAX_SPEC_TEXT);
    char *copy = strdup(text);
    const bool parsed = copy ? parse_faults(list, copy, error) : error_set(error, "out of memory");
    free(copy);
    if (!parsed)
        list->count = 0;
    return parsed || error_wrap(error, "--inject");
}

bool faults_suit_real_card(const struct fault_list *list, struct error *error)
{
    for (unsigned i = 0; i < list->count; i++) {
        const enum fault_unit unit = list->faults[i].unit;
        if (unit == UNIT_ADDRESS || unit == UNIT_BRANCH)
            return error_set(error, "--inject: unit=%s can hang a real GPU; use it with --virtual",
                             fault_unit_names[unit]);
    }
    return true;
}

/* SplitMix64's output function. */
static uint64_t scramble(uint64_t x)
{
    x += 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
}

uint64_t fault_random(const struct fault *fault, uint64_t place)
{
    return scramble(scramble(fault->seed) ^ place);
}

uint64_t fault_mask(const struct fault *fault, unsigned width)
{
    const uint64_t all = width < 64 ? ((uint64_t)1 << width) - 1 : UINT64_MAX;
    if (fault->mask || width == 1)
        return (fault->mask ? fault->mask : 1) & all;
    /* A seeded bit is one that shows: low in integers, past the alignment in addresses, and
     * otherwise in the upper half, where a float keeps what matters. */
    const uint64_t random = fault_random(fault, UINT64_MAX);
    if (fault->unit == UNIT_INT)
        return (uint64_t)1 << random % 8;
    if (fault->unit == UNIT_ADDRESS)
        return (uint64_t)16 << random % 8;
    return (uint64_t)1 << (width / 2 + random % (width / 2));
}

bool fault_is_on_every_sm(const struct fault *fault)
{
    return smset_count(&fault->sms) == SM_LIMIT;
}

bool fault_selects_kernel(const struct fault *fault, const char *kernel)
{
    return !fault->kernel[0] || kernel_name_matches(fault->kernel, kernel);
}
