/* A card's settings from before `cushion energy` changed them. The journal is on disk before the
 * first change, and until the last one has been undone. */
#pragma once

#include "base/paths.h"
#include "driver/gpu.h"

#define JOURNAL_KIND "journal.json"

/* Set in the processes of a `cushion energy` command that holds a card: its watcher's address,
 * which starts with the card's UUID. */
#define WATCHER_VARIABLE "CUSHION_WATCHER"

/* How the voltage is lowered, with the clock locked. */
enum route {
    ROUTE_OFFSET,      /* a setting is a clock offset in MHz */
    ROUTE_POWER_LIMIT, /* a setting is a power limit in mW */
    ROUTE_COUNT
};
extern const char *const route_names[ROUTE_COUNT];
extern const char *const route_setting_keys[ROUTE_COUNT]; /* in JSON */

struct journal {
    enum route route;
    int setting;
};

/* STATE/energy/UUID.KIND */
bool path_of_energy(struct path *path, const char *uuid, const char *kind, struct error *error);

bool journal_save(const char *uuid, const struct journal *journal, struct error *error);
bool journal_load(const char *uuid, struct journal *journal, struct error *error);
bool journal_remove(const char *uuid, struct error *error);
bool journal_exists(const char *uuid);

/* The cards that have one. Only their UUIDs are filled in. */
bool journal_list(struct gpu_list *list, struct error *error);

/* Fails for a card that may be undervolted, unless the caller is part of the command that did it.
 * Its errors would spoil results, and be taken for those of an SM. */
bool journal_check_card(const struct gpu *gpu, struct error *error);
