/* The ways to show what `cushion simulate` found. */
#pragma once

#include <json-c/json.h>

#include "sim/prediction.h"

struct simulation {
    struct question question;
    struct prediction *predictions; /* one for each trace */
    size_t count;
};

void simulation_print(const struct simulation *simulation);
json_object *simulation_json(const struct simulation *simulation);
bool simulation_save_chart(const struct simulation *simulation, const char *path,
                           struct error *error);

static inline double slowdown_of(const struct prediction *prediction, int64_t nanoseconds)
{
    return (double)nanoseconds / (double)prediction->recorded_ns;
}
