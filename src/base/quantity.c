#include "base/quantity.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define BLANKS " \t\r\n"

const char *quantity_real(const char *text, double *number)
{
    const locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    char *end = NULL;
    *number = strtod_l(text, &end, c_locale);
    freelocale(c_locale);
    return end == text ? NULL : end + strspn(end, BLANKS);
}

static bool is_unit(const char *text, const char *unit)
{
    const size_t length = strlen(unit);
    return strncasecmp(text, unit, length) == 0 && !text[length + strspn(text + length, BLANKS)];
}

bool quantity_duration(const char *text, uint64_t *nanoseconds, struct error *error)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"ns", 1},  {"us", 1e3}, {"\u00b5s", 1e3}, {"\u03bcs", 1e3}, {"ms", 1e6},
                 {"s", 1e9}, {"", 1e9},   {"m", 6e10},      {"min", 6e10},    {"h", 36e11}};
    double amount = 0;
    const char *rest = quantity_real(text, &amount);
    for (size_t i = 0; rest && i < COUNT_OF(units); i++) {
        const double total = amount * units[i].nanoseconds;
        if (is_unit(rest, units[i].name) && total >= 0 && total < 1e18) {
            *nanoseconds = (uint64_t)llround(total);
            return true;
        }
    }
    return error_set(error, "expected a time such as 250ms, 2s or 1min");
}

struct quantity_text quantity_format_duration(double seconds)
{
    struct quantity_text result;
    const int whole = (int)lround(fmin(seconds, INT32_MAX));
    if (whole < 60)
        snprintf(result.text, sizeof result.text, "%.*f s", seconds < 10, seconds);
    else if (whole < 3600)
        snprintf(result.text, sizeof result.text, "%d min %d s", whole / 60, whole % 60);
    else
        snprintf(result.text, sizeof result.text, "%d h %d min", whole / 3600, whole / 60 % 60);
    return result;
}
