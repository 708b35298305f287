/* Threads of our own inside the user's process. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* Starts a detached thread on which none of the program's signals land. Returns 0 or an errno. */
static inline int thread_start_quiet(void *(*run)(void *))
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    const int failure = pthread_create(&thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!failure)
        pthread_detach(thread);
    return failure;
}
