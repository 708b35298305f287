/* What the tool and the program ask of the watcher. Each request is one packet, and gets one. */
#pragma once

#include <sys/un.h>

#include "energy/plan.h"

enum {
    WATCHER_CONTROL_DESCRIPTOR = 3
};

enum request_kind {
    /* From the tool, which has the card restored by closing its end. */
    REQUEST_TAKE,     /* route, clock_mhz, profiled_mw: journal the card and lock its clock */
    REQUEST_SET,      /* setting, lease_seconds */
    REQUEST_OFFER,    /* the same, but only for the bursts that the profile's load asks for */
    REQUEST_NOMINAL,  /* the setting that the card was found with */
    REQUEST_REHEARSE, /* that, with a window for every product, to time the checks */
    REQUEST_GOVERN,   /* scheme, program: from now on the stored profile decides */

    /* From the profile's load. */
    REQUEST_BURST,
    REQUEST_REST,

    /* From the program. A window is the time in which the card is one product's alone. */
    REQUEST_JOIN,  /* answered when no window is open */
    REQUEST_PLAN,  /* precision, shape */
    REQUEST_OPEN,  /* the window for that plan, at nominal voltage */
    REQUEST_LOWER, /* to the plan's level */
    REQUEST_RAISE,
    REQUEST_CLOSE, /* faults, has_failed */
};

struct request {
    enum request_kind kind;
    enum route route;
    unsigned clock_mhz;
    int profiled_mw;
    int setting;
    double lease_seconds; /* the card is restored if it keeps the setting for longer */
    enum scheme scheme;
    int program;
    enum subject_kind precision;
    struct product_shape shape;
    uint64_t faults;
    bool has_failed;
};

struct reply {
    bool is_granted;
    unsigned panels;
    double least_work; /* no smaller m * n * k is worth asking about */
    struct error refusal;
};

static inline struct request request_to_take(const struct profile *profile)
{
    return (struct request){REQUEST_TAKE, profile->route, profile->clock_mhz,
                            .profiled_mw = profile->power_limit_mw};
}

/* Moves a socket above the standard descriptors, which may be closed: text that landed in it would
 * put requests and replies out of step. */
int protocol_lift(int socket);

/* False if the watcher has gone. */
bool protocol_ask(int socket, const struct request *request, struct reply *reply);

/* The abstract address that WATCHER_VARIABLE names. */
struct sockaddr_un protocol_address(void);

/* A socket to the watcher there, or -1. */
int protocol_connect(void);
