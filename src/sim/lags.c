/* Splits the wait before each piece of work between its two causes: its call, and the work before
 * it. The cause that held it up keeps the recorded distance. The other gets the distance that is
 * usual in this trace, because it had time to spare. */
#include <stdlib.h>

#include "sim/graph.h"

enum {
    SAMPLE_LIMIT = 4096,
    DEFAULT_CALL_NS = 3000,  /* in a call that starts work */
    DEFAULT_START_NS = 2000, /* from its return to that work, on an idle GPU */
    DEFAULT_GAP_NS = 1000,   /* between two pieces of queued work */
    QUEUED_NS = 10000,       /* work was surely queued if its call returned this long before */
    LARGE_COPY = 1 << 20,    /* shows the bandwidth and not the latency */
};

struct sample {
    int64_t values[SAMPLE_LIMIT];
    size_t count;
};

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void add_value(struct sample *sample, int64_t value)
{
    if (sample->count < SAMPLE_LIMIT)
        sample->values[sample->count++] = value;
}

static int64_t median(struct sample *sample, int64_t otherwise)
{
    sort_items(sample->values, sample->count, sizeof(int64_t), compare_times);
    return sample->count ? later(sample->values[(sample->count - 1) / 2], 0) : otherwise;
}

/* Long before the trace, for a task that follows none. */
static int64_t ready_time(const struct graph *graph, const struct task *task)
{
    int64_t ready = INT64_MIN / 2;
    for (int i = 0; i < 2; i++)
        if (task->after[i] != NONE)
            ready = later(ready, graph->tasks.at[task->after[i]].end);
    return ready;
}

struct usual {
    int64_t call, start, gap;
};

/* The driver submits work just before it returns, however long the call takes. */
static struct usual find_usual_lags(const struct graph *graph)
{
    struct sample calls = {0}, starts = {0}, gaps = {0};
    const uint32_t stride = graph->tasks.count / (SAMPLE_LIMIT * 2) | 1;
    for (uint32_t i = 0; i < graph->tasks.count; i += stride) {
        const struct task *task = &graph->tasks.at[i];
        if (task->work == NONE)
            continue;
        const struct call *call = &graph->trace.calls.at[task->call];
        const int64_t start = graph->trace.works.at[task->work].start;
        const int64_t ready = ready_time(graph, task);
        if (graph->calls[task->call].awaited == NONE)
            add_value(&calls, call->end - call->start);
        if (ready <= call->start && graph->calls[task->call].awaited == NONE)
            add_value(&starts, start - call->end);
        else if (ready >= call->end + QUEUED_NS)
            add_value(&gaps, start - ready);
    }
    return (struct usual){median(&calls, DEFAULT_CALL_NS), median(&starts, DEFAULT_START_NS),
                          median(&gaps, DEFAULT_GAP_NS)};
}

static void note_copy_rate(struct graph *graph, const struct work *work)
{
    if (work->direction == NOT_ACROSS || work->pageable || work->bytes < LARGE_COPY)
        return;
    const double byte_ns = (double)(work->end - work->start) / (double)work->bytes;
    double *best = &graph->copy_byte_ns[work->direction];
    if (*best == 0 || byte_ns < *best)
        *best = byte_ns;
}

void graph_measure_lags(struct graph *graph)
{
    const struct usual usual = find_usual_lags(graph);
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        struct task *task = &graph->tasks.at[i];
        if (task->work == NONE)
            continue;
        const struct work *work = &graph->trace.works.at[task->work];
        const struct call *call = &graph->trace.calls.at[task->call];
        const int64_t ready = ready_time(graph, task);
        const int64_t launch =
            usual.start +
            (graph->calls[task->call].awaited == NONE ? call->end - call->start : usual.call);
        task->call_lag = work->start - call->start;
        task->gpu_lag = work->start - ready;
        if (ready + usual.gap > call->start + sooner(launch, task->call_lag - 1))
            task->call_lag = sooner(task->call_lag, launch);
        else
            task->gpu_lag = sooner(task->gpu_lag, usual.gap);
        note_copy_rate(graph, work);
    }
}
