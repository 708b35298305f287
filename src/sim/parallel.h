/* Work shared among the cores. */
#pragma once

#include <stdint.h>

/* Runs `work` on this thread and on others at once: as many as there are cores and jobs, and as fit
 * in 256 MiB when each takes `bytes`. It must take its jobs from a shared counter. */
void run_in_parallel(void *(*work)(void *), void *argument, int64_t jobs, int64_t bytes);
