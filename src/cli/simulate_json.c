/* What `cushion simulate --json` prints. */
#include "base/json.h"
#include "base/user_text.h"
#include "cli/simulate_view.h"

#define SIMULATION_VERSION 1

static void add_real(json_object *object, const char *key, double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.12g", value);
    json_object_object_add(object, key, json_object_new_double_s(value, text));
}

static void add_seconds(json_object *object, const char *key, int64_t nanoseconds)
{
    char text[32];
    snprintf(text, sizeof text, "%.9f", (double)nanoseconds / 1e9);
    json_object_object_add(object, key, json_object_new_double_s((double)nanoseconds / 1e9, text));
}

static void add_count(json_object *object, const char *key, uint64_t count)
{
    json_object_object_add(object, key, json_object_new_uint64(count));
}

static json_object *add_row(json_object *array)
{
    json_object *row = json_object_new_object();
    json_object_array_add(array, row);
    return row;
}

static json_object *add_child(json_object *object, const char *key, json_object *child)
{
    json_object_object_add(object, key, child);
    return child;
}

static void add_value(json_object *object, enum sweep_axis axis, double value)
{
    if (axis == SWEEP_LATENCY)
        add_seconds(object, "latency_seconds", (int64_t)value);
    else if (value > 0)
        add_real(object, "bytes_per_second", value);
    else
        add_child(object, "bytes_per_second", NULL);
}

static json_object *link_json(const struct link *link)
{
    if (!link)
        return NULL;
    json_object *object = json_object_new_object();
    add_child(object, "name", json_object_new_string(link->name));
    add_child(object, "source", link->source ? json_object_new_string(link->source) : NULL);
    add_child(object, "protocol", json_object_new_string(link_protocol_names[link->protocol]));
    add_value(object, SWEEP_LATENCY, (double)link->latency_ns);
    add_value(object, SWEEP_BANDWIDTH, link->bytes_per_second);
    return object;
}

static void add_sweep(json_object *object, const struct prediction *prediction,
                      enum sweep_axis axis)
{
    json_object *points = add_child(object, "sweep", json_object_new_array());
    for (int i = 0; i < SWEEP_POINTS; i++) {
        json_object *row = add_row(points);
        add_value(row, axis, sweep_value(axis, i));
        add_seconds(row, "predicted_seconds", prediction->sweep.times[i]);
        add_real(row, "slowdown", slowdown_of(prediction, prediction->sweep.times[i]));
    }
    json_object *limits = add_child(object, "worst_links", json_object_new_array());
    for (int i = 0; i < SWEEP_LIMITS; i++) {
        const struct sweep_limit *limit = &prediction->sweep.limits[i];
        json_object *row = add_row(limits);
        add_count(row, "percent", (uint64_t)sweep_percents[i]);
        add_child(row, "found", json_object_new_boolean(limit->bearing != BEARS_NONE));
        if (limit->bearing != BEARS_NONE)
            add_value(row, axis, limit->value);
    }
}

static void add_path(json_object *object, const struct critical_path *path)
{
    add_seconds(object, "host_seconds", path->host_ns);
    add_seconds(object, "driver_seconds", path->driver_ns);
    add_seconds(object, "gpu_seconds", path->gpu_ns);
    add_seconds(object, "link_seconds", path->link_ns);
    json_object *calls = add_child(object, "calls", json_object_new_array());
    for (size_t i = 0; i < path->call_count; i++) {
        json_object *row = add_row(calls);
        add_child(row, "name", user_text_json(path->calls[i].call));
        add_count(row, "count", path->calls[i].count);
        add_seconds(row, "link_seconds", path->calls[i].link_ns);
        add_seconds(row, "seconds", path->calls[i].all_ns);
    }
}

static void add_prediction(json_object *object, const struct prediction *prediction,
                           const struct question *question)
{
    add_child(object, "trace", user_text_json(prediction->path));
    add_seconds(object, "traced_seconds", prediction->traced_ns);
    add_seconds(object, "recorded_seconds", prediction->recorded_ns);
    add_seconds(object, "predicted_seconds", prediction->predicted_ns);
    add_real(object, "slowdown", slowdown_of(prediction, prediction->predicted_ns));
    add_count(object, "calls", prediction->calls);
    add_count(object, "gpu_events", prediction->works);
    add_count(object, "gpu_events_missed", prediction->lost_works + prediction->orphan_works);
    add_child(object, "truncated", json_object_new_boolean(prediction->reading.truncated));
    add_count(object, "events_used", prediction->reading.events);
    add_count(object, "bytes_used", prediction->reading.bytes);
    if (question->sweeps)
        add_sweep(object, prediction, question->axis);
    json_object *path = add_child(object, "critical_path", json_object_new_object());
    if (question->sweeps)
        add_child(path, "link", link_json(&prediction->critical_link));
    add_path(path, &prediction->critical);
}

json_object *simulation_json(const struct simulation *simulation)
{
    json_object *document = json_new_document(SIMULATION_VERSION);
    add_child(document, "link", link_json(simulation->question.link));
    json_object *traces =
        simulation->count > 1 ? add_child(document, "traces", json_object_new_array()) : NULL;
    for (size_t i = 0; i < simulation->count; i++)
        add_prediction(traces ? add_row(traces) : document, &simulation->predictions[i],
                       &simulation->question);
    return document;
}
