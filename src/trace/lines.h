/* The events of docs/trace-format.md as lines of text. */
#pragma once

#include "trace/call.h"

struct overhead {
    int64_t call_ns, launch_ns, kernel_ns;    /* what tracing adds */
    int64_t empty_launch_ns, empty_kernel_ns; /* without tracing */
};

enum gpu_work_kind {
    GPU_KERNEL,
    GPU_COPY,
    GPU_MEMSET,
};

struct gpu_work {
    enum gpu_work_kind kind;
    const char *name; /* a kernel's symbol, or the name of the event */
    int64_t start, end, tracing_ns;
    uint64_t correlation, stream, row, graph_node, bytes;
    int device;
    int grid[3], block[3];
};

enum {
    LINE_ROOM = 4096
}; /* what each of these needs; they return the end of what they wrote */

char *line_of_call(char *at, const struct call_record *call, int pid);
char *line_of_work(char *at, const struct gpu_work *work); /* one thread at a time */
char *line_of_process(char *at, int pid, const char *name);
char *line_of_life(char *at, int pid, int64_t start, int64_t end);
char *line_of_stream(char *at, struct stream_name stream, const char *kind);
char *line_of_overhead(char *at, int pid, const struct overhead *overhead);
char *line_of_link(char *at, int pid);
char *line_of_loss(char *at, int pid, uint64_t events);

extern const char *const copy_direction_names[];
