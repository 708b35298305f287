/* Whether a card may be undervolted, as far as reading it can tell. */
#pragma once

#include "energy/meter.h"

/* Whether this build may change the cards of the NVML that is loaded. */
bool fitness_check_build(struct error *error);

/* `profiled_mw` is the power limit that its profile was made under, or 0. */
bool fitness_check_card(const struct meter *meter, enum route route, int profiled_mw,
                        struct setting_range *range, struct error *error);
