/* What follows a mismatch: whose fault it is, the fault map, and whether the job may go on. */
#pragma once

#include "gemm/station.h"

/* Takes stations_lock over from the caller, and gives it back. It may end the process. False if the
 * mismatch says nothing of the hardware. */
bool alarm_settle(struct station *station, struct check *check, const struct mailbox *now,
                  submit_function *submit);

/* From now on, an SM that is named does not go into the fault map. */
void alarm_spare_the_map(void);
