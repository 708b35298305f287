/* What the tests of the toolkit and of the passes share. Any failure fails the test. */
#pragma once

#include "ptx/ir.h"
#include "support/test.h"

#define HEADER ".version 8.0\n.target sm_90\n.address_size 64\n"

/* The malloc'ed contents of `path` under $BUILD or $SOURCE, or with NULL in the scratch folder. */
char *read_under(const char *variable, const char *path, size_t *size);

void write_text(const char *path, const char *text);

struct ptx_module *parse(const char *text);

/* Parses `body` as that of kernel k, after `top`. It has the parameters `in` and `out`, their
 * values in %in and %out, and the registers %p0-9, %h0-9, %r0-9, %f0-9 and %d0-9 (64 bits). */
struct ptx_module *parse_kernel(const char *top, const char *body);

/* Returns malloc'ed text. */
char *print(const struct ptx_module *module);

/* The first instruction of the function with that mnemonic. */
struct ptx_statement *find_instruction(const struct ptx_function *function, const char *mnemonic);

/* Has ptxas compile the text, with these flags, into module.cubin. */
struct outcome assemble(const char *text, const char *flags);
