/* The trace on disk. Each process of a run adds lines to it under a lock and writes the ending
 * again, so between two additions it is whole JSON, whoever is killed. */
#pragma once

#include <stdint.h>

#include "report/output.h"

/* "<run>:<absolute pattern>", where the run is 16 random hex digits. */
#define TRACE_VARIABLE "CUSHION_TRACE"

enum {
    TRACE_RUN_LENGTH = 16
};

struct trace_file {
    char run[TRACE_RUN_LENGTH + 1];
    struct path path;
};

/* In the tool: checks that the file can be written, and tells the programs started afterwards. */
bool trace_request(const char *pattern, struct error *error);

/* The file that a process of the requested run writes to. */
bool trace_file_of(struct trace_file *file, pid_t pid, int rank, struct error *error);

/* Starts the file, unless this run has. `processes` is given how many joined before. */
bool trace_file_join(const struct trace_file *file, unsigned *processes, struct error *error);

/* Adds lines, each of which ends in ",\n". It first removes what a killed writer left of a line. */
bool trace_file_add(const struct trace_file *file, const char *lines, size_t size,
                    struct error *error);
