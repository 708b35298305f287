/* Delays a stream without delaying the thread that fills it. The stream waits for a word in host
 * memory, which a thread of ours writes when the time has come. No SM is used. */
#pragma once

#include "trace/call.h"

/* Returns within a microsecond of that time on clock_ns(). */
void pacer_wait_until(int64_t time);

/* What is next added to the stream starts no sooner. If the stream cannot wait, the caller does. */
void pacer_hold_until(CUstream stream, int64_t time);

/* Takes a direction of the channel for so long, from `now` or when it is free. Returns the end. */
int64_t pacer_reserve(enum copy_direction direction, int64_t now, int64_t duration);

/* What is added to the stream between these two takes a direction in that way, from when the stream
 * gets to it. */
uint64_t pacer_begin_copy(CUstream stream, enum copy_direction direction, int64_t duration);
void pacer_end_copy(CUstream stream, uint64_t hold);
