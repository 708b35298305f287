/* "Run this on that set of SMs": a green context made of the parts that lie within the set. */
#pragma once

#include <pthread.h>

#include "base/pointer_map.h"
#include "steer/layout.h"

struct partition {
    struct partition *next;
    CUdevice device;
    CUcontext primary;
    struct smset allowed;     /* what was asked for */
    struct smset sms;         /* what the probe has seen it reach; empty if no part is allowed */
    struct green green;       /* where work runs; unset when `sms` is empty */
    struct green pairs;       /* the one that it was made from */
    unsigned largest_cluster; /* 0 when `sms` is empty */
    unsigned long proven_at;  /* for the owner to note when it last checked `sms` */
    struct pointer_map lanes; /* see lane.h */
    pthread_mutex_t visitor;  /* a green context may be current to one thread at a time */
};

/* Makes the partition current, for the few calls that go by the context and not by a stream. */
bool partition_enter(struct partition *partition, struct driver_visit *visit, struct error *error);
void partition_leave(struct partition *partition, struct driver_visit *visit);

/* The partitions of one GPU. The caller serialises all use. */
struct steering {
    CUcontext primary;
    struct survey survey;
    struct layout *layout;
    struct partition *partitions;
};

/* Retains the device's primary context until steering_close. */
bool steering_open(struct steering *steering, CUdevice device, const struct gpu *gpu,
                   struct error *error);
void steering_close(struct steering *steering);

/* Makes the partition, or finds it again, for it lives as long as the steering. Its `sms` can
 * exceed `allowed`: the driver documents cases where it widens a green context. */
struct partition *steering_partition(struct steering *steering, const struct smset *allowed,
                                     struct error *error);

/* Probes the partition again, and adds what it has gained to its `sms`. */
bool steering_reprobe(struct steering *steering, struct partition *partition, struct error *error);

/* The SMs of a green context that somebody else made. */
bool steering_identify(struct steering *steering, CUgreenCtx green, struct smset *sms,
                       struct error *error);
