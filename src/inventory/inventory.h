/* The GPUs that a program started by the tool would see, real or virtual. The tool itself never
 * loads the driver, so it holds none of its memory, threads or devices while the program runs. */
#pragma once

#include "driver/gpu.h"

/* Asks the driver in a child process, and remembers the answer. */
bool inventory_query(struct gpu_list *list, struct error *error);

/* Loads the driver into the caller and asks it, for a command that starts no program. */
bool inventory_query_here(struct gpu_list *list, struct error *error);

/* The last answer for this boot and these settings, if there is one. It may be out of date. */
bool inventory_recall(struct gpu_list *list);
