/* The instruction forms that the conformance program runs, their operands and their kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

enum {
    CASES = 4096, /* one thread each */
    BLOCK_THREADS = 64,
    PLANE_BYTES = CASES * 8, /* one operand of every case */
    MAX_OPERANDS = 16,
    SCRATCH_BYTES = 32, /* of global memory for each thread */
};

/* `code` is a mnemonic, which gets the outputs and inputs as its operands, or whole statements that
 * use o0, o1... and i0, i1... Each <a|b> in it multiplies the forms. `operands` is
 * "outputs=inputs", one letter for each (see operands.c). */
struct family {
    const char *code;
    const char *operands;
    bool approximate; /* PTX does not fix the result's bits */
};

extern const struct family families[];
extern const size_t family_count;

unsigned family_size(const struct family *family);

/* The code of one form, malloc'ed. */
char *family_form(const struct family *family, unsigned index);

/* A module with the kernels k0, k1..., one for each form. */
void family_write_ptx(const struct family *family, FILE *out);

unsigned operand_bytes(char letter);

/* Fills a plane with the values of the input at that position; always the same ones. */
void operand_fill(char letter, unsigned position, uint8_t *plane);
