/* Stream capture: while it lasts, a stream's work becomes graph nodes. */
#pragma once

#include "vgpu/cuda/stream.h"

/* Invalidates the capture, and returns `status`. */
CUresult capture_fail(struct capture *capture, CUresult status);

/* Adds a node after the stream's frontier. */
CUresult capture_add(CUstream stream, struct work *work);

CUresult capture_record(CUstream stream, CUevent event);

/* For when the stream, the event or both are in a capture. */
CUresult capture_wait(CUstream stream, CUevent event);

/* For a stream that is being destroyed. */
void capture_abandon(CUstream stream);

/* Each fails, and invalidates the captures concerned, if there are any... */
CUresult capture_forbid_in(CUcontext context); /* ...in the context */
CUresult capture_forbid_event(CUevent event);  /* ...that the event was last recorded in */
CUresult capture_forbid_unsafe_call(void);     /* ...that this thread's capture mode protects */
