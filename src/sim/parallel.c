#include "sim/parallel.h"

#include <pthread.h>
#include <sched.h>

#include "sim/tables.h"

enum {
    MEMORY_BYTES = 256 << 20,
    THREAD_LIMIT = 64
};

void run_in_parallel(void *(*work)(void *), void *argument, int64_t jobs, int64_t bytes)
{
    cpu_set_t cores;
    int64_t wanted = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    wanted = sooner(sooner(wanted, THREAD_LIMIT), sooner(jobs, MEMORY_BYTES / later(bytes, 1)));
    pthread_t threads[THREAD_LIMIT];
    int started = 0;
    while (started + 1 < wanted && pthread_create(&threads[started], NULL, work, argument) == 0)
        started++;
    work(argument);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}
