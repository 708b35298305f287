/* A program for `cushion run` to run. Each argument is one step. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "report/ledger.h"

enum {
    THREADS = 8,
    CALLS = 1000,
    CHILDREN = 300
};

static void launch(void)
{
    struct ledger_entry *entry = ledger_own_entry();
    struct ledger_gpu *gpu = &entry->gpus[0];
    gpu->gpu = (struct gpu){"GPU-guest", "GPU-guest", "Guest", 8};
    smset_add(&gpu->bad_sms, 3);
    gpu->fenced_sms = smset_first(4);
    gpu->fenced[WORK_LAUNCH]++;
    entry->gpu_count = 1;
}

static void refuse(void)
{
    ledger_refuse(&(struct error){"kernel \"k\xFF\" needs every SM"});
}

static void *refuse_often(void *unused)
{
    for (int i = 0; i < CALLS; i++)
        refuse();
    return unused;
}

static void refuse_in_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, refuse_often, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void refuse_for_many_reasons(void)
{
    for (int i = 0; i < CALLS; i++) {
        struct error reason;
        error_set(&reason, "reason %d", i);
        ledger_refuse(&reason);
    }
}

static void launch_in_children(void)
{
    for (int i = 0; i < CHILDREN; i++) {
        if (fork() == 0) {
            launch();
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

static void scribble(void)
{
    memset(ledger_own_entry(), 0x7F, sizeof(struct ledger_entry));
}

static void close_descriptors(void)
{
    closefrom(STDERR_FILENO + 1);
}

static void die(void)
{
    raise(SIGKILL);
}

static void own_group(void)
{
    setpgid(0, 0);
}

/* Prints each signal and who sent it, until SIGTERM or a time-out. */
static void listen_for_signals(void)
{
    static const int numbers[] = {SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGUSR1, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    alarm(60);
    dprintf(STDOUT_FILENO, "ready %d\n", getpid());
    for (siginfo_t info = {0}; info.si_signo != SIGTERM;)
        if (sigwaitinfo(&set, &info) > 0)
            dprintf(STDOUT_FILENO, "%s from %s\n", sigabbrev_np(info.si_signo),
                    info.si_pid == getppid() ? "tool" : "terminal");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*take)(void);
    } steps[] = {
        {"launch", launch},
        {"refuse", refuse},
        {"refuse-in-threads", refuse_in_threads},
        {"refuse-for-many-reasons", refuse_for_many_reasons},
        {"launch-in-children", launch_in_children},
        {"scribble", scribble},
        {"close-descriptors", close_descriptors},
        {"die", die},
        {"own-group", own_group},
        {"listen", listen_for_signals},
    };
    for (int i = 1; i < argc; i++) {
        size_t step = 0;
        while (step < COUNT_OF(steps) && strcmp(steps[step].name, argv[i]) != 0)
            step++;
        if (step == COUNT_OF(steps))
            return 99;
        steps[step].take();
    }
    return 0;
}
