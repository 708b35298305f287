/* Starting a program with Cushion inside it, and standing in for it until it ends. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/paths.h"
#include "driver/gpu.h"

/* The statuses that a shell's wrappers, such as env and timeout, give for their own failures. */
enum launch_status {
    LAUNCH_OK = 0,
    LAUNCH_REFUSED = 125,
    LAUNCH_NOT_EXECUTABLE = 126,
    LAUNCH_NOT_FOUND = 127,
};

/* Finds the program as a shell would, and checks that our libraries would be loaded into it. */
enum launch_status launch_find_program(const char *name, struct path *program, struct error *error);

/* Checks that the faults of --inject, if any, can be injected into these GPUs. */
bool launch_check_faults(const struct gpu_list *gpus, struct error *error);

/* Sets the variables that load our libraries into every program started afterwards. */
bool launch_prepare_environment(struct error *error);

struct child {
    pid_t pid;
    int wait_status;
};

/* From here on the caller's signals are blocked, and wait for launch_wait. The child is killed if
 * the caller dies. */
enum launch_status launch_start(struct child *child, const struct path *program, char *const *argv,
                                struct error *error);

/* Closes the caller's copies of the descriptors that the child inherited, except stderr, so that
 * the other end of a pipe notices when the child closes its own. */
void launch_release_descriptors(void);

/* Passes signals on, and stops and continues with the child, until it ends. Returns its status as a
 * shell gives it: 128 + N after signal N. */
int launch_wait(struct child *child);

/* If a signal ended the child, ends the caller with the same one. */
void launch_repeat_fatal_signal(const struct child *child);
