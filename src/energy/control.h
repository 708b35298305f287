/* Changing a card, and undoing it. Only the watcher is built with this, and it loads the calls that
 * set a real card only if CUSHION_CARD_CONTROL is on. */
#pragma once

#include "energy/meter.h"

struct control {
    const char *uuid;
    struct meter meter;
    struct journal original;
    int setting; /* as it stands */
};

bool control_open(struct control *control, const char *uuid, struct error *error);

/* Journals the card's setting, and then locks its clock. A failure leaves the card as it was. */
bool control_take(struct control *control, enum route route, unsigned clock_mhz, int profiled_mw,
                  struct error *error);

/* The card has the new setting when this returns true. */
bool control_set(struct control *control, int setting, struct error *error);

/* Undoes what the journal records, if there is one. The journal stays after a failure. */
bool control_restore(const char *uuid, struct error *error);
