#include "check/worker_link.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/quantity.h"

enum {
    START_SECONDS = 120, /* the driver may have to wake the GPU, and compile */
    STOP_MILLISECONDS = 30000,
};

/* A process that is stuck inside the driver cannot be killed, so the wait has an end. */
static int reap(struct worker_link *link)
{
    int status = 0;
    kill(link->pid, SIGKILL);
    close(link->channel);
    for (int waited = 0; waited < STOP_MILLISECONDS && waitpid(link->pid, &status, WNOHANG) == 0;
         waited++)
        usleep(1000);
    link->pid = 0;
    return status;
}

void worker_stop(struct worker_link *link)
{
    if (link->pid)
        reap(link);
}

static enum news end_with(struct worker_link *link, enum news news)
{
    worker_stop(link);
    return link->last.news = news;
}

static enum news report_death(struct worker_link *link)
{
    const int status = reap(link);
    error_set(&link->last.error, "the test's process ended early (%s)",
              WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it called exit");
    return end_with(link, NEWS_FAILED);
}

/* The socket's timer starts again after the tool has been stopped, so Ctrl-Z is not a hang. */
static enum news listen_for(struct worker_link *link, double seconds)
{
    const long microseconds = 1 + (long)(seconds * 1e6);
    const struct timeval patience = {microseconds / 1000000, microseconds % 1000000};
    setsockopt(link->channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (channel_receive(link->channel, &link->last, sizeof link->last))
        return link->last.news > NEWS_DONE ? end_with(link, link->last.news) : link->last.news;
    if (errno != EAGAIN)
        return report_death(link);
    error_set(&link->last.error, "no answer within %s", quantity_format_duration(seconds).text);
    return end_with(link, NEWS_HUNG);
}

static bool spawn(struct worker_link *link, struct error *error)
{
    struct path program;
    int ends[2];
    if (!path_of_library(&program, WORKER_NAME, error))
        return false;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start %s: %s", program.text, strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    char *const arguments[] = {program.text, (char *)link->gpu->uuid, NULL};
    const int failure = posix_spawn(&link->pid, program.text, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    link->channel = ends[0];
    if (!failure)
        return true;
    close(ends[0]);
    link->pid = 0;
    return error_set(error, "cannot start %s: %s", program.text, strerror(failure));
}

static bool start(struct worker_link *link)
{
    if (!spawn(link, &link->last.error))
        return false;
    const enum news news = listen_for(link, START_SECONDS);
    if (news == NEWS_HUNG)
        return error_wrap(&link->last.error, "the driver did not start");
    if (news == NEWS_READY)
        link->facts = link->last.facts;
    return news == NEWS_READY;
}

enum news worker_run(struct worker_link *link, const struct job *job, struct evidence *evidence)
{
    if (!link->pid && !start(link))
        return end_with(link, NEWS_FAILED);
    if (!channel_send(link->channel, job, sizeof *job))
        return report_death(link);
    enum news news;
    while ((news = listen_for(link, link->timeout)) == NEWS_LAUNCHED)
        *link->round = link->last.round;
    if (news == NEWS_DONE &&
        !channel_receive(link->channel, evidence, evidence_size(link->gpu->sm_count)))
        return report_death(link);
    return news;
}
