/* bench_sim FILE MEGABYTES: writes a made-up trace of that size, then times each stage of a
 * prediction in CPU time. An event is a call, a kernel or a copy. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "sim/prediction.h"
#include "sim/synthetic.h"

enum {
    SEED = 1, /* odd: copies overtake each other, which costs the most time and memory */
    REPLAYS = 3
};

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static bool ignore(void *context, const struct event *event, struct error *error)
{
    (void)context, (void)event, (void)error;
    return true;
}

static bool time_replay(const char *path, const struct link *link, double *seconds,
                        struct error *error)
{
    struct graph graph;
    struct replay replay;
    const bool ready = graph_load(&graph, path, error) && replay_create(&replay, &graph, false);
    if (ready) {
        const double start = cpu_seconds();
        for (int i = 0; i < REPLAYS; i++)
            replay_run(&replay, link);
        *seconds = (cpu_seconds() - start) / REPLAYS;
        replay_free(&replay);
    }
    graph_unload(&graph);
    return ready;
}

int main(int argc, char **argv)
{
    const long megabytes = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (megabytes <= 0 || !synthetic_trace_save(argv[1], SEED, megabytes * 1000000)) {
        fputs("usage: bench_sim WRITABLE_FILE MEGABYTES\n", stderr);
        return 2;
    }
    const struct link *link = &link_presets[link_preset_count - 1];
    struct error error = {"out of memory"};
    struct reading reading;
    struct prediction prediction = {0};
    struct rusage usage;
    double replay = 0;

    const double start = cpu_seconds();
    bool done = read_events(argv[1], ignore, NULL, &reading, &error);
    const double parsed = cpu_seconds();
    done = done && predict(&prediction, argv[1], &(struct question){.link = link}, &error);
    const double whole = cpu_seconds() - parsed, events = (double)reading.events / 1e6;
    getrusage(RUSAGE_SELF, &usage);
    prediction_free(&prediction);
    if (!done || !time_replay(argv[1], link, &replay, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    printf(
        "%5ld MB, %5.2f M events: replay %5.1f M events/s; whole prediction %5.2f s (%4.1f s/GB, "
        "%.2fx parsing alone), peak %4ld MB\n",
        megabytes, events, events / replay, whole, whole * 1000 / (double)megabytes,
        whole / (parsed - start), usage.ru_maxrss * 1024 / 1000000);
    return 0;
}
