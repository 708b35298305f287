/* What a stand-in library does with a call that it does not implement. */
#pragma once

#include "base/error.h"
#include "base/macros.h"

/* Each library defines this: it names the call and returns that library's "not supported". */
int unsupported(const char *what);

/* The message that they all give. */
void log_unsupported(const char *what);

/* Reports work that a real card would have done. The run then fails, even if the program ignores
 * the error. */
void refuse_work(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* How that reaches `cushion run`. NULL in a process without the preloaded library. */
EXPORTED __attribute__((weak)) void cushion_virtual_refused(const struct error *reason);
