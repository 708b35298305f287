/* Figures 1 to 3 and 7 to 9 of the GreenMM paper, for one card. */
#pragma once

#include "energy/profile.h"

/* Figure 1 is of `subject`. Figures 7 to 9 need a profile of products. */
bool figures_save(const struct profile *profile, const struct subject *subject, const char *path,
                  struct error *error);
