#include "vgpu/card/spec.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/options.h"
#include "base/quantity.h"
#include "base/random.h"
#include "vgpu/card/model.h"

#define BLANKS " \t\r\n"

enum {
    SPEC_LIMIT = 1024
};

/* From "GreenMM: Energy Efficient GPU Matrix Multiplication through Undervolting". A product of
 * n = 10,000 takes 12.1 s at 133 W, and 14% less at Vmin; at VsafeMin it has 1.2 faults. */
static const struct card_spec gtx980 = {
    .vmin_mv = 965,
    .safe_min_mv = 925,
    .faults_per_second = 1.2 / 12.1,
    .seconds_per_multiply_add = (12.1 - 0.25) / 1e12,
    .seconds_per_product = 0.25,
    .fixed_watts = 37.1,
    .dynamic_watts = 95.9,
    .ambient_celsius = CARD_ROOM_CELSIUS,
    .rate_factor = 1,
    .max_offset_mhz = 450,
    .driver = "580.0.0",
};

static double between(double low, double high, uint64_t *random)
{
    return low + (high - low) * card_uniform(random);
}

static void draw_card(struct card_spec *spec, uint64_t seed)
{
    uint64_t random = random_mix(seed);
    spec->seed = seed;
    spec->silicon = random_next(&random);
    spec->vmin_mv = CARD_NOMINAL_MV - between(95, 130, &random);
    spec->safe_min_mv = spec->vmin_mv - between(21, 55, &random);
    spec->faults_per_second *= between(0.6, 2.5, &random);
    spec->seconds_per_multiply_add *= between(0.5, 1.5, &random);
    spec->seconds_per_product *= between(0.8, 1.6, &random);
    spec->fixed_watts *= between(0.7, 1.3, &random);
    spec->dynamic_watts *= between(0.8, 1.3, &random);
}

static char *trimmed(char *text)
{
    text += strspn(text, BLANKS);
    for (char *end = text + strlen(text); end > text && strchr(BLANKS, end[-1]);)
        *--end = '\0';
    return text;
}

/* Cuts the text at the mark, and gives what follows, which is empty if there is no mark. */
static char *split(char **text, char mark)
{
    char *rest = strchrnul(*text, mark);
    if (*rest)
        *rest++ = '\0';
    *text = trimmed(*text);
    return trimmed(rest);
}

static bool read_whole(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && errno == 0;
}

static bool read_real(const char *text, double low, double high, const char *unit, double *number)
{
    const char *rest = quantity_real(text, number);
    return rest && (!*rest || strcasecmp(rest, unit) == 0) && *number >= low && *number <= high;
}

static bool read_either(const char *text, const char *no, const char *yes, bool *answer)
{
    *answer = strcasecmp(text, yes) == 0;
    return *answer || strcasecmp(text, no) == 0;
}

static bool set_seed(struct card_spec *spec, const char *value)
{
    return read_whole(value, &spec->seed);
}

static bool set_fatal(struct card_spec *spec, const char *value)
{
    return read_either(value, "mixed", "lost", &spec->falls_off_bus);
}

static bool set_offsets(struct card_spec *spec, const char *value)
{
    spec->max_offset_mhz = 0;
    return strcasecmp(value, "none") == 0;
}

static bool set_permission(struct card_spec *spec, const char *value)
{
    return read_either(value, "granted", "denied", &spec->denies_permission);
}

static bool set_driver(struct card_spec *spec, const char *value)
{
    const size_t length = strlen(value);
    if (!length || length >= sizeof spec->driver || value[strspn(value, "0123456789.")])
        return false;
    memcpy(spec->driver, value, length + 1);
    return true;
}

static bool set_ambient(struct card_spec *spec, const char *value)
{
    return read_real(value, 0, 100, "C", &spec->ambient_celsius);
}

static bool set_rate(struct card_spec *spec, const char *value)
{
    return read_real(value, 0, 1e6, "x", &spec->rate_factor);
}

static bool set_aged(struct card_spec *spec, const char *value)
{
    return read_real(value, 0, 200, "mV", &spec->aged_mv);
}

static const struct {
    const char *name, *expected;
    bool (*set)(struct card_spec *spec, const char *value);
} changes[] = {
    {"seed", "a whole number", set_seed},
    {"fatal", "mixed or lost", set_fatal},
    {"offsets", "none", set_offsets},
    {"permission", "granted or denied", set_permission},
    {"driver", "a version such as 580.95.05", set_driver},
    {"ambient", "0 to 100 C", set_ambient},
    {"rate", "a factor from 0 to 1000000", set_rate},
    {"aged", "0 to 200 mV", set_aged},
};

static bool read_change(struct card_spec *spec, char *name, struct error *error)
{
    const char *value = split(&name, '=');
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        if (strcasecmp(name, changes[i].name) == 0)
            return changes[i].set(spec, value) ||
                   error_set(error, "%s is %s, not \"%s\"", changes[i].name, changes[i].expected,
                             value);
    return error_set(error,
                     "\"%s\" is not one of seed, fatal, offsets, permission, driver, ambient, rate "
                     "and aged",
                     name);
}

static bool read_card(struct card_spec *spec, char *name, struct error *error)
{
    *spec = gtx980;
    if (strcasecmp(name, "gtx980") == 0)
        return true;
    uint64_t seed;
    const char *number = split(&name, ':');
    if (strcasecmp(name, "random") != 0 || !read_whole(number, &seed))
        return error_set(error, "the card is gtx980 or random:SEED, not \"%s%s%s\"", name,
                         *number ? ":" : "", number);
    draw_card(spec, seed);
    return true;
}

static bool read_items(struct card_spec *spec, const char *text, struct error *error)
{
    char copy[SPEC_LIMIT + 1], *item = copy;
    const size_t length = strnlen(text, sizeof copy);
    if (length > SPEC_LIMIT)
        return error_set(error, "the value is longer than %d characters", SPEC_LIMIT);
    memcpy(copy, text, length + 1);
    char *rest = split(&item, ',');
    bool read = read_card(spec, item, error);
    while (read && *rest) {
        item = rest;
        rest = split(&item, ',');
        read = read_change(spec, item, error);
    }
    return read;
}

bool card_spec_parse(struct card_spec *spec, const char *text, struct error *error)
{
    return read_items(spec, text, error) || error_wrap(error, "--virtual-card");
}

bool card_spec_from_option(struct card_spec *spec, struct error *error)
{
    const char *text = option_get(OPTION_VIRTUAL_CARD);
    return card_spec_parse(spec, text ? text : "gtx980", error);
}
