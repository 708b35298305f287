/* Streams the events out of a Chrome trace, plain or gzipped. It holds one event at a time. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum event_field {
    FIELD_PID, /* a name in place of a number is hashed */
    FIELD_TID,
    FIELD_TS, /* nanoseconds, as is the next */
    FIELD_DUR,
    FIELD_CORRELATION,
    FIELD_STREAM,
    FIELD_DEVICE,
    FIELD_BYTES,
    FIELD_PAGEABLE,
    FIELD_ARGUMENT_BYTES,
    FIELD_CODE_BYTES,
    FIELD_RECORD,
    FIELD_RECORD_STREAM,
    FIELD_CAPTURED,
    FIELD_RESULT,
    FIELD_TRACING,
    FIELD_LOST,
    FIELD_NUMBER_COUNT,
    FIELD_PHASE = FIELD_NUMBER_COUNT,
    FIELD_CATEGORY,
    FIELD_NAME,
    FIELD_KIND,
    FIELD_COUNT
};

enum {
    EVENT_TEXT_LIMIT = 4096 /* a longer name is cut */
};

struct event {
    uint32_t present; /* a bit for each field */
    int64_t numbers[FIELD_NUMBER_COUNT];
    char texts[FIELD_COUNT - FIELD_NUMBER_COUNT][EVENT_TEXT_LIMIT];
};

static inline bool event_has(const struct event *event, enum event_field field)
{
    return event->present >> field & 1;
}

/* These give 0 and "" for a field that is not there. */
static inline int64_t event_number(const struct event *event, enum event_field field)
{
    return event_has(event, field) ? event->numbers[field] : 0;
}

static inline const char *event_text(const struct event *event, enum event_field field)
{
    return event_has(event, field) ? event->texts[field - FIELD_NUMBER_COUNT] : "";
}

struct reading {
    uint64_t events; /* whole ones, of any category */
    uint64_t bytes;  /* of JSON, up to the end of the last of them */
    bool truncated;
    bool is_ours; /* known before the first event */
};

typedef bool event_handler(void *context, const struct event *event, struct error *error);

/* A file that ends early is no failure. */
bool read_events(const char *path, event_handler *handle, void *context, struct reading *reading,
                 struct error *error);
