#include "sim/replay.h"

#include <stdlib.h>

enum {
    ACKNOWLEDGE_NS = 2000 /* for the driver to see that work has ended */
};

struct run {
    struct replay *replay;
    const struct graph *graph;
    struct link_cost plain_costs[LINK_CALL_COUNT]; /* of calls with no payload */
    struct link_queue queue;
    uint32_t last_sent;
    struct turn channels[DIRECTION_COUNT]; /* when each is free for the data of a copy */
    struct turn finish;
};

static struct turn turn_after(const struct run *run, uint32_t moment, int64_t delay)
{
    return (struct turn){run->replay->times[moment] + delay, moment};
}

static void wait_for(struct turn *turn, struct turn other)
{
    if (other.time > turn->time)
        *turn = other;
}

static void happen(struct run *run, uint32_t moment, struct turn turn)
{
    run->replay->times[moment] = sooner(turn.time, REPLAY_LIMIT_NS);
    if (run->replay->causes)
        run->replay->causes[moment] = turn.cause;
}

static int64_t less_tracing(const struct run *run, int64_t time, uint32_t tracing_ns)
{
    return run->replay->keeps_tracing ? time : later(time - tracing_ns, sooner(time, 0));
}

struct link_cost replay_cost(const struct replay *replay, const struct call *call)
{
    return replay->link ? link_cost_of(replay->link, call->kind, call->payload)
                        : (struct link_cost){0};
}

static struct link_cost cost_of(const struct run *run, const struct call *call)
{
    return call->payload ? replay_cost(run->replay, call) : run->plain_costs[call->kind];
}

/* The CPU runs the host code before a call; then the stacks and the channel carry the call. */
static void begin_call(struct run *run, uint32_t index)
{
    const struct call *calls = run->graph->trace.calls.at;
    const struct call_node *node = &run->graph->calls[index];
    const uint32_t begins = call_moment(index, CALL_BEGINS);
    struct turn turn = {node->gap, NONE};
    if (node->previous != NONE)
        turn = turn_after(run, call_moment(node->previous, CALL_RETURNS), node->gap);
    if (node->handoff != NONE)
        wait_for(&turn, turn_after(run, call_moment(node->handoff, CALL_RETURNS),
                                   calls[index].start - calls[node->handoff].end));
    happen(run, begins, turn);

    const struct link_cost cost = cost_of(run, &calls[index]);
    turn = turn_after(run, begins, cost.host_ns);
    if (cost.sent) {
        const struct link *link = run->replay->link;
        const int64_t alone = turn.time + cost.wire_ns + link_added_latency(link) + cost.gpu_ns;
        turn.time = link_deliver(link, &run->queue, &cost, turn.time);
        if (turn.time > alone)
            turn.cause = run->last_sent;
        run->queue.channel_free = sooner(run->queue.channel_free, REPLAY_LIMIT_NS);
        run->queue.gpu_free = sooner(run->queue.gpu_free, REPLAY_LIMIT_NS);
        run->last_sent = call_moment(index, CALL_ARRIVES);
    }
    happen(run, call_moment(index, CALL_ARRIVES), turn);
}

/* Waits for a copy engine and for the channel. Returns how long the copy then takes. */
static int64_t start_copy(struct run *run, const struct work *work, uint32_t starts,
                          struct turn *turn)
{
    const struct link *link = run->replay->link;
    const uint32_t device = run->graph->trace.streams.at[work->stream].device;
    struct turn *engine = &run->replay->engines[device][work->direction];
    struct turn *channel = &run->channels[work->direction];
    int64_t length = work->end - work->start;
    const double at_best = (double)work->bytes * run->graph->copy_byte_ns[work->direction];
    int64_t moving = work->pageable ? 0 : at_best < (double)length ? (int64_t)at_best : length;
    wait_for(turn, *engine);
    if (link && link->bytes_per_second > 0) {
        const int64_t crossing = link_copy_ns(link, work->bytes);
        wait_for(turn, *channel);
        *channel = (struct turn){sooner(turn->time + crossing, REPLAY_LIMIT_NS), starts};
        length = later(crossing, length - later(moving - crossing, 0));
        moving = sooner(moving, crossing);
    }
    if (moving > 0)
        *engine = (struct turn){sooner(turn->time + moving, REPLAY_LIMIT_NS), starts};
    return length;
}

/* The GPU runs a piece of work for as long as was recorded. */
static void run_task(struct run *run, uint32_t index)
{
    const struct graph *graph = run->graph;
    const struct task *task = &graph->tasks.at[index];
    const uint32_t starts = task_moment(graph, index, TASK_STARTS);
    const uint32_t ends = task_moment(graph, index, TASK_ENDS);
    struct turn turn = {0, NONE};
    int64_t length = 0;
    for (int i = 0; i < 2; i++)
        if (task->after[i] != NONE)
            wait_for(&turn,
                     turn_after(run, task_moment(graph, task->after[i], TASK_ENDS), task->gpu_lag));
    if (task->work != NONE) {
        const struct work *work = &graph->trace.works.at[task->work];
        const uint32_t tracing_ns = graph->trace.calls.at[task->call].tracing_ns;
        wait_for(&turn, turn_after(run, call_moment(task->call, CALL_ARRIVES),
                                   less_tracing(run, task->call_lag, tracing_ns)));
        wait_for(&turn, turn_after(run, call_moment(task->call, CALL_BEGINS), 0));
        length = work->direction == NOT_ACROSS
                     ? less_tracing(run, work->end - work->start, work->tracing_ns)
                     : start_copy(run, work, starts, &turn);
    }
    happen(run, starts, turn);
    happen(run, ends, turn_after(run, starts, length));
    wait_for(&run->finish, turn_after(run, ends, 0));
}

static void return_from_call(struct run *run, uint32_t index)
{
    const struct graph *graph = run->graph;
    const struct call *call = &graph->trace.calls.at[index];
    const struct call_node *node = &graph->calls[index];
    const struct link_cost cost = cost_of(run, call);
    const bool waits = cost.wait != LINK_WAIT_NONE;
    const int64_t reply = waits ? cost.reply_ns + link_added_latency(run->replay->link) : 0;
    const int64_t tail = less_tracing(run, graph_tail(graph, index), call->tracing_ns);

    /* No link shortens a query, which the real driver answers on the host. */
    const bool may_gain = waits && call->kind != LINK_CALL_QUERY;
    struct turn turn = turn_after(run, call_moment(index, CALL_BEGINS),
                                  cost.host_ns + (may_gain ? 0 : later(tail, 0)));
    if (waits)
        wait_for(&turn, turn_after(run, call_moment(index, CALL_ARRIVES), later(tail, 0) + reply));
    if (node->awaited != NONE)
        wait_for(&turn,
                 turn_after(run, task_moment(graph, node->awaited, TASK_ENDS), tail + reply));
    if (cost.wait == LINK_WAIT_WORK && run->replay->link->protocol == LINK_BLOCKING)
        for (uint32_t task = node->first_task; task < node[1].first_task; task++)
            if (call->kind != LINK_CALL_COPY && call->kind != LINK_CALL_SYNC)
                wait_for(&turn, turn_after(run, task_moment(graph, task, TASK_ENDS),
                                           ACKNOWLEDGE_NS + reply));
    const uint32_t returns = call_moment(index, CALL_RETURNS);
    happen(run, returns, turn);
    const int64_t host_code = index == graph->last_call ? graph->trace.host_end - call->end : 0;
    wait_for(&run->finish, turn_after(run, returns, host_code));
}

static void run_as_called(struct run *run)
{
    const struct graph *graph = run->graph;
    for (uint32_t i = 0; i < graph->trace.calls.count; i++) {
        if (graph->trace.calls.at[i].role == ROLE_MERGED)
            continue;
        begin_call(run, i);
        for (uint32_t at = graph->calls[i].first_task; at < graph->calls[i + 1].first_task; at++)
            run_task(run, at);
        return_from_call(run, i);
    }
}

static void run_as_recorded(struct run *run)
{
    static void (*const take[STEP_KIND_COUNT])(struct run *, uint32_t) = {
        [STEP_BEGIN] = begin_call, [STEP_TASK] = run_task, [STEP_RETURN] = return_from_call};
    for (uint32_t i = 0; i < run->graph->order.count; i++) {
        const uint32_t step = run->graph->order.at[i];
        take[step % STEP_KIND_COUNT](run, step / STEP_KIND_COUNT);
    }
}

int64_t replay_run(struct replay *replay, const struct link *link)
{
    const struct graph *graph = replay->graph;
    struct run run = {.replay = replay,
                      .graph = graph,
                      .queue = {-REPLAY_LIMIT_NS, -REPLAY_LIMIT_NS},
                      .last_sent = NONE,
                      .finish = {0, NONE}};
    replay->link = link;
    for (int kind = 0; kind < LINK_CALL_COUNT; kind++)
        run.plain_costs[kind] = replay_cost(replay, &(struct call){.kind = (uint8_t)kind});
    for (uint32_t i = 0; i < graph->trace.devices.by_number.count; i++)
        replay->engines[i][TO_GPU] = replay->engines[i][TO_HOST] = (struct turn){0, NONE};
    /* No work overtakes other work when every call waits for its own. */
    if (graph->order.count == 0 || (link && link->protocol == LINK_BLOCKING))
        run_as_called(&run);
    else
        run_as_recorded(&run);
    replay->last = run.finish.cause;
    return replay->total = sooner(run.finish.time, REPLAY_LIMIT_NS);
}

bool replay_create(struct replay *replay, const struct graph *graph, bool with_causes)
{
    *replay = (struct replay){
        .graph = graph,
        .times = calloc(moment_count(graph), sizeof *replay->times),
        .causes = with_causes ? calloc(moment_count(graph), sizeof *replay->causes) : NULL,
        .engines = calloc(graph->trace.devices.by_number.count, sizeof *replay->engines),
    };
    if (replay->times && replay->engines && (replay->causes || !with_causes))
        return true;
    replay_free(replay);
    return false;
}

void replay_free(struct replay *replay)
{
    free(replay->times);
    free(replay->causes);
    free(replay->engines);
    *replay = (struct replay){0};
}
