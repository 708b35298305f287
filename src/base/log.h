/* Messages for the user. They go to stderr: stdout belongs to the program or to a result. */
#pragma once

/* Writes "cushion: <message>\n" in one piece, with control characters shown as '?'. */
void log_message(const char *format, ...) __attribute__((format(printf, 1, 2)));
