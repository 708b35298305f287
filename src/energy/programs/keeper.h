/* The half of the watcher that sets the card as the tool and the program ask. */
#pragma once

#include "energy/control.h"
#include "energy/protocol.h"

/* Returns when the card must be restored. It writes to `pulse` to show the guard that it is alive,
 * and takes the end of that for the guard's death. */
void keeper_serve(const char *uuid, int pulse);
