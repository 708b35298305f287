/* Writes a trace event by event, and predicts its time. Times are in microseconds. */
#pragma once

#include "sim/prediction.h"
#include "support/test.h"

#define US 1000
#define UP "Memcpy HtoD (Pinned -> Device)"
#define DOWN "Memcpy DtoH (Device -> Pinned)"
#define ON(stream) ",\"device\":0,\"stream\":" #stream
#define EVENT(record) ",\"wait_on_cuda_event_record_corr_id\":" #record
#define BUSY ",\"result\":600"
#define BYTES(count) ",\"bytes\":" #count

extern int process;  /* of the events that follow */
extern bool is_ours; /* for the next trace only */
extern struct prediction prediction;

void event(const char *category, const char *name, int thread, int start, int end,
           const char *arguments);
void call(const char *name, int start, int end, const char *arguments);
void stream_kind(int stream, const char *kind);

/* These belong to the call before them. */
void kernel(int start, int end, const char *arguments);
void copy(const char *name, int start, int end, const char *arguments);

/* In nanoseconds. It ends the trace. `added` is the latency beyond the recorded link's. */
int64_t predicted(enum link_protocol protocol, int added, double bytes_per_second);
