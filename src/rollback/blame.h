/* For --on-fault continue: puts guilty SMs into the fault map while the job runs. The fence follows
 * the map. */
#pragma once

#include "base/error.h"

/* Later calls do nothing. */
bool blame_watch_start(struct error *error);
