/* One call of the program, as a trace and an imposed link both need to know it. */
#pragma once

#include <stdatomic.h>

#include "driver/driver.h"
#include "link/calls.h"

enum copy_direction {
    COPY_NONE,
    COPY_TO_DEVICE,
    COPY_TO_HOST,
    COPY_ON_DEVICE,
    COPY_ON_HOST,
};

/* What a call does to the handles that it is given. */
enum call_effect {
    EFFECT_NONE,
    EFFECT_RECORDS_EVENT,
    EFFECT_DESTROYS,
    EFFECT_UNLOADS,
    EFFECT_BEGINS_CAPTURE,
    EFFECT_DRAINS, /* it may wait for all the work of a context */
};

/* An entry point. All but its name is filled in at its first call. */
struct call_site {
    const char *name;
    _Atomic enum link_call kind;
    _Atomic enum call_effect effect;
    atomic_bool is_known;
};

struct stream_name {
    uint64_t number; /* in the trace; 0 for no stream */
    int device;
};

/* The call that last recorded an event. */
struct event_record {
    uint64_t correlation;
    uint64_t stream;
};

/* What goes into the trace. */
struct call_record {
    const struct call_site *site;
    int64_t start, end, tracing_ns;
    uint64_t correlation;
    struct stream_name stream;
    struct event_record awaited;
    uint64_t bytes, code_bytes;
    uint32_t argument_bytes;
    int thread;
    CUresult result;
    uint8_t copy; /* an enum copy_direction */
    bool pageable, captured;
};

/* The bytes that a graph's copies move between host and GPU. */
struct graph_traffic {
    uint64_t to_device, to_host;
};

struct call {
    struct call_record record;

    /* Its parameters; NULL for those that it lacks. */
    CUstream default_stream; /* what a NULL stream means to it */
    CUcontext context;
    CUstream stream;
    CUevent event;
    CUfunction function;
    CUgraph graph;
    CUgraphExec exec;
    const CUstream *new_stream;
    const CUgraphExec *new_exec;

    /* Between impose_begin and impose_end */
    int64_t reply_ns, copy_end;
    uint64_t hold;
    enum link_wait wait;
};

static inline bool call_starts_work(const struct call_site *site)
{
    const enum link_call kind = site->kind;
    return kind == LINK_CALL_LAUNCH || kind == LINK_CALL_COPY_ASYNC || kind == LINK_CALL_COPY;
}
