/* Turns calls into calls of a twin of their target, which may take one more parameter. */
#pragma once

#include "ptx/edit.h"

struct twin_calls {
    struct ptx_module *module;
    const char
        *registers; /* the callers declare this with w0 and w1 as .b64, and with p as .pred */
    const char *(*name_of_twin)(void *context, struct ptx_function *model);
    struct ptx_function **pointer_targets; /* ends with NULL */
    size_t pointer_tests;
    const char *failure;
};

/* Finds what pointers can lead to, before any twin is added. Free `pointer_targets` afterwards. */
bool twin_calls_find_targets(struct twin_calls *calls);

/* The caller has declared and stored `name`. `type` is as in a prototype: ".param .b64 _". */
struct extra_argument {
    const char *name;
    const char *type;
};

/* Replaces the call. `extra` may be NULL, and `label` is a name that the function does not use. */
void twin_calls_redirect(struct twin_calls *calls, void *context, struct ptx_statement *call,
                         const struct extra_argument *extra, const char *label);

/* "@p " or "@!p ", or "" for an instruction without a guard. */
const char *guard_text(struct ptx_module *module, const struct ptx_statement *instruction,
                       bool inverted);
