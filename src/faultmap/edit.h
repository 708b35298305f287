/* Changing a card's map. Any number of processes may do so at once; a failure changes nothing. */
#pragma once

#include "faultmap/map.h"

enum {
    FAULT_REASON_LIMIT = 4096
}; /* bytes */

struct fault_origin {
    const char *by;     /* the command that found or was told of the fault */
    const char *reason; /* the evidence in words, or NULL */
    unit_set units;     /* where the fault lies; empty if that is unknown */
};

/* Adds a record for each SM, or adds the units to its record with the same `by` and `reason`. It
 * refuses SMs that do not exist, and to leave none. */
bool fault_map_add(const char *state, const struct gpu *card, const struct smset *sms,
                   const struct fault_origin *origin, struct error *error);

/* Deletes every record of these SMs. `removed` gets the ones that had any. */
bool fault_map_remove(const char *state, const struct gpu *card, const struct smset *sms,
                      struct smset *removed, struct error *error);
