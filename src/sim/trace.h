/* What a trace recorded: the calls, and the work on the GPU that each caused. Times are in
 * nanoseconds from the first event. */
#pragma once

#include "link/calls.h"
#include "sim/reader.h"
#include "sim/tables.h"

/* What a call does to the order of work. */
enum call_role {
    ROLE_OTHER,
    ROLE_RECORD,
    ROLE_STREAM_WAIT,
    ROLE_POLL,      /* whose result the trace does not give */
    ROLE_POLL_BUSY, /* it found the work unfinished */
    ROLE_POLL_DONE,
    ROLE_KERNEL, /* a launch whose kernel has not been found */
    ROLE_SYNC,   /* of a stream or an event */
    ROLE_DEVICE_SYNC,
    ROLE_FREE,   /* may wait for the device */
    ROLE_MERGED, /* now part of another call: the one around it, or the first poll of a loop */
};

#define NO_CORRELATION UINT64_MAX
#define NO_DEVICE UINT16_MAX

struct call {
    int64_t start, end;
    uint64_t correlation;
    uint64_t record; /* of the event that it awaits: a correlation, then a call's index or NONE */
    uint32_t name, thread;
    uint32_t stream; /* NONE when the trace does not say */
    uint32_t payload;
    uint32_t tracing_ns;
    uint16_t device; /* NO_DEVICE when the trace does not say */
    uint8_t kind;    /* enum link_call */
    uint8_t role;
};

enum direction {
    TO_GPU,
    TO_HOST,
    DIRECTION_COUNT,
    NOT_ACROSS = DIRECTION_COUNT
};

struct work {
    int64_t start, end;
    uint64_t bytes;
    uint64_t call; /* a correlation, then an index */
    uint32_t name, stream;
    uint32_t tracing_ns;
    uint8_t direction;
    bool pageable, is_kernel;
};

enum stream_kind {
    STREAM_INDEPENDENT,
    STREAM_LEGACY,
    STREAM_BLOCKING
};

struct stream {
    int64_t id;
    uint32_t device;
    enum stream_kind kind;
};

struct thread {
    int64_t pid, tid;
    uint32_t process;
};

struct trace {
    LIST(struct call) calls; /* by start */
    LIST(struct work) works; /* by call, then by start */
    LIST(struct stream) streams;
    LIST(struct thread) threads;
    struct numbering call_names, work_names, devices, processes;
    int64_t host_end, end; /* of the last event on the host, and anywhere */
    struct reading reading;
    uint64_t lost_works;    /* that the tracer did not record */
    uint64_t orphan_works;  /* left out, because their calls are not in the file */
    uint64_t unknown_waits; /* streams that wait for an event, without saying which */
    bool has_other_link;    /* its times are those of an imposed or a predicted link */
};

/* Free the trace also after a failure. */
bool trace_read(struct trace *trace, const char *path, struct error *error);
void trace_free(struct trace *trace);
