#include "campaign/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/progress.h"

/* In memory that the job's process shares. */
struct job {
    pid_t pid; /* 0 while it is free */
    unsigned index;
    bool observed;
    struct observation seen;
    struct error error;
};

void pool_open(struct pool *pool, unsigned jobs, bool one_core_each)
{
    cpu_set_t allowed;
    if (one_core_each && sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        for (int core = 0; core < CPU_SETSIZE; core++)
            if (CPU_ISSET(core, &allowed))
                pool->cores[pool->core_count++] = core;
    pool->jobs = pool->core_count == 0 ? 1 : jobs < pool->core_count ? jobs : pool->core_count;

    static const int stops[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    sigemptyset(&pool->awaited);
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        struct sigaction action;
        if (sigaction(stops[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&pool->awaited, stops[i]);
    }
    sigaddset(&pool->awaited, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigset_t blocked = pool->awaited;
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_BLOCK, &blocked, &pool->trial.signal_mask);
}

/* It leaves the terminal's group, so that Ctrl-Z does not stop it while its clock runs. */
static _Noreturn void do_job(struct trial trial, const struct batch *batch, struct job *job,
                             pid_t parent)
{
    char *faults = NULL;
    size_t size;
    FILE *stream = open_memstream(&faults, &size);
    if (!stream || prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent)
        _exit(1);
    setpgid(0, 0);
    if (batch->print_faults)
        batch->print_faults(batch->context, job->index, stream);
    if (fclose(stream) != 0)
        _exit(1);
    trial.faults = faults;
    job->observed = trial_run(&trial, &job->seen, &job->error);
    _exit(0);
}

struct crew {
    struct pool *pool;
    const struct batch *batch;
    struct job *jobs;
    unsigned first_core; /* differs between campaigns, so that small ones do not share a core */
    unsigned started, done;
};

static bool start_job(const struct crew *crew, struct job *job, unsigned index, struct error *error)
{
    const struct pool *pool = crew->pool;
    struct trial trial = pool->trial;
    const unsigned place = crew->first_core + (unsigned)(job - crew->jobs);
    trial.core = pool->core_count ? pool->cores[place % pool->core_count] : -1;
    *job = (struct job){.index = index, .error = {"the process that watched a run was killed"}};
    const pid_t parent = getpid();
    const pid_t pid = fork();
    if (pid == 0)
        do_job(trial, crew->batch, job, parent);
    job->pid = pid > 0 ? pid : 0;
    return pid > 0 || error_set(error, "cannot start a run: %s", strerror(errno));
}

/* Judges the job if it has ended, and gives it more work if it is free. */
static bool attend(struct crew *crew, struct job *job, struct error *error)
{
    const struct batch *batch = crew->batch;
    if (job->pid && waitpid(job->pid, NULL, WNOHANG) == job->pid) {
        job->pid = 0;
        if (!job->observed)
            return error_set(error, "%s", job->error.message);
        const enum verdict verdict = batch->judge(batch->context, job->index, &job->seen, error);
        if (verdict != TRIAL_DONE)
            return verdict == TRIAL_AGAIN && start_job(crew, job, job->index, error);
        crew->done++;
    }
    if (job->pid || crew->started == batch->count)
        return true;
    return start_job(crew, job, crew->started++, error);
}

static bool work(struct crew *crew, struct progress *progress, struct error *error)
{
    const struct batch *batch = crew->batch;
    for (;;) {
        for (unsigned i = 0; i < crew->pool->jobs; i++)
            if (!attend(crew, &crew->jobs[i], error))
                return false;
        if (crew->done == batch->count)
            return true;
        char note[96];
        snprintf(note, sizeof note, "%u/%u%s", crew->done, batch->count,
                 batch->note ? batch->note : "");
        progress_show(progress, (double)crew->done / batch->count, note);
        const int number =
            sigtimedwait(&crew->pool->awaited, NULL, &(struct timespec){.tv_sec = 1});
        crew->pool->interrupted = number > 0 && number != SIGCHLD;
        if (crew->pool->interrupted)
            return error_set(error, "interrupted");
    }
}

bool pool_run(struct pool *pool, const struct batch *batch, struct error *error)
{
    const size_t size = pool->jobs * sizeof(struct job);
    struct job *jobs = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (jobs == MAP_FAILED)
        return error_set(error, "out of memory");
    struct crew crew = {
        .pool = pool, .batch = batch, .jobs = jobs, .first_core = (unsigned)getpid()};
    struct progress progress = progress_start(batch->label);
    const bool finished = work(&crew, &progress, error);
    progress_clear(&progress);
    for (unsigned i = 0; i < pool->jobs; i++)
        if (jobs[i].pid)
            kill(jobs[i].pid, SIGTERM);
    for (unsigned i = 0; i < pool->jobs; i++)
        if (jobs[i].pid)
            waitpid(jobs[i].pid, NULL, 0);
    munmap(jobs, size);
    return finished;
}
