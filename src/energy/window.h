/* `cushion energy run`, inside the program's process. The voltage goes down only in a window, in
 * which one checked product has the card to itself and the other threads' CUDA calls wait. */
#pragma once

#include <stdatomic.h>

#include "gemm/replays.h"

extern atomic_bool window_is_off; /* it is not known before the first call */

/* Around each call of the program's. False if the card may be undervolted with nobody watching. */
bool window_enter(void);
void window_leave(void);

/* The program makes a context of its own, whose work a window could not wait for. */
void window_note_context(void);

/* Submits the product in a window if that pays, and else through `ordinary`. */
cublasStatus_t window_submit(const struct gemm_call *call, submit_function *submit,
                             submit_function *ordinary);
