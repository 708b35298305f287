#include "sim/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>
#include <zlib.h>

#include "base/hash.h"
#include "base/quantity.h"

#define NOT_A_TRACE "not a trace of `cushion trace` or torch.profiler"
#define TRACE_VERSION 1

enum {
    CHUNK_BYTES = 1 << 18,
    TOKEN_LIMIT = 16 << 20, /* the parser reads a token again for each chunk that it spans */
    DEPTH_LIMIT = 256,

    KEY_OTHER = FIELD_COUNT,
    KEY_EVENTS,
    KEY_VERSION,
    KEY_PRODUCER,
    KEY_ARGS,
};

struct key {
    const char *text;
    size_t length;
    int meaning;
};

#define KEY(text, meaning)                                                                         \
    {                                                                                              \
        text, sizeof(text) - 1, meaning                                                            \
    }

static const struct key top_keys[] = {KEY("traceEvents", KEY_EVENTS),
                                      KEY("version", KEY_VERSION),
                                      KEY("producer", KEY_PRODUCER),
                                      {0}};
static const struct key event_keys[] = {
    KEY("ph", FIELD_PHASE), KEY("cat", FIELD_CATEGORY), KEY("name", FIELD_NAME),
    KEY("pid", FIELD_PID),  KEY("tid", FIELD_TID),      KEY("ts", FIELD_TS),
    KEY("dur", FIELD_DUR),  KEY("args", KEY_ARGS),      {0}};
static const struct key argument_keys[] = {
    KEY("correlation", FIELD_CORRELATION),
    KEY("stream", FIELD_STREAM),
    KEY("device", FIELD_DEVICE),
    KEY("bytes", FIELD_BYTES),
    KEY("pageable", FIELD_PAGEABLE),
    KEY("argument_bytes", FIELD_ARGUMENT_BYTES),
    KEY("code_bytes", FIELD_CODE_BYTES),
    KEY("wait_on_cuda_event_record_corr_id", FIELD_RECORD),
    KEY("wait_on_stream", FIELD_RECORD_STREAM),
    KEY("captured", FIELD_CAPTURED),
    KEY("result", FIELD_RESULT),
    KEY("tracing_ns", FIELD_TRACING),
    KEY("events", FIELD_LOST),
    KEY("kind", FIELD_KIND),
    {0},
};

struct reader {
    yajl_handle parser;
    event_handler *handle;
    void *context;
    struct reading *reading;
    struct error *error;
    uint64_t chunk_start, last_token; /* offsets in the JSON */
    int depth;
    int event_depth; /* the depth inside an event; 0 outside the list of events */
    int key;         /* what the next value means */
    bool found_events, in_args;
    int64_t version;
    struct event event;
    unsigned char chunk[CHUNK_BYTES];
};

/* The number times 10^decimals. A double would lose the nanoseconds of a date. */
static bool parse_scaled(const char *text, size_t length, int decimals, int64_t *result)
{
    const bool negative = *text == '-';
    uint64_t value = 0;
    bool in_fraction = false;
    int owed = decimals;
    for (size_t i = negative; i < length; i++) {
        if (text[i] == '.') {
            in_fraction = true;
        } else if (text[i] > '9') {
            char copy[64];
            double real;
            snprintf(copy, sizeof copy, "%.*s", (int)length, text);
            quantity_real(copy, &real);
            real *= pow(10, decimals);
            return fabs(real) < 0x1p62 && (*result = llround(real), true);
        } else if (!in_fraction || owed > 0) {
            if (__builtin_mul_overflow(value, 10, &value) ||
                __builtin_add_overflow(value, text[i] - '0', &value))
                return false;
            owed -= in_fraction;
        }
    }
    for (; owed > 0; owed--)
        if (__builtin_mul_overflow(value, 10, &value))
            return false;
    *result = (int64_t)(negative ? 0 - value : value);
    return decimals == 0 || value < UINT64_C(1) << 62; /* an identifier may use all 64 bits */
}

static int take_key(struct reader *reader)
{
    const int key = reader->key;
    reader->key = KEY_OTHER;
    reader->last_token = reader->chunk_start;
    return key;
}

static void store_number(struct reader *reader, int field, int64_t number)
{
    reader->event.numbers[field] = number;
    reader->event.present |= 1U << field;
}

static int on_number(void *context, const char *text, size_t length)
{
    struct reader *reader = context;
    const int key = take_key(reader);
    if (key >= FIELD_NUMBER_COUNT && key != KEY_VERSION)
        return true;
    int64_t number;
    if (!parse_scaled(text, length, key == FIELD_TS || key == FIELD_DUR ? 3 : 0, &number))
        return error_set(reader->error, "event %" PRIu64 " has a number that is too large",
                         reader->reading->events + 1);
    if (key == KEY_VERSION)
        reader->version = number;
    else
        store_number(reader, key, number);
    return true;
}

static int on_boolean(void *context, int value)
{
    const int key = take_key(context);
    if (key < FIELD_NUMBER_COUNT)
        store_number(context, key, value);
    return true;
}

static int on_null(void *context)
{
    take_key(context);
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    struct reader *reader = context;
    const int key = take_key(reader);
    if (key == KEY_PRODUCER) {
        reader->reading->is_ours =
            length == strlen("cushion") && memcmp(text, "cushion", length) == 0;
    } else if (key == FIELD_PID || key == FIELD_TID) {
        store_number(reader, key, (int64_t)(hash_bytes(text, length) >> 1));
    } else if (key >= FIELD_NUMBER_COUNT && key < FIELD_COUNT) {
        char *copy = reader->event.texts[key - FIELD_NUMBER_COUNT];
        *(char *)mempcpy(copy, text, length < EVENT_TEXT_LIMIT ? length : EVENT_TEXT_LIMIT - 1) = 0;
        reader->event.present |= 1U << key;
    }
    return true;
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct reader *reader = context;
    const int below_event = reader->depth - reader->event_depth;
    const struct key *key = !reader->event_depth ? (reader->depth == 1 ? top_keys : NULL)
                            : below_event == 0   ? event_keys
                            : below_event == 1 && reader->in_args ? argument_keys
                                                                  : NULL;
    reader->key = KEY_OTHER;
    for (; key && key->text; key++) {
        if (key->length == length && key->text[0] == (char)text[0] &&
            memcmp(key->text, text, length) == 0) {
            reader->key = key->meaning;
            break;
        }
    }
    return true;
}

static bool descend(struct reader *reader)
{
    return ++reader->depth <= DEPTH_LIMIT ||
           error_set(reader->error, NOT_A_TRACE ": it is nested over %d deep", DEPTH_LIMIT);
}

static int on_object(void *context)
{
    struct reader *reader = context;
    const int key = take_key(reader);
    if (reader->depth + 1 == reader->event_depth)
        reader->event.present = 0;
    else if (reader->depth == reader->event_depth)
        reader->in_args = key == KEY_ARGS;
    return descend(reader);
}

static int on_object_end(void *context)
{
    struct reader *reader = context;
    if (reader->depth-- != reader->event_depth)
        return true;
    reader->reading->events++;
    reader->reading->bytes = reader->chunk_start + yajl_get_bytes_consumed(reader->parser);
    return reader->handle(reader->context, &reader->event, reader->error) ||
           error_wrap(reader->error, "event %" PRIu64, reader->reading->events);
}

static int on_array(void *context)
{
    struct reader *reader = context;
    if (take_key(reader) == KEY_EVENTS || reader->depth == 0) {
        if (reader->reading->is_ours && reader->version != TRACE_VERSION)
            return error_set(reader->error, "it has version %" PRId64 "; this Cushion reads %d",
                             reader->version, TRACE_VERSION);
        reader->event_depth = reader->depth + 2;
        reader->found_events = true;
    }
    return descend(reader);
}

static int on_array_end(void *context)
{
    struct reader *reader = context;
    if (reader->depth-- == reader->event_depth - 1)
        reader->event_depth = 0;
    return true;
}

static bool parse_chunk(struct reader *reader, size_t size)
{
    const yajl_status status = yajl_parse(reader->parser, reader->chunk, size);
    if (status == yajl_status_error && !reader->found_events)
        return error_set(reader->error, NOT_A_TRACE ": it is not JSON");
    if (status == yajl_status_error)
        return error_set(
            reader->error, "its JSON is damaged at byte %" PRIu64 ", after %" PRIu64 " events",
            reader->chunk_start + yajl_get_bytes_consumed(reader->parser), reader->reading->events);
    reader->chunk_start += size;
    return status == yajl_status_ok &&
           (reader->chunk_start - reader->last_token <= TOKEN_LIMIT ||
            error_set(reader->error, NOT_A_TRACE ": it has a value of over %d MiB",
                      TOKEN_LIMIT >> 20));
}

static bool parse_file(struct reader *reader, gzFile file)
{
    int size, status;
    while ((size = gzread(file, reader->chunk, sizeof reader->chunk)) > 0)
        if (!parse_chunk(reader, (size_t)size))
            return false;
    const int cause = errno;
    gzerror(file, &status);
    if (size < 0 && status != Z_BUF_ERROR)
        return error_set(reader->error, "%s",
                         status == Z_ERRNO ? strerror(cause) : "its gzip data is damaged");
    if (!reader->found_events)
        return error_set(reader->error, "%s",
                         reader->chunk_start ? NOT_A_TRACE ": it has no traceEvents"
                                             : "the file is empty");
    reader->reading->truncated = reader->depth > 0;
    return true;
}

bool read_events(const char *path, event_handler *handle, void *context, struct reading *reading,
                 struct error *error)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_array_end,
    };
    *reading = (struct reading){0};
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return error_set(error, "%s", strerror(errno));
    gzbuffer(file, CHUNK_BYTES / 2);
    struct reader *reader = calloc(1, sizeof *reader);
    bool done = reader && (reader->parser = yajl_alloc(&callbacks, NULL, reader));
    if (done) {
        reader->handle = handle;
        reader->context = context;
        reader->reading = reading;
        reader->error = error;
        reader->key = KEY_OTHER;
        yajl_config(reader->parser, yajl_dont_validate_strings, 1);
        done = parse_file(reader, file);
        yajl_free(reader->parser);
    } else {
        error_set(error, "out of memory");
    }
    free(reader);
    gzclose(file);
    return done;
}
