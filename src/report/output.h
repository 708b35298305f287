/* Where the user asked for a result to go: files named by a pattern, in which %p and %r stand for
 * pid and rank, or a stream such as /dev/stdout. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/json.h"
#include "base/paths.h"

struct output {
    struct path pattern;
    FILE *stream; /* NULL for files */
};

/* Fails now if writing would fail later, as far as that can be told. It changes no file. */
bool output_open(struct output *output, const char *pattern, struct error *error);

/* A process with no rank counts as rank 0. */
bool output_name(const struct output *output, pid_t pid, int rank, struct path *name,
                 struct error *error);

bool output_write(const struct output *output, const char *name, json_object *document,
                  struct error *error);
bool output_write_text(const struct output *output, const char *name, const char *text,
                       struct error *error);

void output_close(struct output *output);
