/* The checkpoint pass. docs/checkpoints.md explains it, and checkpoint_state.h what the loader
 * owes. */
#pragma once

#include "passes/pass.h"
#include "ptx/ir.h"

enum checkpoint_scope {
    CHECKPOINT_OFF,
    CHECKPOINT_MARKED,
    CHECKPOINT_AUTO,
};

enum detector {
    DETECT_ASSERT,
    DETECT_DUPLICATE,
    DETECT_REPORTED,
    DETECT_BY_KERNEL, /* its own assertions if it has any, and otherwise duplication */
};

extern const char *const detector_names[DETECT_BY_KERNEL];

struct checkpointing {
    enum checkpoint_scope scope;
    enum detector detector;
    uint64_t spill_bytes; /* of host memory for each context's logs */
};

/* From --checkpoint, --detect and --log-spill. */
bool checkpointing_read(struct checkpointing *options, struct error *error);

/* The pass says what became of each kernel in comments, one a line, at the end of the module:
 *   NOTES_MARK
 *   // protected SYMBOL DETECTOR CHECKPOINTS LOGS READ WRITTEN DEFERRED BYTES TWIN_BYTES TEXT
 *   // unprotected SYMBOL TEXT     for --checkpoint auto
 *   // refused SYMBOL TEXT         for a kernel with marks
 * READ, WRITTEN and DEFERRED are sets of parameters, in hexadecimal. LOGS is an `enum log_use`.
 * BYTES are saved for each thread. */
#define NOTES_MARK "// cushion checkpoints"

enum log_use {
    LOGS_NEVER,
    LOGS_IF_ALIASED, /* it has a twin for when no WRITTEN argument overlaps one that is READ */
    LOGS_SOME,       /* it has one too, but that still logs something */
    LOGS_ALWAYS,
};

/* Whether PTX text has marks of the public header. */
bool checkpoint_is_marked(const char *ptx);

/* The length of a kernel's symbol without the ending that marks a twin. */
size_t checkpoint_own_length(const char *symbol);

enum pass_result add_checkpoints(struct ptx_module *module, const struct checkpointing *options,
                                 struct error *error);

/* For the injection pass: tells the block that a fault has fired, if `condition` holds. */
struct ptx_cursor;
void checkpoint_report_fault(struct ptx_cursor *cursor, const char *condition);
bool checkpoint_wants_reports(const struct ptx_function *kernel);
