/* The lives of the program's contexts and streams, as far as the fence depends on them. */
#pragma once

#include "driver/driver.h"

/* Green contexts derive from the primary context, and cannot run another's code. So on a fenced GPU
 * a program that creates a context is given the primary one. */
bool context_needs_alias(CUdevice device);
CUresult context_create_alias(CUcontext *context, unsigned flags, CUdevice device, bool restricted);
bool context_is_alias(CUcontext context); /* NULL stands for the current one */
CUresult context_attach_alias(CUcontext *context);
CUresult context_destroy_alias(CUcontext context);

/* Each context would have had its own copy of a library's variables. Refuses if several share one.
 */
CUresult context_check_variables(void);

void context_forget(CUcontext context);
void context_forget_green(CUgreenCtx green);

/* Cushion's green contexts would keep the primary context alive, and make a reset fail. */
void primary_retained(CUdevice device, CUcontext context);
void primary_will_release(CUdevice device);
CUresult primary_will_reset(CUdevice device);

void stream_changed(CUstream stream);
void stream_forget(CUstream stream);
