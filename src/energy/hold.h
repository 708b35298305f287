/* The tool's side of holding a card: it never sets one itself, but has a watcher do so. */
#pragma once

#include "energy/protocol.h"

struct hold {
    const char *uuid;
    int socket;
};

/* Starts the watcher, which keeps other commands off the card and undoes any journal that was left.
 * Programs that are started afterwards find it. */
bool hold_start(struct hold *hold, const char *uuid, struct error *error);

bool hold_ask(const struct hold *hold, const struct request *request, struct error *error);

/* Waits until the card is restored. */
bool hold_release(struct hold *hold, struct error *error);

/* Has a watcher undo the card's journal, and nothing more. */
bool hold_restore(const char *uuid, struct error *error);
