#include "sim/prediction.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "sim/parallel.h"
#include "sim/timeline.h"

enum {
    MEMORY_PER_FILE_BYTE = 8 /* about what a gzipped trace takes */
};

/* Tracing lengthens the run only where it lies on the critical path, so two replays measure it. */
static bool predict_times(struct prediction *prediction, const struct graph *graph,
                          const struct link *link)
{
    struct replay replay;
    if (!replay_create(&replay, graph, false))
        return false;
    const int64_t untraced = replay_run(&replay, NULL);
    prediction->predicted_ns = link ? replay_run(&replay, link) : untraced;
    replay.keeps_tracing = true;
    prediction->traced_ns = graph->trace.end;
    prediction->recorded_ns = later(graph->trace.end - (replay_run(&replay, NULL) - untraced), 1);
    replay_free(&replay);
    return true;
}

static bool sweep(struct prediction *prediction, const struct graph *graph,
                  const struct question *question)
{
    if (!sweep_run(&prediction->sweep, graph, question->link, question->axis,
                   prediction->recorded_ns))
        return false;
    const struct sweep_limit *limit = &prediction->sweep.limits[SWEEP_LIMITS - 1];
    prediction->critical_link =
        sweep_link(question->link, question->axis,
                   limit->bearing == BEARS_SOME ? limit->value
                                                : sweep_value(question->axis, SWEEP_POINTS - 1));
    return true;
}

static bool answer(struct prediction *prediction, const struct graph *graph,
                   const struct question *question, struct error *error)
{
    if (question->link && graph->trace.has_other_link)
        return error_set(error,
                         "%s: its times already hold an imposed or a predicted link, which would "
                         "count twice; use a trace that was recorded without one",
                         prediction->path);
    struct replay replay;
    if (!predict_times(prediction, graph, question->link) ||
        (question->sweeps && !sweep(prediction, graph, question)) ||
        !replay_create(&replay, graph, true))
        return error_set(error, "%s: out of memory", prediction->path);
    replay_run(&replay, question->sweeps ? &prediction->critical_link : question->link);
    const bool done =
        (later(replay.total, prediction->predicted_ns) < REPLAY_LIMIT_NS ||
         error_set(error, "%s: the run would take over 36 years", prediction->path)) &&
        (critical_path_find(&prediction->critical, &replay) ||
         error_set(error, "%s: out of memory", prediction->path)) &&
        (!question->timeline || timeline_save(&replay, question->timeline, error));
    replay_free(&replay);
    return done;
}

bool predict(struct prediction *prediction, const char *path, const struct question *question,
             struct error *error)
{
    struct graph graph;
    const bool loaded = graph_load(&graph, path, error);
    *prediction = (struct prediction){
        .path = path,
        .reading = graph.trace.reading,
        .calls = graph.trace.calls.count,
        .works = graph.trace.works.count,
        .lost_works = graph.trace.lost_works,
        .orphan_works = graph.trace.orphan_works,
        .unknown_waits = graph.trace.unknown_waits,
    };
    const bool done = loaded && answer(prediction, &graph, question, error);
    prediction->call_names = graph.trace.call_names;
    graph.trace.call_names = (struct numbering){0};
    graph_unload(&graph);
    return done;
}

struct batch {
    struct prediction *predictions;
    char *const *paths;
    size_t count;
    const struct question *question;
    struct error *errors; /* an empty message for each that did not fail */
    atomic_size_t next;
};

static void *predict_some(void *argument)
{
    struct batch *batch = argument;
    for (size_t i; (i = batch->next++) < batch->count;)
        if (!predict(&batch->predictions[i], batch->paths[i], batch->question, &batch->errors[i]))
            batch->next = batch->count;
    return NULL;
}

bool predict_all(struct prediction *predictions, char *const *paths, size_t count,
                 const struct question *question, struct error *error)
{
    struct batch batch = {predictions, paths, count, question, calloc(count, sizeof *error), 0};
    if (!batch.errors)
        return error_set(error, "out of memory");
    int64_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        struct stat file;
        if (stat(paths[i], &file) == 0)
            largest = later(largest, file.st_size);
    }
    run_in_parallel(predict_some, &batch, (int64_t)count, largest * MEMORY_PER_FILE_BYTE);
    bool done = true;
    for (size_t i = 0; done && i < count; i++)
        if (batch.errors[i].message[0])
            done = error_set(error, "%s", batch.errors[i].message);
    free(batch.errors);
    return done;
}

void prediction_free(struct prediction *prediction)
{
    free(prediction->critical.calls);
    numbering_free(&prediction->call_names);
    *prediction = (struct prediction){0};
}
