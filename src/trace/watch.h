/* Stands around each of the program's calls, while it is traced or a link is imposed on it. */
#pragma once

#include "remap/transfer_shape.h"
#include "trace/call.h"

extern atomic_bool watch_is_off; /* it is not known before the first call */

/* Starts the call's record. The caller then fills in its parameters. */
void watch_open(struct call *call, struct call_site *site, CUstream default_stream);

void watch_transfer(struct call *call, struct transfer transfer);
void watch_code(struct call *call, const void *image, const char *path);

/* The driver's call comes between these two. */
void watch_begin(struct call *call);
CUresult watch_end(struct call *call, CUresult result);
