/* A thread that reads the checks' verdicts as they come, so that the program never waits for one.
 */
#pragma once

#include "gemm/station.h"

/* These need stations_lock, and the waits let go of it meanwhile. */

/* After the first check has been issued. From then on, exit waits for pending verdicts. */
void verdicts_watch(submit_function *submit);

/* Holds the program back while a mismatch is looked into. */
void verdicts_await_alarms(struct station *station);

/* Waits, for a limited time, until the checks outside graphs have run and been judged. */
void verdicts_settle(void);

/* A search waits for the whole GPU now and then, which would spoil a stream capture. So each waits
 * for the other, for a limited time. */
void verdicts_capture_will_begin(void);
void verdicts_capture_has_ended(void);
bool verdicts_have_captures(void);

/* Between these no mismatch is looked into, so the thread gives the GPU no work. */
void verdicts_pause(void);
void verdicts_resume(void);

/* Between these no capture begins; the first is false if one is under way. They take the lock
 * themselves. */
bool verdicts_hold_captures(void);
void verdicts_allow_captures(void);

/* Whether the caller is that thread, which must not wait for itself. It needs no lock. */
bool verdicts_are_read_here(void);

/* In a forked child, which has no such thread. */
void verdicts_abandon(void);
