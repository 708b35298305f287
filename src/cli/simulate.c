/* cushion simulate: predicts the run time of a traced program over another link. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/log.h"
#include "base/macros.h"
#include "cli/command.h"
#include "cli/simulate_view.h"

static const enum option_id options[] = {OPTION_LINK,     OPTION_LATENCY, OPTION_BANDWIDTH,
                                         OPTION_PROTOCOL, OPTION_SWEEP,   OPTION_CHART,
                                         OPTION_TIMELINE, OPTION_JSON};

static bool spares_traces(enum option_id id, char **traces, struct error *error)
{
    struct stat output, trace;
    if (!option_get(id) || stat(option_get(id), &output) != 0)
        return true;
    for (; *traces; traces++)
        if (stat(*traces, &trace) == 0 && trace.st_dev == output.st_dev &&
            trace.st_ino == output.st_ino)
            return error_set(error, "--%s would overwrite the trace %s", option_table[id].flag,
                             *traces);
    return true;
}

static bool read_question(struct question *question, struct link *link, char **traces,
                          struct error *error)
{
    int axis = -1;
    if (!link_from_options(link, error) ||
        !option_choice(OPTION_SWEEP, sweep_axis_names, SWEEP_AXIS_COUNT, &axis, error))
        return false;
    *question = (struct question){
        .link = axis >= 0 || link_is_requested() ? link : NULL,
        .sweeps = axis >= 0,
        .axis = axis == SWEEP_BANDWIDTH ? SWEEP_BANDWIDTH : SWEEP_LATENCY,
        .timeline = option_get(OPTION_TIMELINE),
    };
    if (axis >= 0 && option_get(axis == SWEEP_LATENCY ? OPTION_LATENCY : OPTION_BANDWIDTH))
        return error_set(error, "--sweep %s and --%s exclude each other", sweep_axis_names[axis],
                         sweep_axis_names[axis]);
    if (option_get(OPTION_CHART) && !question->sweeps)
        return error_set(error, "--chart needs --sweep latency or --sweep bandwidth");
    if (question->timeline && (traces[1] || question->sweeps))
        return error_set(error, "--timeline shows one run: give one trace, and no --sweep");
    return (!option_get(OPTION_CHART) || command_check_chart(option_get(OPTION_CHART), error)) &&
           spares_traces(OPTION_CHART, traces, error) &&
           spares_traces(OPTION_TIMELINE, traces, error);
}

static void warn_of_gaps(const struct prediction *prediction)
{
    const char *path = prediction->path;
    if (prediction->reading.truncated)
        log_message("%s is truncated; used its first %" PRIu64 " events (%" PRIu64
                    " bytes of JSON, %s of the run)",
                    path, prediction->reading.events, prediction->reading.bytes,
                    link_format_time((double)prediction->traced_ns).text);
    if (prediction->lost_works)
        log_message(
            "%s lacks %" PRIu64
            " GPU events, as when a program is killed; waits for them keep their recorded times",
            path, prediction->lost_works);
    if (prediction->orphan_works)
        log_message("%s: left out %" PRIu64 " GPU events whose calls are not in the trace", path,
                    prediction->orphan_works);
    if (prediction->unknown_waits)
        log_message("%s: %" PRIu64 " waits between streams do not name their event, and are "
                    "inferred from the times; torch.profiler names it with enable_cuda_sync_events",
                    path, prediction->unknown_waits);
}

static bool show(const struct simulation *simulation, struct error *error)
{
    if (option_is_on(OPTION_JSON)) {
        json_object *document = simulation_json(simulation);
        puts(json_text(document));
        json_object_put(document);
    } else {
        simulation_print(simulation);
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_set(error, "cannot write the result: %s", strerror(errno));
    const char *chart = option_get(OPTION_CHART);
    return !chart || simulation_save_chart(simulation, chart, error);
}

static int simulate_main(char **traces)
{
    if (!traces[0]) {
        log_message("no trace to simulate; write: cushion simulate [OPTION...] TRACE...");
        return EXIT_ERROR;
    }
    struct simulation simulation = {0};
    while (traces[simulation.count])
        simulation.count++;
    simulation.predictions = calloc(simulation.count, sizeof *simulation.predictions);
    struct error error = {"out of memory"};
    struct link link;
    bool done =
        simulation.predictions && read_question(&simulation.question, &link, traces, &error);
    done = done && predict_all(simulation.predictions, traces, simulation.count,
                               &simulation.question, &error);
    for (size_t i = 0; done && i < simulation.count; i++)
        warn_of_gaps(&simulation.predictions[i]);
    done = done && show(&simulation, &error);
    for (size_t i = 0; simulation.predictions && i < simulation.count; i++)
        prediction_free(&simulation.predictions[i]);
    free(simulation.predictions);
    return done ? 0 : command_fail(EXIT_ERROR, &error);
}

const struct command simulate_command = {
    .name = "simulate",
    .summary = "Predict a traced program's run time over another CPU-GPU link",
    .usage = "TRACE...",
    .details =
        "A trace comes from `cushion trace` or torch.profiler, and may be gzipped. --latency "
        "and --bandwidth change the recorded link, or that of --link. With no option, the "
        "recorded link is replayed.",
    .options = options,
    .option_count = COUNT_OF(options),
    .error_status = EXIT_ERROR,
    .main = simulate_main,
};
