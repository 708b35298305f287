/* What `cushion simulate` shows to a person: its tables and its chart. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/chart.h"
#include "base/macros.h"
#include "base/user_text.h"
#include "cli/simulate_view.h"

enum {
    CALLS_SHOWN = 8
};

#define TIME(nanoseconds) (link_format_time((double)(nanoseconds)).text)

static struct quantity_text format_value(enum sweep_axis axis, double value)
{
    return axis == SWEEP_LATENCY ? link_format_time(value) : link_format_bandwidth(value);
}

struct link_text {
    char text[128];
};

static struct link_text describe_link(const struct question *question)
{
    const struct link *link = question->link;
    struct link_text result = {"as recorded"};
    if (!link)
        return result;
    const bool any_latency = question->sweeps && question->axis == SWEEP_LATENCY;
    const bool any_bandwidth = question->sweeps && question->axis == SWEEP_BANDWIDTH;
    snprintf(result.text, sizeof result.text, "%s%slatency %s, bandwidth %s, %s protocol",
             link->source ? link->name : "", link->source ? ": " : "",
             any_latency ? "swept" : TIME(link->latency_ns),
             any_bandwidth                 ? "swept"
             : link->bytes_per_second == 0 ? "as recorded"
                                           : link_format_bandwidth(link->bytes_per_second).text,
             link_protocol_names[link->protocol]);
    return result;
}

static void print_sweep(const struct prediction *prediction, enum sweep_axis axis)
{
    printf("\n  %10s %11s %10s\n", sweep_axis_names[axis], "predicted", "slowdown");
    for (int i = 0; i < SWEEP_POINTS; i++)
        printf("  %10s %11s %9.3fx\n", format_value(axis, sweep_value(axis, i)).text,
               TIME(prediction->sweep.times[i]),
               slowdown_of(prediction, prediction->sweep.times[i]));
    putchar('\n');
    for (int i = 0; i < SWEEP_LIMITS; i++) {
        const struct sweep_limit *limit = &prediction->sweep.limits[i];
        printf("  Worst %s that costs at most %2d%%: %s%s\n", sweep_axis_names[axis],
               sweep_percents[i],
               limit->bearing == BEARS_NONE ? "none; the rest of the link costs more"
                                            : format_value(axis, limit->value).text,
               limit->bearing == BEARS_ALL ? " or worse" : "");
    }
}

static void print_path(const struct prediction *prediction, const struct question *question)
{
    const struct critical_path *path = &prediction->critical;
    const struct link *link = &prediction->critical_link;
    printf("\n  Critical path");
    if (question->sweeps)
        printf(" at %s", question->axis == SWEEP_LATENCY
                             ? TIME(link->latency_ns)
                             : link_format_bandwidth(link->bytes_per_second).text);
    printf(": host code %s, driver %s, GPU %s, link %s\n", TIME(path->host_ns),
           TIME(path->driver_ns), TIME(path->gpu_ns), TIME(path->link_ns));
    printf("  %10s %11s %10s  %s\n", "link", "in all", "calls", "name");
    for (size_t i = 0; i < path->call_count && i < CALLS_SHOWN; i++) {
        const struct blame *blame = &path->calls[i];
        printf("  %10s %11s %10" PRIu64 "  ", TIME(blame->link_ns), TIME(blame->all_ns),
               blame->count);
        user_text_print(blame->call, stdout);
        putchar('\n');
    }
    if (path->call_count > CALLS_SHOWN)
        printf("  and %zu more, which --json lists\n", path->call_count - CALLS_SHOWN);
}

void simulation_print(const struct simulation *simulation)
{
    const struct question *question = &simulation->question;
    printf("Link: %s\n", describe_link(question).text);
    if (question->link && question->link->source)
        printf("Source of the preset: %s\n", question->link->source);
    for (size_t i = 0; i < simulation->count; i++) {
        const struct prediction *prediction = &simulation->predictions[i];
        putchar('\n');
        user_text_print(prediction->path, stdout);
        printf(": %" PRIu64 " calls, %" PRIu64 " kernels and copies\n", prediction->calls,
               prediction->works);
        printf("  Recorded   %s", TIME(prediction->recorded_ns));
        if (prediction->traced_ns > prediction->recorded_ns)
            printf(", without the %s that tracing added",
                   TIME(prediction->traced_ns - prediction->recorded_ns));
        putchar('\n');
        if (question->sweeps)
            print_sweep(prediction, question->axis);
        else
            printf("  Predicted  %s (%.3fx)\n", TIME(prediction->predicted_ns),
                   slowdown_of(prediction, prediction->predicted_ns));
        print_path(prediction, question);
    }
}

bool simulation_save_chart(const struct simulation *simulation, const char *path,
                           struct error *error)
{
    static const unsigned colours[] = {0x0969da, 0xcf222e, 0x1a7f37, 0x8250df,
                                       0xbc4c00, 0x1b7c83, 0x57606a};
    const enum sweep_axis axis = simulation->question.axis;
    const bool of_latency = axis == SWEEP_LATENCY;
    const struct link_text link = describe_link(&simulation->question);
    struct chart_curve *curves = calloc(simulation->count, sizeof *curves);
    struct chart_point(*points)[SWEEP_POINTS] = calloc(simulation->count, sizeof *points);
    for (size_t i = 0; curves && points && i < simulation->count; i++) {
        const struct prediction *prediction = &simulation->predictions[i];
        for (int at = 0; at < SWEEP_POINTS; at++)
            points[i][at] = (struct chart_point){
                sweep_value(axis, at), slowdown_of(prediction, prediction->sweep.times[at])};
        curves[i] = (struct chart_curve){
            {basename(prediction->path), colours[i % COUNT_OF(colours)], i / COUNT_OF(colours) % 2},
            {points[i], SWEEP_POINTS}};
    }
    struct quantity_text labels[SWEEP_POINTS];
    struct chart_tick ticks[(SWEEP_POINTS + 1) / 2];
    for (int i = 0; i < SWEEP_POINTS; i += 2) {
        labels[i] = format_value(axis, sweep_value(axis, i));
        ticks[i / 2] = (struct chart_tick){sweep_value(axis, i), labels[i].text};
    }
    const struct ratio_chart chart = {
        .title = of_latency ? "Predicted run time against latency, over the recorded time"
                            : "Predicted run time against bandwidth, over the recorded time",
        .subtitle = link.text,
        .x_axis = of_latency ? "latency, one way" : "bandwidth, each way",
        .ticks = ticks,
        .tick_count = COUNT_OF(ticks),
        .curves = curves,
        .curve_count = simulation->count,
    };
    const bool saved = curves && points ? chart_save_ratios(&chart, path, error)
                                        : error_set(error, "out of memory");
    free(curves);
    free(points);
    return saved;
}
