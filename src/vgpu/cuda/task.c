/* Running tasks in order: grids on the engine, and everything else on helper threads. */
#include "vgpu/cuda/task.h"

#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "vgpu/cuda/modelled.h"
#include "vgpu/cuda/observer.h"

struct follower {
    struct task *task;
    struct follower *next;
};

struct queue {
    struct task *first, *last;
    unsigned length;
};

static struct task *unfinished; /* oldest first */
static struct queue ready;
static struct queue for_helpers;
static unsigned idle_helpers;
static pthread_cond_t helper_wanted = PTHREAD_COND_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static uint64_t last_number;

/* What kernels have printed. As with CUDA, it shows when the host next waits for them. */
static FILE *output;
static char *output_text;
static size_t output_size;

static void enqueue(struct queue *queue, struct task *task)
{
    task->next_queued = NULL;
    *(queue->length++ ? &queue->last->next_queued : &queue->first) = task;
    queue->last = task;
}

static struct task *dequeue(struct queue *queue)
{
    struct task *task = queue->first;
    queue->first = task->next_queued;
    queue->length--;
    return task;
}

void task_assign(struct task **slot, struct task *task)
{
    struct task *old = *slot;
    *slot = task;
    if (task)
        task->references++;
    if (old && --old->references == 0)
        free(old);
}

struct task *task_create(CUcontext context, struct work *work)
{
    struct task *task = malloc(sizeof *task);
    if (!task) {
        context_set_fault(context, CUDA_ERROR_OUT_OF_MEMORY, "the virtual GPU is out of memory");
        return NULL;
    }
    *task = (struct task){.references = 1, .blockers = 1, .context = context};
    work_assign(&task->work, work);
    task->priority = work ? work->options.priority : 0;
    observe_creation(task);
    task_after(task, context->gate);
    task_after(task, context->full->gate);
    return task;
}

void task_after(struct task *task, struct task *earlier)
{
    if (!task || !task_is_pending(earlier))
        return;
    struct follower *follower = malloc(sizeof *follower);
    if (!follower) {
        context_set_fault(task->context, CUDA_ERROR_OUT_OF_MEMORY,
                          "the virtual GPU is out of memory");
        return;
    }
    follower->task = task;
    LL_PREPEND(earlier->followers, follower);
    task->blockers++;
}

void task_after_all_in(struct task *task, CUcontext context)
{
    for (struct task *earlier = unfinished; earlier; earlier = earlier->next)
        if (context_includes(context, earlier->context))
            task_after(task, earlier);
}

static void finish(struct task *task)
{
    task->finished_ns = (uint64_t)clock_ns();
    task->event_ns = modelled_event_ns(task);
    observe_finish(task);
    task->finished = true;
    task->context->full->pending_tasks--;
    DL_DELETE(unfinished, task);
    while (task->followers) {
        struct follower *follower = task->followers;
        task->followers = follower->next;
        if (--follower->task->blockers == 0)
            enqueue(&ready, follower->task);
        free(follower);
    }
    if (task->awaited)
        pthread_cond_broadcast(&progress);
    work_release(&task->work);
    holdings_assign(&task->holdings, NULL);
    task_release(&task);
}

static void start_ready_tasks(void);

static void grid_done(void *argument, const struct vgpu_result *result)
{
    LOCK();
    struct task *task = argument;
    if (*result->printed && (output || (output = open_memstream(&output_text, &output_size))))
        fputs(result->printed, output);
    fputs(result->assertions, stderr);
    if (result->status != CUDA_SUCCESS) {
        tasks_show_output(); /* from now on, calls fail before they wait */
        context_set_fault(task->context, result->status, result->message);
    }
    if (!modelled_grid_done(task, result))
        return;
    finish(task);
    start_ready_tasks();
}

static void run_block(void *argument, uint64_t block, unsigned sm)
{
    const struct task *task = argument;
    task->job.run(task->work, &task->job, block, sm);
}

static void run_all_blocks(void *argument)
{
    const struct task *task = argument;
    for (uint64_t block = 0; block < task->job.blocks; block++)
        run_block(argument, block, 0);
}

static void run_here(struct task *task)
{
    if (task->work->params.type == CU_GRAPH_NODE_TYPE_HOST)
        tasks_show_output();
    driver_run_unlocked(run_all_blocks, task);
    finish(task);
    start_ready_tasks();
}

static void *serve(void *unused)
{
    LOCK();
    for (;;) {
        while (for_helpers.length == 0)
            driver_wait(&helper_wanted);
        idle_helpers--;
        run_here(dequeue(&for_helpers));
        idle_helpers++;
    }
    return unused;
}

/* A host function may block for as long as it likes, so no job ever queues behind another. */
static bool give_to_helper(struct task *task)
{
    if (for_helpers.length == idle_helpers) {
        pthread_t thread;
        sigset_t all, before;
        sigfillset(&all); /* the program's signals are for its own threads */
        pthread_sigmask(SIG_SETMASK, &all, &before);
        int failure = pthread_create(&thread, NULL, serve, NULL);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        if (failure) {
            context_set_fault(task->context, CUDA_ERROR_OPERATING_SYSTEM, "cannot start a thread");
            return false;
        }
        pthread_detach(thread);
        idle_helpers++;
    }
    enqueue(&for_helpers, task);
    pthread_cond_signal(&helper_wanted);
    return true;
}

static bool give_to_engine(struct task *task, struct vgpu_launch *launch)
{
    if (task->job.run)
        launch->host_block = run_block;
    if (!launch->grid.x)
        launch->grid = (struct vgpu_dim){(unsigned)task->job.blocks, 1, 1};
    launch->sms = task->work->context->sms;
    launch->priority = task->priority;
    launch->done = grid_done;
    launch->context = task;
    struct error error;
    CUresult status = vgpu_launch(task->context->full->engine, launch, &error);
    if (status != CUDA_SUCCESS)
        context_set_fault(task->context, status, error.message);
    return status == CUDA_SUCCESS;
}

/* False when there is nothing to wait for. */
static bool start(struct task *task)
{
    if (!task->work || !task->work->kind->plan)
        return false;
    struct vgpu_launch launch = {0};
    task->work->kind->plan(task->work, &launch, &task->job);
    if (task->job.refused)
        context_set_fault(task->context, CUDA_ERROR_ILLEGAL_ADDRESS,
                          "queued work uses memory or code that has since been freed");
    if (!modelled_start(task, &launch))
        return true;
    if (task->context->full->fault && !task->job.even_after_fault)
        return false;
    if (!launch.kernel && task->job.blocks == 0)
        return false;
    observe_start(task);
    if (launch.kernel || task->job.on_sms)
        return give_to_engine(task, &launch);
    if (!task->run_by_waiter)
        return give_to_helper(task);
    task->waiter_may_run = true;
    pthread_cond_broadcast(&progress);
    return true;
}

static void start_ready_tasks(void)
{
    while (ready.length) {
        struct task *task = dequeue(&ready);
        if (!start(task))
            finish(task);
    }
}

void task_submit(struct task *task)
{
    if (!task)
        return;
    task->number = ++last_number;
    DL_APPEND(unfinished, task);
    task->context->full->pending_tasks++;
    if (--task->blockers == 0)
        enqueue(&ready, task);
    start_ready_tasks();
}

void tasks_show_output(void)
{
    if (!output)
        return;
    fclose(output);
    output = NULL;
    fwrite(output_text, 1, output_size, stdout);
    fflush(stdout);
    free(output_text);
}

static void sleep_until_progress(CUcontext full)
{
    full->waiting_threads++;
    vgpu_host_waits(full->engine, true);
    driver_wait(&progress);
    vgpu_host_waits(full->engine, false);
    if (--full->waiting_threads == 0 && !full->active)
        pthread_cond_broadcast(&progress);
}

CUresult task_wait(struct task *waited)
{
    SCOPED_TASK task = NULL;
    task_assign(&task, waited);
    while (task_is_pending(task)) {
        task->awaited = true;
        if (task->waiter_may_run) {
            task->waiter_may_run = false;
            run_here(task);
        } else {
            sleep_until_progress(task->context->full);
        }
    }
    tasks_show_output();
    return task ? task->context->full->fault : CUDA_SUCCESS;
}

/* The newest unfinished task of the context that is no newer than `limit`. */
static struct task *newest_in(CUcontext context, uint64_t limit)
{
    for (struct task *task = unfinished ? unfinished->prev : NULL; task; task = task->prev) {
        if (task->number <= limit && (!context || context_includes(context, task->context)))
            return task;
        if (task == unfinished)
            break;
    }
    return NULL;
}

CUresult tasks_wait(CUcontext context)
{
    uint64_t limit = last_number;
    for (struct task *task; (task = newest_in(context, limit));)
        task_wait(task);
    tasks_show_output();
    return context ? context->full->fault : CUDA_SUCCESS;
}

void tasks_drain_work(CUcontext context)
{
    while (newest_in(context, UINT64_MAX))
        tasks_wait(context);
}

void tasks_drain(CUcontext context)
{
    tasks_drain_work(context);
    while (context->waiting_threads)
        driver_wait(&progress);
    tasks_show_output();
}
