/* Gives each kernel a second, faulty copy of its body, which only the blocks on faulty SMs enter.
 * That copy calls faulty twins of the functions, so healthy SMs run the code as it came. */
#include "passes/inject.h"

#include <stdlib.h>
#include <string.h>

#include "passes/checkpoint.h"
#include "passes/faulty_code.h"
#include "passes/injection_state.h"
#include "passes/plan.h"
#include "passes/twin_calls.h"
#include "ptx/copy.h"

/* With a number, it names a variable. So the fact is cached with the text. */
#define APPLIED_PREFIX "__cushion_faults_"

enum {
    OLDEST_USABLE_VERSION = 63, /* has activemask and match */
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
    struct twin **twins;  /* by model */
    struct twin *pending; /* declared, but not yet defined */
    struct twin_calls calls;
};

static const char out_of_memory[] = "out of memory for the PTX";

static bool is_sound(const struct pass *pass, struct error *error)
{
    return pass->calls.failure ? error_set(error, "%s", pass->calls.failure)
                               : ptx_edits_succeeded(pass->module, error);
}

struct request {
    struct pass *pass;
    uint32_t faults;
};

static const char *name_of_twin(void *context, struct ptx_function *model)
{
    const struct request *request = context;
    struct pass *pass = request->pass;
    const uint32_t faults = request->faults & plan_reach(&pass->plan, model);
    struct twin **first = &pass->twins[model->index];
    for (const struct twin *twin = *first; twin; twin = twin->next_of_model)
        if (twin->faults == faults)
            return twin->function->name;
    struct ptx_function *function = ptx_declare_twin(
        pass->module, model, ptx_text(pass->module, "%s$faulty%x", model->name, faults),
        pass->is_seeded ? ".param .b64 " SEED_PARAMETER : "");
    struct twin *twin = function ? malloc(sizeof *twin) : NULL;
    if (!twin) {
        pass->calls.failure = function ? out_of_memory : pass->calls.failure;
        return "";
    }
    *twin = (struct twin){model, function, faults, *first, pass->pending};
    *first = pass->pending = twin;
    return function->name;
}

static void emit_call_of_twin(struct pass *pass, struct faulty_code *code,
                              struct ptx_statement *copy, uint32_t faults)
{
    struct extra_argument seed = {.type = ".param .b64 _"};
    if (pass->is_seeded) {
        struct ptx_cursor cursor = ptx_before(pass->module, copy);
        seed.name = new_label(code);
        emit_next_random(&cursor, "%cushion_seed", 64);
        ptx_emit(&cursor, ".param .b64 %s; st.param.b64 [%s], %%cushion_seed;", seed.name,
                 seed.name);
    }
    twin_calls_redirect(&pass->calls, &(struct request){pass, faults}, copy,
                        pass->is_seeded ? &seed : NULL, new_label(code));
}

static void redirect_call(struct pass *pass, struct faulty_code *code, struct ptx_statement *copy,
                          uint32_t faults)
{
    const struct ptx_function *callee = callee_of(copy);
    const uint32_t reach = plan_reach(&pass->plan, callee);
    if (!(reach & (faults | LEADS_TO_EXIT)) || (callee && callee->is_kernel))
        return;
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
                               .is_seeded = pass->is_seeded,
                               .reports = checkpoint_wants_reports(model)};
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
    uint32_t applied = 0;
    for (unsigned i = 0; i < pass->plan.function_count && is_sound(pass, error); i++) {
        const uint32_t faults = plan_kernel_faults(&pass->plan, kernel);
        if (faults)
            add_faulty_body(pass, kernel, copies, faults);
        applied |= faults;
        kernel = kernel->next;
    }
    top = ptx_at_top(pass->module);
    ptx_emit(&top, ".global .u32 " APPLIED_PREFIX "%u;", applied);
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
    size_t longest = 1;
    for (struct ptx_function *function = pass->module->functions; function;
         function = function->next)
        longest = function->statement_count > longest ? function->statement_count : longest;
    struct ptx_statement **copies =
        (struct ptx_statement **)calloc(longest, sizeof(struct ptx_statement *));
    const bool done = pass->twins && copies && twin_calls_find_targets(&pass->calls)
                          ? rewrite_functions(pass, copies, error)
                          : error_set(error, "%s", out_of_memory);
    for (size_t i = 0; pass->twins && i < function_count; i++) {
        for (struct twin *twin = pass->twins[i], *next = NULL; twin; twin = next) {
            next = twin->next_of_model;
            free(twin);
        }
    }
    free((void *)pass->twins);
    free((void *)pass->calls.pointer_targets);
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
    struct pass pass = {
        .module = module,
        .calls = {.module = module, .registers = "%cushion_", .name_of_twin = name_of_twin}};
    enum pass_result result = plan_make(&pass.plan, module, injection, error);
    if (result == PASS_CHANGED && !carry_out(&pass, error))
        result = PASS_FAILED;
    plan_free(&pass.plan);
    return result;
}

uint32_t inject_faults_in(const char *text)
{
    const char *name = strstr(text, APPLIED_PREFIX);
    return name ? (uint32_t)strtoul(name + strlen(APPLIED_PREFIX), NULL, 10) : 0;
}
