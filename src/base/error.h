/* Why something failed, in words for the user. Whatever can fail takes one and returns false. */
#pragma once

#include <stdbool.h>

struct error {
    char message[1024];
};

/* Both return false, so that a failure is one statement: `return error_set(error, ...);`. */
bool error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts "<context>: " before the message that is already there. */
bool error_wrap(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
