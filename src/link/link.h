/* A link between CPU and GPU: its two network stacks, its channel and its protocol. The simulator
 * and the code that imposes a link on a real program both take every cost from here. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/quantity.h"

enum link_protocol {
    LINK_BLOCKING,    /* every call is acknowledged when its work is done */
    LINK_NONBLOCKING, /* only a call that needs an answer waits for one */
    LINK_CACHED,      /* the same, but the host answers queries and batches what it posts */
    LINK_PROTOCOL_COUNT
};

extern const char *const link_protocol_names[LINK_PROTOCOL_COUNT];

/* What a network stack costs beyond the CUDA driver, whose time is in the calls already. */
struct link_stack {
    int64_t message_ns; /* marshalling, framing and routing */
    double byte_ns;     /* the copy between the user's buffer and the system's */
};

struct link {
    const char *name;
    const char *source; /* of a preset's figures */
    enum link_protocol protocol;
    int64_t latency_ns;      /* one way */
    double bytes_per_second; /* each way; 0 keeps that of the real link */
    uint32_t frame_bytes;    /* the most payload in a frame; 0 for no framing */
    uint32_t frame_overhead; /* a frame's header and the gap after it, in bytes */
    struct link_stack host, gpu;
};

/* The one-way latency of the PCIe link under a real run. It is part of every measured time. */
#define LINK_NATIVE_LATENCY_NS 1000

extern const struct link link_presets[];
extern const size_t link_preset_count;

/* Whether any of --link, --latency, --bandwidth and --protocol is set. */
bool link_is_requested(void);

/* What those options describe. With none, the real link under the nonblocking protocol. */
bool link_from_options(struct link *link, struct error *error);

/* Both refuse a bare number. In a bandwidth, b is a bit and B is a byte. */
bool link_parse_latency(const char *text, int64_t *nanoseconds, struct error *error);
bool link_parse_bandwidth(const char *text, double *bytes_per_second, struct error *error);

/* "50 us" and "10 Gb/s", which the parsers read back. */
struct quantity_text link_format_time(double nanoseconds);
struct quantity_text link_format_bandwidth(double bytes_per_second);

/* What each crossing takes beyond the real link's; negative for a link that is quicker. */
static inline int64_t link_added_latency(const struct link *link)
{
    return link->latency_ns - LINK_NATIVE_LATENCY_NS;
}

/* How long so many bytes hold one direction of the channel, with their frames and gaps. */
int64_t link_wire_ns(const struct link *link, uint64_t bytes);

/* How long the data of a copy holds its direction. The channel and the stacks' buffer copies form a
 * pipeline, so this is the slowest of the three. The copy lasts this long or as long as it really
 * takes, whichever is more. It begins when its stream gets to it, and calls pass it. */
int64_t link_copy_ns(const struct link *link, uint64_t bytes);
