/* What an instruction reads and writes: registers, and memory. */
#pragma once

#include "ptx/ir.h"

/* The variable of that space which an operand names, bare or in brackets, or NULL. */
const struct ptx_variable *ptx_variable_in(const struct ptx_operand *operand, enum ptx_space space);

enum ptx_use {
    PTX_USE_READ = 1 << 0,
    PTX_USE_WRITE = 1 << 1,
    PTX_USE_ADDRESS = 1 << 2, /* read, inside brackets */
    PTX_USE_GUARD = 1 << 3,   /* read, as @p */
};

/* The operand that receives the result (for a call, the list of results), or NULL. */
struct ptx_operand *ptx_destination(const struct ptx_statement *instruction);

/* The instruction's nth operand in brackets, counting from 0, or NULL. */
struct ptx_operand *ptx_address(const struct ptx_statement *instruction, unsigned nth);

/* Visits each mention of a register, with a mask of ptx_use. A write that may leave some of the
 * old value (under a guard, or by an opaque instruction) is a read as well. */
typedef void ptx_register_visitor(void *context, struct ptx_register *reg, unsigned use);
void ptx_visit_registers(const struct ptx_statement *statement, ptx_register_visitor *visit,
                         void *context);

struct ptx_access {
    bool reads, writes;
    enum ptx_space space;              /* GENERIC when it could be any; never SHARED_CLUSTER */
    const struct ptx_operand *address; /* NULL when the instruction does not spell it out */
};

enum {
    PTX_MAX_ACCESSES = 2
};

/* Returns how many accesses the instruction makes. Those of a callee are not included. */
unsigned ptx_accesses(const struct ptx_statement *instruction,
                      struct ptx_access accesses[PTX_MAX_ACCESSES]);

/* Where a register's value comes from, wherever in the function it is read. */
struct ptx_origin {
    enum {
        PTX_ORIGIN_UNSET,
        PTX_ORIGIN_PLAIN,    /* a number, or an address that was loaded or passed in */
        PTX_ORIGIN_VARIABLE, /* the address of `variable`, plus an offset */
        PTX_ORIGIN_ARGUMENT, /* 64 bits of the kernel parameter `variable`, plus an offset */
        PTX_ORIGIN_MIXED,
    } kind;
    const struct ptx_variable *variable;
};

/* Returns a malloc'ed origin for each register, by index, or NULL when out of memory. */
struct ptx_origin *ptx_find_origins(const struct ptx_function *function);

/* That of an address's base, or of any other scalar operand. */
struct ptx_origin ptx_origin_of(const struct ptx_origin *origins,
                                const struct ptx_operand *operand);
