/* The only program that changes a card. It is two processes, so that either restores the card when
 * the other dies: the keeper serves requests, and its guard only waits. All signals are blocked. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "energy/programs/keeper.h"
#include "energy/trial_mark.h"

enum {
    SILENCE_LIMIT_MS = 30000, /* starting NVML on a cold node takes many seconds */
    RESTORE_ATTEMPTS = 3,
    RETRY_US = 100000,
    TOOK_NOTHING = 3, /* the keeper's status when it found a journal that it could not undo */
};

/* Keeps other commands off the card, while either process lives. */
static int lock = -1;

static bool lock_card(const char *uuid, struct error *error)
{
    struct path path;
    if (!path_of_energy(&path, uuid, "lock", error))
        return false;
    struct path folder = path;
    if (!file_make_folder(dirname(folder.text), error))
        return false;
    /* A crash may have left the disk read-only, and the card must still be restored. */
    lock =
        open(path.text,
             (access(path.text, W_OK) != 0 && errno == EROFS ? O_RDONLY : O_RDWR) | O_CREAT, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    return errno == EWOULDBLOCK
               ? error_set(error, "another `cushion energy` holds the card")
               : error_set(error, "cannot lock %s: %s", path.text, strerror(errno));
}

static bool undo_leftovers(const char *uuid, struct error *error)
{
    const bool is_left = journal_exists(uuid);
    if (!control_restore(uuid, error))
        return false;
    if (is_left)
        log_message("%s: restored the settings that its journal records", uuid);
    return trial_mark_settle(uuid, error);
}

/* A trial that the card and the machine have outlived was not fatal to them. */
static bool restore(const char *uuid, struct error *error)
{
    if (!journal_exists(uuid))
        return true;
    for (int attempt = 0; attempt < RESTORE_ATTEMPTS; attempt++) {
        if (control_restore(uuid, error)) {
            trial_mark_remove(uuid);
            return true;
        }
        usleep(RETRY_US);
    }
    return false;
}

static int keep(const char *uuid, int pulse)
{
    struct reply greeting = {0};
    greeting.is_granted = undo_leftovers(uuid, &greeting.refusal);
    send(WATCHER_CONTROL_DESCRIPTOR, &greeting, sizeof greeting, MSG_NOSIGNAL);
    if (!greeting.is_granted)
        return TOOK_NOTHING;
    const char *farewell = keeper_serve(uuid, pulse);
    restore(uuid, &greeting.refusal);
    if (*farewell) /* last, since writing can block */
        log_message("%s: undervolting ends here: %s", uuid, farewell);
    return 0;
}

static int guard(const char *uuid, pid_t keeper, int pulse)
{
    char beats[256];
    struct pollfd source = {pulse, POLLIN, 0};
    while (poll(&source, 1, SILENCE_LIMIT_MS) > 0 && read(pulse, beats, sizeof beats) > 0)
        continue;
    int status = 0;
    if (!source.revents) /* it may be stuck in the driver, where it cannot be waited for */
        kill(keeper, SIGKILL);
    else
        waitpid(keeper, &status, 0);
    struct error error;
    const bool is_restored =
        (WIFEXITED(status) && WEXITSTATUS(status) == TOOK_NOTHING) || restore(uuid, &error);
    flock(lock, LOCK_UN); /* before the tool sees this process end */
    if (!is_restored)
        log_message("%s needs `cushion energy restore --apply`: %s", uuid, error.message);
    return !is_restored;
}

int main(int argc, char **argv)
{
    struct reply refusal = {0};
    int pulse[2];
    if (argc != 2 || fcntl(WATCHER_CONTROL_DESCRIPTOR, F_GETFD) < 0) {
        fputs("this program is a part of `cushion energy`\n", stderr);
        return 2;
    }
    signal(SIGCHLD, SIG_DFL);
    if (lock_card(argv[1], &refusal.refusal)) {
        const pid_t keeper = socketpair(AF_UNIX, SOCK_STREAM, 0, pulse) == 0 ? fork() : -1;
        if (keeper >= 0) {
            close(pulse[keeper == 0]);
            return keeper == 0 ? keep(argv[1], pulse[0]) : guard(argv[1], keeper, pulse[1]);
        }
        error_set(&refusal.refusal, "cannot start the card's watcher: %s", strerror(errno));
    }
    send(WATCHER_CONTROL_DESCRIPTOR, &refusal, sizeof refusal, MSG_NOSIGNAL);
    return 1;
}
