/* Tasks: work that has been submitted, and starts once the tasks before it have finished. Streams,
 * events and graphs are all ways to say which those are. */
#pragma once

#include "vgpu/cuda/user_object.h"
#include "vgpu/cuda/work.h"

struct task {
    unsigned references;
    unsigned blockers; /* unfinished tasks before it, plus one until it is submitted */
    struct follower *followers;
    bool finished;
    bool awaited;
    bool run_by_waiter; /* its submitter waits for it, so needs no helper thread */
    bool waiter_may_run;
    uint64_t number; /* in order of submission */
    uint64_t finished_ns;
    uint64_t event_ns; /* the same, but on the card's clock if that is modelled */
    CUcontext context;
    int priority;
    struct work *work;        /* NULL for a task that only marks a point in time */
    struct holding *holdings; /* of the graph whose launch it ends */
    struct host_job job;
    struct {
        uint32_t mark; /* 0 unless a profiler is to be told of it */
        uint64_t graph_node, start_ns;
    } observed;
    struct {
        uint64_t random;
        double start_mv;
        bool awaits_grid;
    } modelled;
    struct task *prev, *next; /* among the unfinished */
    struct task *next_queued;
};

/* It must be submitted, and is valid until then unless a reference is taken. Running out of memory
 * here gives NULL and is a fault of the context; the other calls accept NULL. */
struct task *task_create(CUcontext context, struct work *work);
void task_after(struct task *task, struct task *earlier);
void task_after_all_in(struct task *task, CUcontext context);
void task_submit(struct task *task);

/* Makes *slot refer to `task`, and lets go of what it held. */
void task_assign(struct task **slot, struct task *task);

static inline void task_release(struct task **slot)
{
    task_assign(slot, NULL);
}

/* A local reference that ends with its block. */
#define SCOPED_TASK __attribute__((cleanup(task_release))) struct task *

static inline bool task_is_pending(const struct task *task)
{
    return task && !task->finished;
}

/* These release the lock while they wait, and then show what kernels have printed. They give the
 * fault of the context, if any. */
CUresult task_wait(struct task *task);
CUresult tasks_wait(CUcontext context);   /* for those submitted so far; NULL for every context */
void tasks_drain_work(CUcontext context); /* until it has no task left */
void tasks_drain(CUcontext context);      /* until no task or waiting thread is left in it */

void tasks_show_output(void);
