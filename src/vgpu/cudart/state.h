/* The little that the runtime keeps for each thread: its device and its last error. Results are
 * ints, because the runtime's codes are the driver's. */
#pragma once

void set_last_error(int status);

/* Keeps a failure for cudaGetLastError, and returns the status. */
static inline int remember(int status)
{
    if (status != 0)
        set_last_error(status);
    return status;
}

/* Starts the driver. The second also makes a context current if the thread has none. */
int start_driver(void);
int bind_context(void);

/* Returns from the calling function unless the expression succeeds. */
#define CHECK(expression)                                                                          \
    do {                                                                                           \
        int check_status = (int)(expression);                                                      \
        if (check_status != 0)                                                                     \
            return remember(check_status);                                                         \
    } while (0)
