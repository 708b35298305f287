#pragma once

#include <math.h>

#include "support/test.h"

#define assert_near(value, expected, margin)                                                       \
    do {                                                                                           \
        const double near_value = (double)(value), near_expected = (double)(expected);             \
        if (!(fabs(near_value - near_expected) <= (margin)))                                       \
            fail_msg("%s is %.9g, not %.9g", #value, near_value, near_expected);                   \
    } while (0)
