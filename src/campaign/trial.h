/* One `cushion run` of the program, and what was seen of it. */
#pragma once

#include <signal.h>

#include "base/smset.h"
#include "campaign/digest.h"

enum {
    COMPARED_LIMIT = 64,
    TRIAL_REFUSED = 125, /* from here up, a status is Cushion's, the shell's or a signal's */
};

/* The files that are part of the result. */
struct compared {
    unsigned count;
    const char *paths[COMPARED_LIMIT];
    char *names; /* that the paths point into */
};

struct trial {
    char *const *program;
    const struct compared *compared;
    const char *faults; /* the value of --inject, or NULL */
    double timeout;     /* in seconds */
    int core;           /* the only one to run on, or -1 */
    sigset_t signal_mask;
};

struct observation {
    int status; /* as a shell gives it */
    bool timed_out;
    unsigned symptoms;
    double seconds;
    struct digest output;
    struct digest files[COMPARED_LIMIT];
    char last_message[512]; /* on stderr */

    /* From the run's report. */
    bool has_report, used_cuda;
    uint64_t injected, repairs;
    struct smset usable_sms; /* those that some GPU has and does not fence */
};

/* Call it in a process of its own, with SIGCHLD and SIGTERM blocked. SIGTERM makes it fail early.
 * It leaves no process and no file behind, except for the compared ones. */
bool trial_run(const struct trial *trial, struct observation *seen, struct error *error);

/* Fills in what a run's report says, if there is one. */
void trial_read_report(const char *path, struct observation *seen);
