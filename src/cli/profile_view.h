/* One subject of a profile, as `cushion energy profile` shows it. */
#pragma once

#include "cli/energy.h"

void profile_view_print(const struct profile *profile, const struct subject *subject);
json_object *profile_view_json(const struct profile *profile, const struct subject *subject);
