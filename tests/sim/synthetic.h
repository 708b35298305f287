/* Traces of made-up programs: three threads that launch, copy, query and wait on four streams of
 * two GPUs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Writes at least so many bytes. With an odd seed the copies are small, and overtake each other. */
bool synthetic_trace_save(const char *path, uint64_t seed, long bytes);
