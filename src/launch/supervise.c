/* The tool stays as the program's parent, in the same process group, so the terminal and the shell
 * treat the two as one job. It takes every signal with sigwaitinfo and has no handlers. */
#include "launch/launch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"

/* What the tool was started with, which every child gets back. */
static struct {
    bool saved;
    sigset_t mask;
    struct sigaction on_child;
} inherited;

static sigset_t every_signal(void)
{
    sigset_t all;
    sigfillset(&all);
    return all;
}

static void take_over_signals(void)
{
    if (inherited.saved)
        return;
    inherited.saved = true;
    const sigset_t all = every_signal();
    sigprocmask(SIG_BLOCK, &all, &inherited.mask);
    /* While SIGCHLD is ignored, the kernel throws the child's status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);
}

static _Noreturn void become_program(pid_t parent, const char *program, char *const *argv)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(LAUNCH_REFUSED);
    sigaction(SIGCHLD, &inherited.on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited.mask, NULL);
    execvp(program, argv); /* the path has a slash; this form hands plain text to the shell */
    const int cause = errno;
    log_message("cannot run %s: %s", program, strerror(cause));
    _exit(cause == ENOENT ? LAUNCH_NOT_FOUND : LAUNCH_NOT_EXECUTABLE);
}

enum launch_status launch_start(struct child *child, const struct path *program, char *const *argv,
                                struct error *error)
{
    take_over_signals();
    const pid_t parent = getpid();
    *child = (struct child){.pid = fork()};
    if (child->pid == 0)
        become_program(parent, program->text, argv);
    if (child->pid > 0)
        return LAUNCH_OK;
    error_set(error, "cannot start %s: %s", program->text, strerror(errno));
    return LAUNCH_REFUSED;
}

/* The tool's own descriptors are the ones that close on exec. */
void launch_release_descriptors(void)
{
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return;
    for (const struct dirent *file; (file = readdir(listing));) {
        const int descriptor = (int)strtol(file->d_name, NULL, 10);
        if (file->d_name[0] != '.' && descriptor != STDERR_FILENO &&
            fcntl(descriptor, F_GETFD) == 0)
            close(descriptor);
    }
    closedir(listing);
}

static bool is_job_control_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* The terminal signals the whole foreground group, except for a hang-up, which goes to the session
 * leader alone. A signal from the child went to its own group, or was meant for its parent. */
static bool child_has_it_too(const struct child *child, const siginfo_t *info)
{
    const int number = info->si_signo;
    if (info->si_code != SI_KERNEL)
        return info->si_code <= 0 && info->si_pid == child->pid;
    const bool from_terminal = number == SIGINT || number == SIGQUIT || number == SIGWINCH ||
                               is_job_control_stop(number) ||
                               (number == SIGHUP && getsid(0) != getpid());
    return from_terminal && getpgid(child->pid) == getpgrp();
}

static void pass_on(const struct child *child, const siginfo_t *info)
{
    if (info->si_code == SI_QUEUE)
        sigqueue(child->pid, info->si_signo, info->si_value);
    else
        kill(child->pid, info->si_signo);
}

/* Makes the signal pending, with its default action. It strikes when it is unblocked. */
static sigset_t arm(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    return only;
}

/* The shell watches the tool, not the child. A SIGCONT for the job cancels the armed stop if it
 * comes after it, and shows in the child's state if it came before. */
static void stop_with(const struct child *child, int number)
{
    const sigset_t only = arm(number);
    siginfo_t change = {0};
    waitid(P_PID, (id_t)child->pid, &change, WEXITED | WCONTINUED | WNOHANG | WNOWAIT);
    if (change.si_pid != 0)
        raise(SIGCONT);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

struct job {
    bool stopped;
    bool stop_requested;
};

/* True once the child has ended. Any other child is an orphan that fell to the tool as a
 * container's first process. */
static bool collect_changes(struct child *child, struct job *job)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        if (pid != child->pid)
            continue;
        child->wait_status = status;
        if (WIFEXITED(status) || WIFSIGNALED(status))
            return true;
        job->stopped = WIFSTOPPED(status);
        /* Whoever sent SIGSTOP to the child alone will continue it alone, too. */
        if (job->stopped && (is_job_control_stop(WSTOPSIG(status)) || job->stop_requested)) {
            job->stop_requested = false;
            stop_with(child, WSTOPSIG(status) == SIGSTOP ? SIGTSTP : WSTOPSIG(status));
        }
    }
    return false;
}

int launch_wait(struct child *child)
{
    const sigset_t all = every_signal();
    struct job job = {0};
    for (;;) {
        siginfo_t info;
        const int number = sigwaitinfo(&all, &info);
        if (number < 0)
            continue;
        job.stop_requested |= is_job_control_stop(number);
        if (collect_changes(child, &job))
            break;
        if (number == SIGCONT ? job.stopped : number != SIGCHLD && !child_has_it_too(child, &info))
            pass_on(child, &info);
    }
    const int status = child->wait_status;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void launch_repeat_fatal_signal(const struct child *child)
{
    if (!WIFSIGNALED(child->wait_status))
        return;
    prctl(PR_SET_DUMPABLE, 0); /* the tool's core would overwrite the program's */
    const sigset_t only = arm(WTERMSIG(child->wait_status));
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}
