/* The layout of the ledger, shared by its two sides. It is a sparse file in memory: slot 0 is the
 * header, and each later slot is one process's entry. */
#pragma once

#include "report/ledger.h"

/* "<inode>:<path>". The path is in /proc, so it works after a program has closed its descriptors;
 * the inode keeps a process that outlives the tool out of whatever has that path next. */
#define LEDGER_VARIABLE "CUSHION_LEDGER"

enum {
    LEDGER_SLOT_SIZE = 1 << 19
}; /* a multiple of every page size */
_Static_assert(sizeof(struct ledger_entry) <= LEDGER_SLOT_SIZE, "an entry fits its slot");

struct ledger_header {
    atomic_uint_fast64_t entry_count;
    _Alignas(4096) struct injection_run injection;
};

/* Adds a zeroed entry to the ledger at `address` and maps it. NULL if that is out of reach. */
struct ledger_entry *ledger_append(const char *address);

/* The rank that torchrun, MPI or Slurm gave this process, or -1. */
int ledger_own_rank(void);
