/* All that the checks of one context share. */
#pragma once

#include "base/verify_mode.h"
#include "gemm/budget.h"
#include "gemm/lifeline.h"
#include "gemm/pool.h"
#include "gemm/specimen.h"

enum method {
    BY_CHECKSUMS,
    BY_REPLAY,
    METHOD_COUNT
};

/* Products that have the same sizes, types and settings. Times are since 1970. */
struct shape {
    struct turn turns[METHOD_COUNT];
    int64_t last_clean_ms[METHOD_COUNT];
    uint64_t calls;
    unsigned clean_replays;
    unsigned urgent_replays; /* that are due, whatever the budget says */
    unsigned urgent_replays_granted;
    double slack; /* widens the checksums' thresholds, for data whose errors do not cancel */
    bool does_not_repeat;
};

/* A check whose verdict is still to come. One in a graph stays until its lifeline ends. */
struct check {
    struct check *next;
    enum method method;
    struct shape *shape;
    struct block *block, *vault;
    struct mailbox *mailbox;
    struct mailbox seen;
    struct specimen specimen;
    struct lifeline *lifeline;
    bool is_in_graph;
    bool is_extra; /* the call is counted by another check */
    bool is_comparable, has_vote;
    double charged;
    double waits_until; /* for a capture to end */
    int64_t issued_ms;
    unsigned bad_sm_count; /* the station's, when it was issued */
};

enum {
    MAILBOX_COUNT = 16384
};

/* In pinned host memory. */
struct post_office {
    unsigned vault_claim;
    unsigned long long alarms; /* for want of a page in the ledger */
    struct one {
        _Alignas(16) uint64_t bytes[2];
    } ones[3]; /* see online.c */
    struct mailbox mailboxes[MAILBOX_COUNT];
};

struct station {
    struct station *next;
    CUcontext context;
    CUdevice device;
    struct gpu gpu;
    struct post_office *office;   /* NULL if the station could not be opened */
    unsigned long long *alarms;   /* as the host, */
    CUdeviceptr alarms_on_device; /* and as kernels see them */

    /* Under stations_lock. */
    struct pool pool;
    struct budget budgets[METHOD_COUNT];
    struct pointer_map shapes;
    unsigned shape_count;
    struct shape other_shapes;
    struct check *checks, **checks_end;
    unsigned free_mailboxes[MAILBOX_COUNT], free_count;
    cuuint64_t capture;     /* the last that was seen, */
    double credit_in_graph; /* and what its products have earned */
    uint64_t alarms_settled;
    double rests_until;    /* after a search that found no SM */
    unsigned bad_sm_count; /* after the last error */
    bool has_had_error;

    pthread_mutex_t steering_lock;
    struct steering steering;
    struct partition *halves[2];
    unsigned halves_bad_count;
    bool has_tried_halves;
    unsigned next_half;
};

extern pthread_mutex_t stations_lock;
extern struct station *stations;
extern struct verify_options verify_options;

/* These need stations_lock. The first is NULL only when out of memory. */
struct station *station_of(CUcontext context);
struct shape *station_shape(struct station *station, const struct product *product,
                            const struct gemm_settings *settings);
/* A check with a mailbox and a block of this size, or NULL. */
struct check *station_open_check(struct station *station, enum block_use use, struct owner owner,
                                 size_t size);
/* The same for the room that a check keeps its operands in. */
struct block *station_take_block(struct station *station, enum block_use use, struct owner owner,
                                 size_t size);
void station_add_check(struct station *station, struct check *check);
void station_release_check(struct station *station, struct check *check);

/* The halves are made again when the fence has moved. That loads code, and may wait for the GPU. */
bool station_lacks_halves(struct station *station);
void station_make_halves(struct station *station);

/* Where the next replays go: each half of the GPU in turn, or for want of those, anywhere. */
void station_places(struct station *station, struct confinement places[2]);

/* For a station that has been taken off the list. Its memory goes with the context. */
void station_close(struct station *station);

int64_t wall_clock_ms(void);
