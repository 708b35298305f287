#include "events.h"

#include <fnmatch.h>

static json_object *trace;

void load_trace(const char *path)
{
    json_object_put(trace);
    trace = json_object_from_file(path);
    assert_non_null(trace);
    assert_int_equal(number(trace, "version"), 1);
}

/* Gives the count in *seen if there is no such event. */
static json_object *find(const char *pattern, size_t index, size_t *seen)
{
    json_object *events = json_member(trace, "traceEvents", json_type_array);
    *seen = 0;
    for (size_t i = 0; i < json_object_array_length(events); i++) {
        json_object *event = json_object_array_get_idx(events, i);
        if (fnmatch(pattern, text(event, "name"), 0) == 0 && (*seen)++ == index)
            return event;
    }
    return NULL;
}

size_t count_of(const char *pattern)
{
    size_t count;
    find(pattern, SIZE_MAX, &count);
    return count;
}

json_object *nth(const char *pattern, size_t index)
{
    size_t count;
    json_object *event = find(pattern, index, &count);
    if (!event)
        fail_msg("only %zu events are named %s", count, pattern);
    return event;
}

json_object *only(const char *pattern)
{
    if (count_of(pattern) != 1)
        fail_msg("%zu events are named %s", count_of(pattern), pattern);
    return nth(pattern, 0);
}

static json_object *member(json_object *event, const char *key)
{
    json_object *own = json_object_object_get(event, key);
    return own ? own : json_object_object_get(json_object_object_get(event, "args"), key);
}

double number(json_object *event, const char *key)
{
    return json_object_get_double(member(event, key));
}

const char *text(json_object *event, const char *key)
{
    json_object *value = member(event, key);
    return value ? json_object_get_string(value) : "";
}
