/* A share of some trials, with Wilson's 95% confidence interval, which holds up near 0 and 1. */
#pragma once

#include <math.h>

struct proportion {
    double share, low, high;
};

/* With no trials, the interval is all of 0 to 1. */
static inline struct proportion proportion_of(unsigned hits, unsigned trials)
{
    if (trials == 0)
        return (struct proportion){0, 0, 1};
    const double z = 1.959963984540054;
    const double share = (double)hits / trials;
    const double centre = (hits + z * z / 2) / (trials + z * z);
    const double reach = z * sqrt(hits * (1 - share) + z * z / 4) / (trials + z * z);
    return (struct proportion){share, hits ? centre - reach : 0,
                               hits < trials ? centre + reach : 1};
}
