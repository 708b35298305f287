#include "campaign/trial.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/options.h"
#include "campaign/scratch.h"

enum {
    REPORT_VERSION = 1,
    SECONDS_TO_REPORT = 5, /* for `cushion run`, once its program is killed */
};

struct running {
    pid_t pid;
    int signals;
    struct stream out, err;
};

/* Every run reads a file on stdin from its start. Nothing else can be read twice. */
static int open_input(void)
{
    struct stat input;
    const bool is_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
    return open(is_file ? "/proc/self/fd/0" : "/dev/null", O_RDONLY | O_CLOEXEC);
}

static bool keep_to_core(int core)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    return sched_setaffinity(0, sizeof cores, &cores) == 0;
}

static bool set_option(enum option_id id, const char *value)
{
    return setenv(option_table[id].variable, value ? value : "", 1) == 0;
}

static _Noreturn void become_run(const struct trial *trial, const struct scratch *scratch, int out,
                                 int err)
{
    size_t count = 0;
    while (trial->program[count])
        count++;
    const char *const start[] = {"cushion", "run", "--"};
    char **words = calloc(COUNT_OF(start) + count + 1, sizeof *words);
    const int input = open_input();
    if (words && input >= 0 && dup2(input, STDIN_FILENO) >= 0 && dup2(out, STDOUT_FILENO) >= 0 &&
        dup2(err, STDERR_FILENO) >= 0 && setpgid(0, 0) == 0 &&
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0 &&
        (trial->core < 0 || keep_to_core(trial->core)) &&
        set_option(OPTION_INJECT, trial->faults) &&
        set_option(OPTION_REPORT, scratch->report.text) &&
        set_option(OPTION_STATE_DIR, scratch->state.text) &&
        setenv("TMPDIR", scratch->temporary.text, 1) == 0) {
        memcpy(words, start, sizeof start);
        memcpy(words + COUNT_OF(start), trial->program, count * sizeof *words);
        sigprocmask(SIG_SETMASK, &trial->signal_mask, NULL);
        execv("/proc/self/exe", words);
    }
    log_message("cannot start a run: %s", strerror(errno));
    _exit(TRIAL_REFUSED);
}

static bool start(struct running *run, const struct trial *trial, const struct scratch *scratch)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    int out[2];
    int err[2];
    /* As a subreaper, this process inherits whatever the run orphans, even in another session. */
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || pipe2(out, O_CLOEXEC) != 0 ||
        pipe2(err, O_CLOEXEC) != 0 || (run->signals = signalfd(-1, &awaited, SFD_CLOEXEC)) < 0 ||
        (run->pid = fork()) < 0)
        return false;
    if (run->pid == 0)
        become_run(trial, scratch, out[1], err[1]);
    close(out[1]);
    close(err[1]);
    fcntl(run->out.descriptor = out[0], F_SETFL, O_NONBLOCK);
    fcntl(run->err.descriptor = err[0], F_SETFL, O_NONBLOCK);
    return true;
}

static pid_t parent_of(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    struct error ignored;
    size_t size;
    char *line = file_read(path, 4096, &size, &ignored);
    const char *name_end = line ? strrchr(line, ')') : NULL;
    const long parent = name_end ? strtol(name_end + strlen(") S"), NULL, 10) : 0;
    free(line);
    return (pid_t)parent;
}

static void kill_children_of(pid_t parent)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && parent_of(pid) == parent)
            kill(pid, SIGKILL);
    }
    closedir(processes);
}

/* Each death hands us the next generation. */
static void kill_descendants(void)
{
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (ended == 0) {
            kill_children_of(getpid());
            waitpid(-1, NULL, 0);
        }
    }
}

enum ending {
    ENDED,
    TOO_LATE,
    CANCELLED
};

static enum ending watch(struct running *run, double deadline, int *status)
{
    for (double left; (left = deadline - clock_seconds()) > 0;) {
        struct pollfd sources[] = {{run->signals, POLLIN, 0},
                                   {run->out.descriptor, POLLIN, 0},
                                   {run->err.descriptor, POLLIN, 0}};
        poll(sources, COUNT_OF(sources), (int)ceil(fmin(left, 60) * 1000));
        stream_read(&run->out);
        stream_read(&run->err);
        struct signalfd_siginfo signal;
        if (!sources[0].revents || read(run->signals, &signal, sizeof signal) <= 0)
            continue;
        if (signal.ssi_signo == SIGTERM)
            return CANCELLED;
        int how;
        if (waitpid(run->pid, &how, WNOHANG) == run->pid) {
            *status = WIFSIGNALED(how) ? 128 + WTERMSIG(how) : WEXITSTATUS(how);
            return ENDED;
        }
    }
    return TOO_LATE;
}

static uint64_t number_at(json_object *report, const char *pointer)
{
    json_object *number = NULL;
    return json_pointer_get(report, pointer, &number) == 0 ? json_object_get_uint64(number) : 0;
}

void trial_read_report(const char *path, struct observation *seen)
{
    struct error ignored;
    json_object *report = json_load(path, REPORT_VERSION, &ignored);
    if (!report)
        return;
    seen->has_report = true;
    seen->used_cuda = number_at(report, "/processes") > 0;
    seen->injected = number_at(report, "/injected");
    seen->repairs =
        number_at(report, "/gemm/repaired") + number_at(report, "/checkpoint/rollbacks");
    const json_object *gpus = json_member(report, "gpus", json_type_array);
    for (size_t i = 0; gpus && i < json_object_array_length(gpus); i++) {
        json_object *gpu = json_object_array_get_idx(gpus, i);
        const struct smset all = smset_first((unsigned)number_at(gpu, "/sm_count"));
        struct smset fenced;
        json_to_smset(json_object_object_get(gpu, "fenced_sms"), &fenced);
        const struct smset usable = smset_difference(&all, &fenced);
        seen->usable_sms = smset_union(&seen->usable_sms, &usable);
    }
    json_object_put(report);
}

static bool observe(const struct trial *trial, const struct scratch *scratch,
                    struct observation *seen, struct error *error)
{
    struct running run = {0};
    const double started = clock_seconds();
    if (!start(&run, trial, scratch))
        return error_set(error, "cannot start a run: %s", strerror(errno));
    enum ending ending = watch(&run, started + trial->timeout, &seen->status);
    seen->seconds = clock_seconds() - started;
    seen->timed_out = ending == TOO_LATE;
    if (seen->timed_out) { /* the program alone, so that the report says whether a fault fired */
        kill_children_of(run.pid);
        ending = watch(&run, clock_seconds() + SECONDS_TO_REPORT, &seen->status);
    }
    kill_descendants();
    while (stream_read(&run.out) || stream_read(&run.err))
        continue;
    seen->output = run.out.digest;
    seen->symptoms = run.out.symptoms | run.err.symptoms;
    stream_last_line(&run.err, seen->last_message, sizeof seen->last_message);
    trial_read_report(scratch->report.text, seen);
    for (unsigned i = 0; i < trial->compared->count; i++)
        seen->files[i] = digest_of_file(trial->compared->paths[i]);
    return ending != CANCELLED || error_set(error, "a run was told to stop");
}

bool trial_run(const struct trial *trial, struct observation *seen, struct error *error)
{
    *seen = (struct observation){0};
    /* An earlier run's file must not pass for this one's. */
    for (unsigned i = 0; i < trial->compared->count; i++)
        unlink(trial->compared->paths[i]);
    struct scratch scratch;
    const bool observed = scratch_create(&scratch, error) && observe(trial, &scratch, seen, error);
    scratch_remove(&scratch);
    return observed;
}
