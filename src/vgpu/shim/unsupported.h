/* What a stand-in library does with a call that it does not implement. */
#pragma once

/* Each library defines this: it names the call and returns that library's "not supported". */
int unsupported(const char *what);

/* The message that they all give. */
void log_unsupported(const char *what);
