#include "energy/hold.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"

static bool publish_address(const char *uuid, struct error *error)
{
    char name[64];
    snprintf(name, sizeof name, "%s-%016" PRIx64, uuid,
             random_mix((uint64_t)clock_ns()) ^ (uint64_t)getpid());
    return setenv(WATCHER_VARIABLE, name, 1) == 0 || error_set(error, "out of memory");
}

/* In a session of its own, so that no signal to the job's group or terminal reaches it. */
static int spawn(const char *program, const char *uuid, int socket)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    pid_t pid;
    char *const words[] = {basename(program), (char *)uuid, NULL};
    const int failure =
        posix_spawn_file_actions_adddup2(&actions, socket, WATCHER_CONTROL_DESCRIPTOR)
            ?: posix_spawn_file_actions_addclosefrom_np(&actions, WATCHER_CONTROL_DESCRIPTOR + 1)
            ?: posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0)
            ?: posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO)
            ?: posix_spawnattr_setsigmask(&attributes, &all)
            ?: posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK)
            ?: posix_spawn(&pid, program, &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

bool hold_start(struct hold *hold, const char *uuid, struct error *error)
{
    struct path program;
    int ends[2];
    *hold = (struct hold){uuid, -1};
    if (!path_of_library(&program, "card-watcher", error) || !publish_address(uuid, error))
        return false;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start %s: %s", program.text, strerror(errno));
    const int failure = spawn(program.text, uuid, ends[1]);
    close(ends[1]);
    struct reply greeting = {.refusal = {"the card's watcher ended as it started"}};
    if (failure)
        error_set(&greeting.refusal, "cannot start %s: %s", program.text, strerror(failure));
    TEMP_FAILURE_RETRY(recv(ends[0], &greeting, sizeof greeting, 0));
    if (greeting.is_granted) {
        hold->socket = protocol_lift(ends[0]);
        return true;
    }
    close(ends[0]);
    *error = greeting.refusal;
    return false;
}

bool hold_ask(const struct hold *hold, const struct request *request, struct error *error)
{
    struct reply reply;
    protocol_ask(hold->socket, request, &reply);
    if (!reply.is_granted)
        *error = reply.refusal;
    return reply.is_granted;
}

static void await_watcher(struct hold *hold)
{
    struct reply unread;
    shutdown(hold->socket, SHUT_WR);
    while (TEMP_FAILURE_RETRY(recv(hold->socket, &unread, sizeof unread, 0)) > 0)
        continue;
    close(hold->socket);
    hold->socket = -1;
}

bool hold_restore(const char *uuid, struct error *error)
{
    struct hold hold;
    if (!hold_start(&hold, uuid, error))
        return false;
    await_watcher(&hold);
    return true;
}

bool hold_release(struct hold *hold, struct error *error)
{
    if (hold->socket < 0)
        return true;
    await_watcher(hold);
    /* Both of the watcher's processes may have been killed. */
    return !journal_exists(hold->uuid) || hold_restore(hold->uuid, error);
}
