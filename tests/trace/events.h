/* Looking up the events of a trace. */
#pragma once

#include "support/gpu.h"

/* Reads the trace that the calls below look in. It must be whole JSON. */
void load_trace(const char *path);

/* Events are picked by a pattern for their name, as the shell's. */
size_t count_of(const char *pattern);
json_object *nth(const char *pattern, size_t index);
json_object *only(const char *pattern);

/* A member of the event or of its `args`; 0 or "" if it has none. */
double number(json_object *event, const char *key);
const char *text(json_object *event, const char *key);

static inline double end_of(json_object *event)
{
    return number(event, "ts") + number(event, "dur");
}

#define assert_same(one, other, key) assert_true(number(one, key) == number(other, key))
