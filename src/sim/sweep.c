#include "sim/sweep.h"

#include <math.h>
#include <stdatomic.h>

#include "sim/parallel.h"
#include "sim/replay.h"

enum {
    JOB_COUNT = SWEEP_LIMITS + SWEEP_POINTS,
    ROUND_VALUES = 900, /* of three digits in a power of ten */
};

const char *const sweep_axis_names[] = {"latency", "bandwidth"};
const int sweep_percents[] = {1, 5, 10};

double sweep_value(enum sweep_axis axis, int point)
{
    const int rank = axis == SWEEP_LATENCY ? point : SWEEP_POINTS - 1 - point;
    const int power = rank / 2;
    return (axis == SWEEP_LATENCY ? 100 : 1e7 / 8) * pow(10, power) * (rank % 2 ? 3 : 1);
}

struct link sweep_link(const struct link *base, enum sweep_axis axis, double value)
{
    struct link link = *base;
    if (axis == SWEEP_LATENCY)
        link.latency_ns = llround(value);
    else
        link.bytes_per_second = value;
    return link;
}

struct jobs {
    struct sweep *sweep;
    const struct graph *graph;
    const struct link *base;
    enum sweep_axis axis;
    int64_t recorded;
    atomic_int next;
};

static int64_t time_at(const struct jobs *jobs, struct replay *replay, double value)
{
    const struct link link = sweep_link(jobs->base, jobs->axis, value);
    const int64_t time = replay_run(replay, &link);
    replay->link = NULL;
    return time;
}

/* The values of three digits, from the best to the worst: 1 ns to 10 s, or 1 Pb/s to 1 kb/s. */
static int worst_rank(enum sweep_axis axis)
{
    return (axis == SWEEP_LATENCY ? 10 : 12) * ROUND_VALUES;
}

static double ranked_value(enum sweep_axis axis, int rank)
{
    const int step = axis == SWEEP_LATENCY ? rank : worst_rank(axis) - rank;
    const int power = step / ROUND_VALUES;
    const double value = (100 + step % ROUND_VALUES) * pow(10, power) / 100;
    return axis == SWEEP_LATENCY ? round(value) : value * 1000 / 8;
}

/* Bisection is sound because a slower link never predicts a faster run. */
static struct sweep_limit find_limit(const struct jobs *jobs, struct replay *replay, int percent)
{
    const int64_t allowed = jobs->recorded + jobs->recorded * percent / 100;
    int borne = -1, too_slow = worst_rank(jobs->axis) + 1;
    while (too_slow - borne > 1) {
        const int rank = (borne + too_slow) / 2;
        if (time_at(jobs, replay, ranked_value(jobs->axis, rank)) <= allowed)
            borne = rank;
        else
            too_slow = rank;
    }
    if (borne < 0)
        return (struct sweep_limit){BEARS_NONE, 0};
    return (struct sweep_limit){borne == worst_rank(jobs->axis) ? BEARS_ALL : BEARS_SOME,
                                ranked_value(jobs->axis, borne)};
}

static void *do_jobs(void *argument)
{
    struct jobs *jobs = argument;
    struct replay replay;
    if (!replay_create(&replay, jobs->graph, false))
        return NULL;
    for (int job; (job = jobs->next++) < JOB_COUNT;) {
        const int point = job - SWEEP_LIMITS;
        if (point < 0)
            jobs->sweep->limits[job] = find_limit(jobs, &replay, sweep_percents[job]);
        else
            jobs->sweep->times[point] = time_at(jobs, &replay, sweep_value(jobs->axis, point));
    }
    replay_free(&replay);
    return NULL;
}

bool sweep_run(struct sweep *sweep, const struct graph *graph, const struct link *base,
               enum sweep_axis axis, int64_t recorded)
{
    struct jobs jobs = {sweep, graph, base, axis, recorded, 0};
    run_in_parallel(do_jobs, &jobs, JOB_COUNT, moment_count(graph) * (int64_t)sizeof(int64_t));
    return jobs.next >= JOB_COUNT;
}
