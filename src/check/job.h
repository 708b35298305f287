/* What the tool and a worker say to each other. A worker is a process that drives one GPU: a kernel
 * that crashes or hangs takes its context with it, and the tool then starts another. */
#pragma once

#include "check/evidence.h"

#define WORKER_NAME "cushion-check-worker"

/* Starts a cause that lies with another process on the GPU. */
#define GPU_BUSY "busy: "

enum {
    NO_SM = SM_LIMIT,
    /* An SM that fails with its results in this many places is at fault itself, not the memory. */
    SLOTS_TO_CONVICT = 2,
};

struct job {
    struct gate gate;
    struct smset parts; /* of the driver's split, to confine the launches to; empty for all */
    test_set tests;
    uint64_t seed;   /* of the first round; each later one has the next number */
    unsigned rounds; /* at least */
    double seconds;  /* likewise */
    bool heats;      /* launches are longer, so that the GPU hardly ever waits for the host */

    /* The job ends once this SM has failed in SLOTS_TO_CONVICT slots, and keeps it out of those in
     * which it failed before. */
    unsigned suspect;
    struct smset old_slots;
};

struct card_facts {
    test_set tests;      /* that this GPU has the instructions for */
    unsigned part_count; /* 0 without green contexts */
    bool under_mps;
};

enum news {
    NEWS_READY,
    NEWS_LAUNCHED,
    NEWS_DONE, /* the evidence follows */
    NEWS_CRASHED,
    NEWS_HUNG,
    NEWS_FAILED, /* for a reason that is no kernel's */
};

struct message {
    enum news news;
    enum test_id test; /* of the last launch */
    unsigned round;
    struct card_facts facts;
    struct error error;
};

/* The whole of it, or false. After a time-out errno is EAGAIN. */
bool channel_send(int channel, const void *data, size_t size);
bool channel_receive(int channel, void *data, size_t size);

/* The SMs must lie in a range that has at most CHECK_SKIP_LIMIT others. */
struct gate gate_of(const struct smset *sms);
bool gate_admits(const struct gate *gate, unsigned sm);
