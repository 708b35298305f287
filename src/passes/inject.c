/* Gives each kernel a second, faulty copy of its body, which only the blocks on faulty SMs enter.
 * That copy calls faulty twins of the functions, so healthy SMs run the code as it came. */
#include "passes/inject.h"

#include <stdlib.h>
#include <string.h>

#include "passes/faulty_code.h"
#include "passes/injection_state.h"
#include "passes/plan.h"
#include "ptx/copy.h"

enum {
    OLDEST_USABLE_VERSION = 63, /* has activemask and match */
    MAX_POINTER_TESTS = 1 << 20,
};

/* Kernels that different faults select need different twins of one function. */
struct twin {
    struct ptx_function *model, *function;
    uint32_t faults;
    struct twin *next_of_model, *next_pending;
};

struct pass {
    struct ptx_module *module;
    struct plan plan;
    bool is_seeded;
    struct twin **twins;                   /* by model */
    struct twin *pending;                  /* declared, but not yet defined */
    struct ptx_function **pointer_targets; /* ends with NULL */
    size_t pointer_tests;
    const char *failure;
};

static const char out_of_memory[] = "out of memory for the PTX";

static bool is_sound(const struct pass *pass, struct error *error)
{
    return pass->failure ? error_set(error, "%s", pass->failure)
                         : ptx_edits_succeeded(pass->module, error);
}

static const char *name_of_twin(struct pass *pass, struct ptx_function *model, uint32_t faults)
{
    faults &= plan_reach(&pass->plan, model);
    struct twin **first = &pass->twins[model->index];
    for (const struct twin *twin = *first; twin; twin = twin->next_of_model)
        if (twin->faults == faults)
            return twin->function->name;
    struct ptx_function *function = ptx_declare_twin(
        pass->module, model, ptx_text(pass->module, "%s$faulty%x", model->name, faults),
        pass->is_seeded ? ".param .b64 " SEED_PARAMETER : "");
    struct twin *twin = function ? malloc(sizeof *twin) : NULL;
    if (!twin) {
        pass->failure = function ? out_of_memory : pass->failure;
        return "";
    }
    *twin = (struct twin){model, function, faults, *first, pass->pending};
    *first = pass->pending = twin;
    return function->name;
}

/* Pointers in memory stay those of the originals, so the twin's is looked up at each call. */
static void emit_pointer_to_twin(struct pass *pass, struct ptx_cursor *cursor,
                                 const struct ptx_call *call, uint32_t faults)
{
    const char *pointer = call->target->reg->name;
    ptx_emit(cursor, "mov.u64 %%cushion_w0, %s;", pointer);
    for (struct ptx_function **target = pass->pointer_targets; *target && !pass->failure;
         target++) {
        struct ptx_function *model = (*target)->alias_of ? (*target)->alias_of : *target;
        if (++pass->pointer_tests > MAX_POINTER_TESTS)
            pass->failure = "too many indirect calls, with too many possible targets";
        if (model->is_defined && model->parameter_count == call->arguments->count &&
            model->result_count == call->results->count)
            ptx_emit(cursor,
                     "mov.u64 %%cushion_w1, %s; setp.eq.u64 %%cushion_p, %s, %%cushion_w1;"
                     "mov.u64 %%cushion_w1, %s;"
                     "selp.b64 %%cushion_w0, %%cushion_w1, %%cushion_w0, %%cushion_p;",
                     (*target)->name, pointer, name_of_twin(pass, model, faults));
    }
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

static const char *guard_text(struct ptx_module *module, const struct ptx_statement *instruction,
                              bool inverted)
{
    return instruction->guard
               ? ptx_text(module, "@%s%s ", instruction->guard_negated != inverted ? "!" : "",
                          instruction->guard->name)
               : "";
}

static void emit_call_of_twin(struct pass *pass, struct faulty_code *code,
                              struct ptx_statement *copy, uint32_t faults)
{
    struct ptx_module *module = pass->module;
    struct ptx_cursor cursor = ptx_before(module, copy);
    const struct ptx_call call = ptx_call_parts(copy);
    struct ptx_function *callee = callee_of(copy);
    const char *arguments = ptx_operand_text(module, call.arguments);
    const char *prototype =
        callee ? NULL : copy->operands[copy->operand_count - 1].label->signature;
    if (!callee)
        emit_pointer_to_twin(pass, &cursor, &call, faults);
    if (pass->is_seeded) {
        const char *seed = new_label(code);
        emit_next_random(&cursor, "%cushion_seed", 64);
        ptx_emit(&cursor, ".param .b64 %s; st.param.b64 [%s], %%cushion_seed;", seed, seed);
        arguments = with_item(module, arguments, seed);
        prototype = prototype ? with_item(module, prototype, ".param .b64 _") : NULL;
    }
    if (prototype) {
        const char *label = new_label(code);
        ptx_emit(&cursor, "%s: %s", label, prototype);
        arguments = ptx_text(module, "%s, %s", arguments, label);
    }
    /* Not call.uni: a faulty branch may have split the warp. */
    ptx_emit(&cursor, "%scall %s%s%s, %s;", guard_text(module, copy, false),
             call.results->count ? ptx_operand_text(module, call.results) : "",
             call.results->count ? ", " : "",
             callee ? name_of_twin(pass, callee, faults) : "%cushion_w0", arguments);
    ptx_remove(copy);
}

static void redirect_call(struct pass *pass, struct faulty_code *code, struct ptx_statement *copy,
                          uint32_t faults)
{
    const struct ptx_function *callee = callee_of(copy);
    const uint32_t reach = plan_reach(&pass->plan, callee);
    const struct ptx_operand *last = &copy->operands[copy->operand_count - 1];
    const bool has_prototype =
        last->kind == PTX_OPERAND_LABEL && last->label->kind == PTX_PROTOTYPE;
    if (!(reach & (faults | LEADS_TO_EXIT)) || (callee && callee->is_kernel))
        return;
    if (!callee && !has_prototype) {
        pass->failure = "an indirect call lists its targets; injection needs a .callprototype";
        return;
    }
    struct ptx_cursor cursor = ptx_before(pass->module, copy);
    if (reach & LEADS_TO_EXIT)
        emit_flush(code, &cursor);
    emit_call_of_twin(pass, code, copy, faults);
}

/* The instruction by which the thread leaves, if `instruction` is one or jumps straight to one. */
static const struct ptx_statement *way_out(const struct ptx_statement *instruction)
{
    enum {
        MAX_STEPS = 32
    };
    const struct ptx_statement *at = instruction;
    for (int step = 0; at && step < MAX_STEPS; step++) {
        if (at->kind != PTX_INSTRUCTION)
            at = at->next;
        else if (at->guard && at != instruction)
            return NULL;
        else if (at->form->opcode == PTX_OP_BRA)
            at = at->operands[0].label;
        else
            return at->form->opcode == PTX_OP_RET || at->form->opcode == PTX_OP_EXIT ? at : NULL;
    }
    return NULL;
}

/* Each way out gets its own code. Were it shared, threads that return early would wait there for
 * the rest of their warp, which may be waiting for them at a barrier. */
static void count_on_the_way_out(struct faulty_code *code, struct ptx_statement *copy,
                                 const struct ptx_statement *way)
{
    struct ptx_cursor cursor = ptx_before(code->module, copy);
    if (!code->function->is_kernel && way->form->opcode == PTX_OP_RET) {
        if (copy->form->opcode == PTX_OP_RET)
            emit_flush(code, &cursor);
        return;
    }
    if (copy->guard) {
        const char *label = new_label(code);
        struct ptx_statement *stays =
            ptx_emit(&cursor, "%sbra %s; %s:", guard_text(code->module, copy, true), label, label);
        cursor = stays ? ptx_before(code->module, stays) : cursor;
    }
    emit_thread_exits(code, &cursor);
    ptx_remove(copy);
}

/* Walks the model up to `end`, and edits its copy. */
static void instrument(struct pass *pass, struct faulty_code *code,
                       const struct ptx_function *model, const struct ptx_statement *end,
                       struct ptx_statement **copies, uint32_t faults)
{
    const struct site_list *list = &pass->plan.sites[model->index];
    const struct ptx_statement *at = model->body.first;
    struct error ignored;
    for (size_t next = 0; at != end && is_sound(pass, &ignored); at = at->next) {
        if (at->kind == PTX_LABEL)
            memset((void *)code->open_counts, 0, sizeof code->open_counts);
        if (at->kind != PTX_INSTRUCTION)
            continue;
        struct ptx_statement *copy = copies[at->index];
        const size_t first = next;
        while (next < list->count && list->sites[next].instruction == at)
            next++;
        if (next > first)
            emit_damage(code, copy, list->sites + first, next - first);

        if (ptx_opcodes[at->form->opcode].class == PTX_CLASS_CONTROL)
            memset((void *)code->open_counts, 0, sizeof code->open_counts);
        if (at->form->opcode == PTX_OP_CALL)
            redirect_call(pass, code, copy, faults);
        else if (way_out(at))
            count_on_the_way_out(code, copy, way_out(at));
    }
}

static struct faulty_code start_code(const struct pass *pass, const struct ptx_function *model,
                                     struct ptx_function *function, uint32_t faults)
{
    const struct injection *injection = pass->plan.injection;
    struct faulty_code code = {.module = pass->module,
                               .injection = injection,
                               .function = function,
                               .is_seeded = pass->is_seeded};
    const struct site_list *list = &pass->plan.sites[model->index];
    for (size_t i = 0; i < list->count; i++)
        code.faults |= faults & 1U << list->sites[i].fault;
    /* A twin may serve several kernels, so it cannot know which SMs they let in. */
    for (unsigned i = 0; i < injection->faults->count; i++)
        if (!function->is_kernel || faults >> i & 1)
            code.sms = smset_union(&code.sms, &injection->faults->faults[i].sms);
    return code;
}

static void add_faulty_body(struct pass *pass, struct ptx_function *kernel,
                            struct ptx_statement **copies, uint32_t faults)
{
    struct ptx_module *module = pass->module;
    struct faulty_code code = start_code(pass, kernel, kernel, faults);
    struct ptx_statement *label = ptx_copy_body(module, kernel, "$cushion_faulty", copies);
    if (!label)
        return;
    const struct ptx_statement *end = label->previous;
    struct ptx_cursor kernel_start = emit_declarations(&code);
    instrument(pass, &code, kernel, end, copies, faults);
    struct ptx_cursor copy_start = ptx_after(module, label);
    emit_dispatch(&code, &kernel_start, &copy_start, label->text);
    emit_prologue(&code, &copy_start);
    emit_thread_arrives(&copy_start);
    struct ptx_cursor copy_end = ptx_at_end(module, kernel);
    emit_thread_exits(&code, &copy_end);
}

static bool may_run_off_the_end(const struct ptx_function *function)
{
    const struct ptx_statement *last = function->body.last;
    while (last && last->kind != PTX_INSTRUCTION && last->kind != PTX_LABEL)
        last = last->previous;
    return !last || last->kind == PTX_LABEL || last->guard ||
           !ptx_is(last->form, PTX_JUMPS | PTX_ENDS);
}

static void define_twin(struct pass *pass, const struct twin *twin, struct ptx_statement **copies)
{
    struct error ignored;
    ptx_define_twin(pass->module, twin->function, twin->model, copies);
    if (!is_sound(pass, &ignored))
        return;
    struct faulty_code code = start_code(pass, twin->model, twin->function, twin->faults);
    struct ptx_cursor start = emit_declarations(&code);
    emit_prologue(&code, &start);
    instrument(pass, &code, twin->model, NULL, copies, twin->faults);
    struct ptx_cursor end = ptx_at_end(pass->module, twin->function);
    if (may_run_off_the_end(twin->model))
        emit_flush(&code, &end);
}

static bool rewrite_functions(struct pass *pass, struct ptx_statement **copies, struct error *error)
{
    struct ptx_cursor top = ptx_at_top(pass->module);
    ptx_require_version(pass->module, OLDEST_USABLE_VERSION);
    ptx_emit(&top, ".visible .global .align 8 .u64 " INJECTION_SYMBOL ";");
    struct ptx_function *kernel = pass->module->functions;
    for (unsigned i = 0; i < pass->plan.function_count && is_sound(pass, error); i++) {
        const uint32_t faults = plan_kernel_faults(&pass->plan, kernel);
        if (faults)
            add_faulty_body(pass, kernel, copies, faults);
        kernel = kernel->next;
    }
    while (pass->pending && is_sound(pass, error)) {
        const struct twin *twin = pass->pending;
        pass->pending = twin->next_pending;
        define_twin(pass, twin, copies);
    }
    return is_sound(pass, error);
}

static bool carry_out(struct pass *pass, struct error *error)
{
    const struct fault_list *faults = pass->plan.injection->faults;
    for (unsigned i = 0; i < faults->count; i++)
        pass->is_seeded |= faults->faults[i].rate > 0;
    const size_t function_count = pass->plan.function_count;
    pass->twins = (struct twin **)calloc(function_count, sizeof(struct twin *));
    pass->pointer_targets =
        (struct ptx_function **)calloc(function_count + 1, sizeof(struct ptx_function *));
    size_t longest = 1;
    size_t targets = 0;
    for (struct ptx_function *function = pass->module->functions; function;
         function = function->next) {
        longest = function->statement_count > longest ? function->statement_count : longest;
        if (pass->pointer_targets && function->address_taken && !function->is_kernel)
            pass->pointer_targets[targets++] = function;
    }
    struct ptx_statement **copies =
        (struct ptx_statement **)calloc(longest, sizeof(struct ptx_statement *));
    const bool done = pass->twins && pass->pointer_targets && copies
                          ? rewrite_functions(pass, copies, error)
                          : error_set(error, "%s", out_of_memory);
    for (size_t i = 0; pass->twins && i < function_count; i++) {
        for (struct twin *twin = pass->twins[i], *next = NULL; twin; twin = next) {
            next = twin->next_of_model;
            free(twin);
        }
    }
    free((void *)pass->twins);
    free((void *)pass->pointer_targets);
    free((void *)copies);
    return done;
}

enum pass_result inject_faults(struct ptx_module *module, const struct injection *injection,
                               struct error *error)
{
    if (injection->real_card && !faults_suit_real_card(injection->faults, error))
        return PASS_FAILED;
    if (module->address_size != 64 || ptx_find_variable(module, INJECTION_SYMBOL)) {
        error_set(error, module->address_size != 64 ? "the module has 32-bit addresses"
                                                    : "the module is instrumented already");
        return PASS_NOTHING_TO_DO;
    }
    struct pass pass = {.module = module};
    enum pass_result result = plan_make(&pass.plan, module, injection, error);
    if (result == PASS_CHANGED && !carry_out(&pass, error))
        result = PASS_FAILED;
    plan_free(&pass.plan);
    return result;
}
