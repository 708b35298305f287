/* Changing a module. New code is written as PTX text, in printf style (so %% for a register's %).
 *
 * Nothing here returns an error. After the first, such as an undeclared name or a lack of memory,
 * edits do nothing and ptx_print reports it. Operands and guards may also be assigned directly. */
#pragma once

#include "ptx/ir.h"

/* A place between two statements. It stays after what is inserted there, so calls keep their order.
 */
struct ptx_cursor {
    struct ptx_module *module;
    struct ptx_list *list;
    struct ptx_statement *before; /* NULL at the end of the list */
    struct ptx_scope *scope;
    unsigned line;
};

struct ptx_cursor ptx_before(struct ptx_module *module, struct ptx_statement *statement);
struct ptx_cursor ptx_after(struct ptx_module *module, struct ptx_statement *statement);
/* Before everything in the body, declarations included. */
struct ptx_cursor ptx_at_start(struct ptx_module *module, struct ptx_function *function);
struct ptx_cursor ptx_at_end(struct ptx_module *module, struct ptx_function *function);
/* After the module's header: for variables and functions that all the others may use. */
struct ptx_cursor ptx_at_top(struct ptx_module *module);

/* Inserts any number of statements, which see the names that are in scope there. A label must be
 * defined already or in the same text. Returns the last statement, or NULL after an error. */
struct ptx_statement *ptx_emit(struct ptx_cursor *cursor, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Ends the module with a line that is printed as it is, and may be a comment. */
void ptx_add_comment(struct ptx_module *module, const char *line);

/* False, with the first error, once an edit has failed. */
bool ptx_edits_succeeded(const struct ptx_module *module, struct error *error);

/* Raises the module's .version, if it is lower, so that added code may use newer instructions. */
void ptx_require_version(struct ptx_module *module, unsigned version);

void ptx_set_mnemonic(struct ptx_module *module, struct ptx_statement *instruction,
                      const char *mnemonic);

/* Unlinks a statement of a body. Its own links still lead back into the list. */
void ptx_remove(struct ptx_statement *statement);

/* Formats text that lives as long as the module; "" after an error. */
const char *ptx_text(struct ptx_module *module, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* An operand as it would be printed, for use in ptx_emit. It lives as long as the module. */
const char *ptx_operand_text(struct ptx_module *module, const struct ptx_operand *operand);
const char *ptx_instruction_text(struct ptx_module *module,
                                 const struct ptx_statement *instruction);

/* Brings the statements' `index` and the function's `statement_count` up to date. */
void ptx_renumber(struct ptx_function *function);
