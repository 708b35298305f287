/* The half of the watcher that sets the card as the tool and the program ask. */
#pragma once

#include "energy/control.h"
#include "energy/protocol.h"

/* Returns when the card must be restored, with the reason unless that was the tool's wish. It
 * writes to `pulse` to show the guard that it is alive, and takes the end of that for the guard's
 * death. */
const char *keeper_serve(const char *uuid, int pulse);
