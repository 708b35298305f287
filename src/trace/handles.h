/* What is remembered of the program's streams, events, kernels and graphs. All are thread-safe. */
#pragma once

#include "trace/call.h"

/* Each adds a stream that is new to the trace. The second is for one that has just been created:
 * later it may be under capture, which forbids asking about it. */
struct stream_name stream_name_of(CUstream stream);
struct stream_name stream_learn(CUstream stream);

/* The GPU of a context, or with NULL of the current one. */
int context_device(CUcontext context);

void event_note_record(CUevent event, struct event_record record);
struct event_record event_last_record(CUevent event);

/* The size of a kernel's arguments. It is 0 until learnt, which is after the first launch: asking
 * could load the kernel's code behind the fence's back. */
uint32_t function_recall_arguments(CUfunction function);
uint32_t function_learn_arguments(CUfunction function);
void functions_forget(void);

void graph_learn_traffic(CUgraphExec exec, CUgraph graph);
struct graph_traffic graph_recall_traffic(CUgraphExec exec);

/* Before the call destroys its stream, event or graph, after which the handle may be used again. */
void handles_forget(const struct call *call);
