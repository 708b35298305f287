/* Numbers with units, as users type and read them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Returns what follows the number and its blanks, or NULL. The decimal sign is always a point. */
const char *quantity_real(const char *text, double *number);

/* A time such as 250ms, 2s or "1.5 min". A bare number is seconds. */
bool quantity_duration(const char *text, uint64_t *nanoseconds, struct error *error);

/* "0.3 s", "42 s", "3 min 5 s" or "2 h 10 min". Returned by value, to serve as an argument. */
struct quantity_text {
    char text[32];
};
struct quantity_text quantity_format_duration(double seconds);
