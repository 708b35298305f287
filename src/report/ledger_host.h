/* The tool's side of the ledger: it creates it before the program starts and reads it afterwards.
 */
#pragma once

#include "report/ledger.h"

struct ledger {
    int descriptor;
    char *enclosing; /* the address of the ledger of the run that this one is inside, or NULL */
};

/* Whether this process belongs to a run. */
bool ledger_is_inherited(void);

/* Keeps this process, and those that it starts, out of the ledger that it inherited. */
void ledger_disown(void);

/* Processes that are started afterwards write to it. */
bool ledger_create(struct ledger *ledger, struct error *error);

/* Copies the entry after *cursor, which starts at 0. False when there are no more. The program
 * could have written anything there, so counts are bounded and strings ended. */
bool ledger_next(const struct ledger *ledger, uint64_t *cursor, struct ledger_entry *entry);

/* Of all processes. */
struct ledger_totals {
    uint64_t refused;
    uint64_t instrumented;
    struct error passed_over;
    unsigned applied;
    uint64_t unreached;
    struct error why_unreached;
};
struct ledger_totals ledger_add_up(const struct ledger *ledger);

/* Passes the entries on to the enclosing run, and frees the ledger. */
void ledger_close(struct ledger *ledger);
