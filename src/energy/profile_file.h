/* Profiles on disk, one for each card and route. docs/energy.md describes the format. */
#pragma once

#include "base/json.h"
#include "energy/profile.h"

bool path_of_profile(struct path *path, const char *uuid, enum route route, struct error *error);

/* On failure, errno is ENOENT exactly when the file is not there. */
bool profile_load(const char *path, struct profile *profile, struct error *error);
bool profile_save(const struct profile *profile, struct error *error);

/* Fails for one that was made on another card, by another route, or under another driver than the
 * loaded NVML's. */
bool profile_check_fresh(const struct profile *profile, const char *uuid, enum route route,
                         struct error *error);
