/* Collects this process's events, and writes them out on a thread of its own. Its buffers are
 * fixed: a program that outruns the disk waits for it. */
#pragma once

#include "trace/lines.h"

/* False if no trace is wanted, or it cannot be written. */
bool recorder_start(void);

/* In a forked child, whose parent writes what has been collected. */
void recorder_abandon(void);

/* Before _exit: has the rest written, and waits up to a second for that. It is safe in a signal
 * handler, and in a process that is not traced. */
void recorder_leave(void);

/* Tells the user, and the tool, that the trace lacks something. */
void recorder_fail(const struct error *reason);

uint64_t recorder_next_call(void);

/* A row in the timeline for a stream that the driver made, to run a graph. */
uint64_t recorder_graph_row(uint32_t drivers_stream);

void recorder_add_call(const struct call_record *call);
void recorder_add_work(const struct gpu_work *work);
void recorder_add_overhead(const struct overhead *overhead);
void recorder_add_link(void);
void recorder_add_loss(uint64_t events);
struct stream_name recorder_add_stream(int device, const char *kind);
