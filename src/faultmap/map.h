/* One card's map in one state folder. docs/fault-map.md describes the file. */
#pragma once

#include "base/json.h"
#include "base/paths.h"
#include "driver/gpu.h"
#include "faultmap/units.h"

enum {
    FAULT_MAP_VERSION = 1
};

struct fault_map {
    struct path path;
    json_object *document; /* NULL when there is no file */
    json_object *faults;   /* the document's array of records, or NULL */
    struct smset bad_sms;
    const char *name;  /* of the card, "" if not recorded */
    unsigned sm_count; /* 0 if not recorded */
};

/* A map applies to the whole card. Under MIG that has an unknown number of SMs, given as 0. */
struct gpu fault_map_card(const struct gpu *gpu);

bool fault_map_path(struct path *path, const char *state, const char *uuid, struct error *error);

/* A missing file is an empty map; any other trouble is an error, and leaves nothing to free. */
bool fault_map_load(struct fault_map *map, const char *state, const char *uuid,
                    struct error *error);
void fault_map_free(struct fault_map *map);

/* The SM of one record of a loaded map. */
unsigned fault_record_sm(const json_object *record);

unit_set fault_record_units(const json_object *record);

/* A text member of a record, or "". */
const char *fault_record_text(const json_object *record, const char *key);

/* Fails, naming them, if some of `sms` do not exist on the card. */
bool fault_map_check_exist(const struct smset *sms, const struct gpu *card, struct error *error);

/* Fails if `bad` is every SM of the card. */
bool fault_map_check_some_left(const struct smset *bad, const struct gpu *card,
                               struct error *error);

/* The maps that a run with this state folder obeys: its own, then the system's if that is another.
 */
struct fault_maps {
    unsigned count;
    struct fault_map maps[2];
    struct smset bad_sms; /* in any of them */
};

bool fault_maps_load(struct fault_maps *all, const char *state, const char *uuid,
                     struct error *error);
void fault_maps_free(struct fault_maps *all);

/* The union over every record of the SM; empty if it has none. */
unit_set fault_maps_units(const struct fault_maps *all, unsigned sm);
