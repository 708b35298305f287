/* A predicted run as a trace that Perfetto opens. */
#pragma once

#include "sim/replay.h"

/* Writes the last run of the replay. */
bool timeline_save(const struct replay *replay, const char *path, struct error *error);
