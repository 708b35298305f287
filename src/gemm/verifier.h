/* --verify, inside the program's process. */
#pragma once

#include "gemm/replays.h"

bool verifier_is_on(void);

/* Submits the product, with the checks that it is due. */
cublasStatus_t verifier_submit(const struct gemm_call *call, submit_function *submit);

/* Pending verdicts are settled before a context ends. */
void verifier_context_will_end(CUcontext context);
void verifier_green_will_end(CUgreenCtx green);
void verifier_primary_retained(CUdevice device, CUcontext context);
void verifier_primary_will_release(CUdevice device);
void verifier_primary_will_reset(CUdevice device);

/* Around the start of a stream capture, and around its end. A result is passed on. */
void verifier_capture_will_begin(void);
CUresult verifier_capture_begun(CUresult result);
bool verifier_is_capturing(CUstream stream);
CUresult verifier_capture_ended(CUresult result, bool was_capturing, CUstream stream);

/* After the first of these, captures are counted under --verify off too. */
void verifier_track_captures(void);
bool verifier_has_captures(void);

/* From now on, no error of this process goes into the fault map. */
void verifier_suspend_blame(void);

/* When an allocation of the program's has failed. True if it is worth trying again. */
bool verifier_give_back_memory(void);
