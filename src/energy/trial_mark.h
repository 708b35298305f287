/* Says on disk which level is being tried. One that outlives its watcher was fatal to the machine
 * or the card, and must not be tried again. */
#pragma once

#include "energy/profile.h"

struct trial_mark {
    enum route route;
    unsigned subject, level;
};

bool trial_mark_save(const char *uuid, const struct trial_mark *mark, struct error *error);
void trial_mark_remove(const char *uuid);

/* Enters any such mark as a crash in the stored profile that it belongs to. */
bool trial_mark_settle(const char *uuid, struct error *error);
