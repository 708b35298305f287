#include "passes/twin_calls.h"

#include <stdlib.h>
#include <string.h>

#include "passes/plan.h"

enum {
    MAX_POINTER_TESTS = 1 << 20
};

bool twin_calls_find_targets(struct twin_calls *calls)
{
    struct ptx_function **next = calls->pointer_targets = (struct ptx_function **)calloc(
        calls->module->function_count + 1, sizeof(struct ptx_function *));
    for (struct ptx_function *each = calls->module->functions; next && each; each = each->next)
        if (each->address_taken && !each->is_kernel)
            *next++ = each;
    return next;
}

/* Pointers in memory stay those of the originals, so the twin's is looked up at each call. */
static const char *pointer_to_twin(struct twin_calls *calls, void *context,
                                   struct ptx_cursor *cursor, const struct ptx_call *call)
{
    const char *pointer = call->target->reg->name;
    const char *found = ptx_text(calls->module, "%sw0", calls->registers);
    const char *other = ptx_text(calls->module, "%sw1", calls->registers);
    const char *matches = ptx_text(calls->module, "%sp", calls->registers);
    ptx_emit(cursor, "mov.u64 %s, %s;", found, pointer);
    for (struct ptx_function **target = calls->pointer_targets; *target && !calls->failure;
         target++) {
        struct ptx_function *model = (*target)->alias_of ? (*target)->alias_of : *target;
        if (++calls->pointer_tests > MAX_POINTER_TESTS)
            calls->failure = "too many indirect calls, with too many possible targets";
        if (!model->is_defined || model->parameter_count != call->arguments->count ||
            model->result_count != call->results->count)
            continue;
        ptx_emit(cursor, "mov.u64 %s, %s; setp.eq.u64 %s, %s, %s;", other, (*target)->name, matches,
                 pointer, other);
        ptx_emit(cursor, "mov.u64 %s, %s; selp.b64 %s, %s, %s, %s;", other,
                 calls->name_of_twin(context, model), found, other, found, matches);
    }
    return found;
}

/* Adds an item to the last list in brackets of `text`. */
static const char *with_item(struct ptx_module *module, const char *text, const char *item)
{
    const char *open = strrchr(text, '(');
    const char *close = open ? strchr(open, ')') : NULL;
    if (!close)
        return text;
    const bool is_empty = open + 1 + strspn(open + 1, " \t\r\n") == close;
    return ptx_text(module, "%.*s%s%s%s", (int)(close - text), text, is_empty ? "" : ", ", item,
                    close);
}

const char *guard_text(struct ptx_module *module, const struct ptx_statement *instruction,
                       bool inverted)
{
    return instruction->guard
               ? ptx_text(module, "@%s%s ", instruction->guard_negated != inverted ? "!" : "",
                          instruction->guard->name)
               : "";
}

void twin_calls_redirect(struct twin_calls *calls, void *context, struct ptx_statement *call,
                         const struct extra_argument *extra, const char *label)
{
    struct ptx_module *module = calls->module;
    struct ptx_cursor cursor = ptx_before(module, call);
    const struct ptx_call parts = ptx_call_parts(call);
    const struct ptx_operand *last = &call->operands[call->operand_count - 1];
    struct ptx_function *callee = callee_of(call);
    if (!callee && (last->kind != PTX_OPERAND_LABEL || last->label->kind != PTX_PROTOTYPE)) {
        calls->failure = "an indirect call lists its targets; rewriting needs a .callprototype";
        return;
    }
    const char *target = callee ? calls->name_of_twin(context, callee)
                                : pointer_to_twin(calls, context, &cursor, &parts);
    const char *arguments = ptx_operand_text(module, parts.arguments);
    if (extra)
        arguments = with_item(module, arguments, extra->name);
    if (!callee) {
        const char *prototype = last->label->signature;
        ptx_emit(&cursor, "%s: %s", label,
                 extra ? with_item(module, prototype, extra->type) : prototype);
        arguments = ptx_text(module, "%s, %s", arguments, label);
    }
    /* Not call.uni: a faulty branch may have split the warp. */
    ptx_emit(&cursor, "%scall %s%s%s, %s;", guard_text(module, call, false),
             parts.results->count ? ptx_operand_text(module, parts.results) : "",
             parts.results->count ? ", " : "", target, arguments);
    ptx_remove(call);
}
