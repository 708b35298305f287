/* The device's host threads. Each takes the SM that has waited longest, gives every block on it a
 * turn, and puts it back, so all resident blocks advance whatever the number of cores. */
#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/platform/x86.h>
#include <time.h>

#include "vgpu/engine/device.h"

enum {
    DEFAULT_DEADLOCK_MS = 5000,
    NAP_NANOSECONDS = 50000,
};

struct sm_turn {
    unsigned seat_count;
    struct vgpu_counts counts;
    bool idle, stuck;
    bool waiting; /* its blocks at most polled or slept, and changed nothing that others see */
};

static enum turn run_seat(struct seat *seat, struct worker *worker, unsigned sm,
                          struct vgpu_counts *counts)
{
    struct grid *grid = seat->grid;
    if (grid->status != CUDA_SUCCESS)
        return TURN_FINISHED;
    if (!grid->launch.kernel) {
        grid->launch.host_block(grid->launch.context, seat->number, sm);
        counts->host_blocks++;
        return TURN_FINISHED;
    }
    if (!seat->block)
        seat->block = block_start(worker, grid, seat->number, seat->cluster, sm);
    if (!seat->block) {
        grid_fail(grid, CUDA_ERROR_OUT_OF_MEMORY, "no memory for a block of kernel %s",
                  vgpu_kernel_name(grid->launch.kernel));
        return TURN_FINISHED;
    }
    enum turn turn = block_run(seat->block, worker);
    counts->kernel_blocks += !seat->block->live_warps;
    return turn;
}

static void run_sm(struct sm *sm, unsigned index, struct worker *worker, struct sm_turn *outcome)
{
    outcome->idle = outcome->stuck = outcome->waiting = true;
    for (struct seat *seat = sm->seats; seat < sm->seats + outcome->seat_count; seat++) {
        enum turn turn = run_seat(seat, worker, index, &outcome->counts);
        seat->finished = turn == TURN_FINISHED;
        outcome->idle &= turn == TURN_IDLE;
        outcome->stuck &= turn == TURN_IDLE && seat->block->watch.stuck;
        outcome->waiting &= !seat->finished && !seat->block->progressed &&
                            (turn == TURN_IDLE || seat->block->polled);
        if (seat->finished && seat->block) {
            outcome->counts.thread_instructions += seat->block->thread_instructions;
            seat->thread_instructions = seat->block->thread_instructions;
            seat->last_write = seat->block->last_write;
            block_retire(seat->block, worker);
        }
    }
}

/* When any device last did more than spin: a kernel may be waiting for another device's. */
static _Atomic uint64_t last_work;

static bool is_deadlocked(const struct vgpu_device *device, uint64_t now)
{
    uint64_t since = last_work;
    since = since > device->host_waits_since ? since : device->host_waits_since;
    for (const struct sm *sm = device->sms; sm < device->sms + device->config.sm_count; sm++) {
        if (sm->seat_count && !sm->stuck_since)
            return false;
        if (sm->seat_count && sm->stuck_since > since)
            since = sm->stuck_since;
    }
    return device->waiting_hosts && now >= since + UINT64_C(1000000) * device->config.deadlock_ms;
}

static void watch_for_deadlock(struct vgpu_device *device, struct sm *sm, unsigned seat_count)
{
    uint64_t now = host_nanoseconds();
    if (!sm->stuck_since)
        sm->stuck_since = now;
    if (!is_deadlocked(device, now))
        return;
    const char *cause = "deadlock: every running block spins on memory that nothing changes";
    for (const struct grid *grid = device->grids; grid; grid = grid->next) {
        if (grid->started < grid->block_count)
            cause = "deadlock: every running block spins, and other blocks have no room to start";
    }
    for (unsigned i = 0; i < seat_count; i++)
        block_report_deadlock(sm->seats[i].block, cause);
}

/* When any device last did more than wait. */
static _Atomic uint64_t last_change;

/* A spin that counts or reads a clock never repeats a state, and may have a limit of its own. So it
 * is left to run, but the user learns where. The certain kind is given time to be reported first.
 */
static void watch_for_long_wait(struct vgpu_device *device, const struct block *block, uint64_t now)
{
    uint64_t since = MAX(last_change, device->host_waits_since);
    if (!device->waiting_hosts || block->grid->warned ||
        now < since + UINT64_C(2000000) * device->config.deadlock_ms)
        return;
    block->grid->warned = true;
    block_warn_of_deadlock(block, "possible deadlock: every running block has long done nothing "
                                  "but poll memory or the clock, and is left to go on");
}

static void end_turn(struct vgpu_device *device, struct sm *sm, const struct sm_turn *outcome)
{
    sm->counts.kernel_blocks += outcome->counts.kernel_blocks;
    sm->counts.host_blocks += outcome->counts.host_blocks;
    sm->counts.thread_instructions += outcome->counts.thread_instructions;
    device->idle_turns = outcome->idle ? device->idle_turns + 1 : 0;
    if (outcome->stuck && sm->seat_count == outcome->seat_count)
        watch_for_deadlock(device, sm, outcome->seat_count);
    else
        sm->stuck_since = 0;
    uint64_t now = host_nanoseconds();
    if (!outcome->stuck)
        atomic_store_explicit(&last_work, now, memory_order_relaxed);
    if (outcome->waiting && outcome->seat_count)
        watch_for_long_wait(device, sm->seats[0].block, now);
    else
        atomic_store_explicit(&last_change, now, memory_order_relaxed);

    unsigned kept = 0, count = sm->seat_count;
    for (unsigned i = 0; i < count; i++) {
        if (sm->seats[i].finished)
            seat_vacate(sm, &sm->seats[i]);
        else
            sm->seats[kept++] = sm->seats[i];
    }
    sm->seat_count = kept;
    if (kept < count)
        schedule(device);
    if (sm->seat_count)
        sm_enqueue(device, sm);
    else
        sm->busy = false;
}

/* Completes a grid that has ended, if there is one. Drops the lock meanwhile. */
static bool complete_a_grid(struct vgpu_device *device)
{
    for (struct grid **link = &device->grids; *link; link = &(*link)->next) {
        struct grid *grid = *link;
        if (grid->finished < (grid->status == CUDA_SUCCESS ? grid->block_count : grid->started))
            continue;
        *link = grid->next;
        pthread_mutex_unlock(&device->lock);
        grid_complete(grid);
        pthread_mutex_lock(&device->lock);
        if (!--device->unfinished)
            pthread_cond_broadcast(&device->all_done);
        return true;
    }
    return false;
}

/* Runs the first SM in the queue. Drops the lock meanwhile. */
static void run_next_sm(struct vgpu_device *device, struct worker *worker)
{
    struct sm *sm = device->first_queued;
    device->first_queued = sm->next_queued;
    struct sm_turn outcome = {.seat_count = sm->seat_count};
    bool nap = device->idle_turns >= device->config.sm_count;
    if (nap)
        device->idle_turns = 0;
    pthread_mutex_unlock(&device->lock);

    if (nap)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    run_sm(sm, (unsigned)(sm - device->sms), worker, &outcome);

    pthread_mutex_lock(&device->lock);
    end_turn(device, sm, &outcome);
}

static void *work(void *argument)
{
    struct vgpu_device *device = argument;
    struct worker worker = {.spares = &device->spares};
    fesetenv(FE_DFL_ENV); /* the program's thread may flush subnormals or trap */
    pthread_mutex_lock(&device->lock);
    while (!device->closing) {
        if (complete_a_grid(device))
            continue;
        if (device->first_queued) {
            run_next_sm(device, &worker);
        } else {
            worker_rest(&worker);
            pthread_cond_wait(&device->work_queued, &device->lock);
        }
    }
    pthread_mutex_unlock(&device->lock);
    worker_rest(&worker);
    return NULL;
}

/* The program's signals must reach its own threads. */
static void start_workers(struct vgpu_device *device)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (device->worker_count < device->config.workers &&
           !pthread_create(&device->workers[device->worker_count], NULL, work, device))
        pthread_setname_np(device->workers[device->worker_count++], "cushion-vgpu");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* The C library's view of the CPU, which GLIBC_TUNABLES can narrow. */
static enum vgpu_vectors host_vectors(void)
{
    if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(FMA) || !CPU_FEATURE_ACTIVE(F16C) ||
        !CPU_FEATURE_ACTIVE(BMI1) || !CPU_FEATURE_ACTIVE(BMI2) || !CPU_FEATURE_ACTIVE(LZCNT) ||
        !CPU_FEATURE_ACTIVE(MOVBE))
        return VGPU_VECTORS_SSE2;
    /* Every CPU with these has AVX512VL too. */
    bool wide = CPU_FEATURE_ACTIVE(AVX512F) && CPU_FEATURE_ACTIVE(AVX512BW) &&
                CPU_FEATURE_ACTIVE(AVX512DQ) && CPU_FEATURE_ACTIVE(AVX512CD);
    return wide ? VGPU_VECTORS_AVX512 : VGPU_VECTORS_AVX2;
}

static struct vgpu_config with_defaults(struct vgpu_config config)
{
    cpu_set_t cores;
    if (!config.workers)
        config.workers = sched_getaffinity(0, sizeof cores, &cores) ? config.sm_count
                                                                    : (unsigned)CPU_COUNT(&cores);
    if (config.workers > config.sm_count)
        config.workers = config.sm_count;
    if (!config.deadlock_ms)
        config.deadlock_ms = DEFAULT_DEADLOCK_MS;
    if (config.vectors < host_vectors())
        config.vectors = host_vectors();
    return config;
}

struct vgpu_device *vgpu_device_create(const struct vgpu_config *config, struct error *error)
{
    if (config->sm_count < 1 || config->sm_count > SM_LIMIT) {
        error_set(error, "a virtual GPU has 1 to %d SMs, not %u", SM_LIMIT, config->sm_count);
        return NULL;
    }
    struct vgpu_device *device = calloc(1, sizeof *device);
    struct sm *sms = calloc(config->sm_count, sizeof *sms);
    pthread_t *workers = calloc(config->sm_count, sizeof *workers);
    if (!device || !sms || !workers) {
        free(device);
        free(sms);
        free(workers);
        error_set(error, "no memory for a virtual GPU");
        return NULL;
    }
    device->config = with_defaults(*config);
    device->sms = sms;
    device->workers = workers;
    device->random_state = config->seed;
    for (unsigned i = 0; i < config->sm_count; i++)
        sms[i].room = empty_sm;
    heap_init(&device->heap);
    pthread_mutex_init(&device->spares.lock, NULL);
    pthread_mutex_init(&device->lock, NULL);
    pthread_cond_init(&device->work_queued, NULL);
    pthread_cond_init(&device->all_done, NULL);
    return device;
}

static void cancel_grids(struct vgpu_device *device, CUresult status)
{
    for (struct grid *grid = device->grids; grid; grid = grid->next)
        grid_fail(grid, status, "the grid was cancelled");
    pthread_cond_broadcast(&device->work_queued);
}

void vgpu_cancel(struct vgpu_device *device, CUresult status)
{
    pthread_mutex_lock(&device->lock);
    cancel_grids(device, status);
    pthread_mutex_unlock(&device->lock);
}

void vgpu_device_destroy(struct vgpu_device *device)
{
    pthread_mutex_lock(&device->lock);
    device->refuses_grids = true;
    cancel_grids(device, CUDA_ERROR_DEINITIALIZED);
    while (device->unfinished)
        pthread_cond_wait(&device->all_done, &device->lock);
    device->closing = true;
    pthread_cond_broadcast(&device->work_queued);
    pthread_mutex_unlock(&device->lock);
    for (unsigned i = 0; i < device->worker_count; i++)
        pthread_join(device->workers[i], NULL);
    heap_destroy(&device->heap);
    spare_blocks_destroy(&device->spares);
    pthread_mutex_destroy(&device->lock);
    pthread_cond_destroy(&device->work_queued);
    pthread_cond_destroy(&device->all_done);
    free(device->workers);
    free(device->sms);
    free(device);
}

static bool accept_grid(struct vgpu_device *device, struct grid *grid)
{
    if (!device->worker_count)
        start_workers(device);
    if (!device->worker_count || device->refuses_grids)
        return false;
    struct grid **link = &device->grids;
    while (*link && (*link)->launch.priority <= grid->launch.priority)
        link = &(*link)->next;
    grid->next = *link;
    *link = grid;
    grid->id = ++device->launches;
    device->unfinished++;
    schedule(device);
    if (grid->status != CUDA_SUCCESS)
        pthread_cond_signal(&device->work_queued);
    return true;
}

CUresult vgpu_launch(struct vgpu_device *device, const struct vgpu_launch *launch,
                     struct error *error)
{
    CUresult status = vgpu_check_launch(device, launch, error);
    if (status != CUDA_SUCCESS)
        return status;
    struct grid *grid = grid_create(device, launch);
    if (!grid) {
        error_set(error, "no memory for a grid");
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    pthread_mutex_lock(&device->lock);
    bool accepted = accept_grid(device, grid);
    pthread_mutex_unlock(&device->lock);
    if (accepted)
        return CUDA_SUCCESS;
    grid->launch.done = NULL;
    grid_complete(grid);
    error_set(error, "the virtual GPU has no thread to run on");
    return CUDA_ERROR_OPERATING_SYSTEM;
}

void vgpu_host_waits(struct vgpu_device *device, bool waits)
{
    pthread_mutex_lock(&device->lock);
    if (!waits)
        device->waiting_hosts--;
    else if (!device->waiting_hosts++)
        device->host_waits_since = host_nanoseconds();
    pthread_mutex_unlock(&device->lock);
}

struct vgpu_counts vgpu_sm_counts(struct vgpu_device *device, unsigned sm)
{
    struct vgpu_counts counts = {0};
    pthread_mutex_lock(&device->lock);
    if (sm < device->config.sm_count)
        counts = device->sms[sm].counts;
    pthread_mutex_unlock(&device->lock);
    return counts;
}

void vgpu_set_heap_limit(struct vgpu_device *device, size_t bytes)
{
    heap_set_limit(&device->heap, bytes);
}
