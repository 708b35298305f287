/* Private to ptx/: printing parts of a module. */
#pragma once

#include <stdio.h>

#include "ptx/ir.h"

struct printout {
    FILE *stream;
    char *text;
    size_t size;
};

bool printout_open(struct printout *printout);
/* Closes it, even if it did not open, and hands its text to the module as ptx_text does. */
const char *printout_keep(struct printout *printout, struct ptx_module *module);

void print_statement(FILE *out, const struct ptx_statement *statement);
/* `(results) name(parameters, extra)` */
void print_signature(FILE *out, const struct ptx_function *function, const char *name,
                     const char *extra);
