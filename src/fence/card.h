/* The fence on one GPU: its bad SMs, and proven partitions without them. */
#pragma once

#include "remap/remapper.h"
#include "report/ledger.h"
#include "steer/partition.h"

struct card {
    CUdevice device;
    const struct gpu *gpu;
    struct ledger_gpu *record;
    bool is_under_mps;
    bool can_be_split;            /* into green contexts */
    atomic_bool fenced;           /* it has a bad SM */
    atomic_bool suits_handoff;    /* no fault can reach the units that Handoff uses there */
    _Atomic CUcontext primary;    /* once the program has retained it */
    atomic_uint aliases;          /* times that it stands in for a context of the program's own */
    atomic_bool has_primary_user; /* besides those */

    pthread_mutex_t lock; /* for all that follows */
    struct smset bad;     /* it only grows */
    atomic_uint bad_count;
    struct remapper remapper;
    struct steering steering; /* opened at the first fenced work */
    unsigned incarnation;     /* counts card_close calls, which end every partition */
    struct pointer_map zones; /* by context */
    struct pointer_map code;  /* see code.h */
    unsigned retains;         /* of the primary context, by the program */
};

void cards_open(const struct gpu_list *gpus, struct ledger_entry *entry);
void cards_abandon(void);

/* NULL for an unknown device or context, and always when the fence is off. */
struct card *card_of_device(CUdevice device);
struct card *card_of_context(CUcontext context);

/* False if all of them were bad already. Takes the lock. */
bool card_add_bad_sms(struct card *card, const struct smset *bad);

/* False under MPS and MIG, where no fence can work. */
bool card_has_true_sm_ids(const struct card *card, struct error *error);

/* Like fence_refuse. But if a fault in the program has broken the context, which makes every call
 * fail, that is no refusal, and the program gets that fault's error. */
CUresult card_refuse(struct card *card, const char *what, const struct error *reason);

/* Anything that can widen a green context happens between these. They need no lock. */
void cards_begin_doubt(void);
void cards_end_doubt(void);

/* The calls below need the card's lock. */

/* The partition for this context's work. It has SMs, but is not proven yet. */
struct partition *card_partition(struct card *card, CUcontext context, struct error *error);

/* Proves that the partition reaches no bad SM, unless nothing has changed since the last proof. */
bool card_prove(struct card *card, struct partition *partition, struct error *error);

/* Both in one. */
struct partition *card_proven_partition(struct card *card, CUcontext context, struct error *error);

/* The context is about to be destroyed. */
void card_forget_context(struct card *card, CUcontext context);

/* Frees all that Cushion holds in the primary context, and lets go of it. */
void card_close(struct card *card);
