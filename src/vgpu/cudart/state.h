/* The little that the runtime keeps for each thread: its device and its last error. Results are
 * ints, because the runtime's codes are the driver's. */
#pragma once

/* Remembers a failure for cudaGetLastError, and returns the status. */
int remember(int status);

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
