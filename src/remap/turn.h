/* Under Sleep and Wait one launch is several grids. Another thread's work that is ordered with
 * their stream would run between them, and see half a kernel. So it waits for its turn. */
#pragma once

#include "driver/driver.h"

struct turn {
    struct turn *next;
    CUcontext context; /* NULL if no turn was needed */
    CUstream stream;
    bool is_blocking; /* ordered with the legacy stream */
};

void turn_take(struct turn *turn, CUstream stream);
void turn_end(struct turn *turn);
