/* Chooses the kernels to protect, and takes each through the analyses to its gates. One that cannot
 * be protected stays as it came, and the notes say why. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "passes/checkpoint_plan.h"
#include "passes/graph.h"
#include "passes/plan.h"
#include "ptx/copy.h"
#include "ptx/effects.h"
#include "ptx/flatten.h"

enum {
    OLDEST_ARCHITECTURE = 70, /* before it, the lanes of a warp cannot wait apart */
    OLDEST_USABLE_VERSION = 70,
    STATIC_SHARED_LIMIT = 48 << 10,
};

enum mark {
    HAS_CHECKPOINT = 1 << 0,
    HAS_ASSERTION = 1 << 1,
    REPORTS_DAMAGE = 1 << 2,
};

struct pass {
    struct ptx_module *module;
    const struct checkpointing *options;
    struct graph calls; /* each function's marks, with those of its callees */
    bool watches_damage;
};

bool checkpoint_is_marked(const char *ptx)
{
    return strstr(ptx, " " CHECKPOINT_MARK ";") || strstr(ptx, " " ASSERT_MARK ";") ||
           strstr(ptx, "[" BACKUPS_SYMBOL "]");
}

size_t checkpoint_own_length(const char *symbol)
{
    const char *ending = strrchr(symbol, '$');
    const bool is_twin =
        ending && (!strcmp(ending, UNLOGGED_SUFFIX) || !strcmp(ending, UNPROTECTED_SUFFIX));
    return is_twin ? (size_t)(ending - symbol) : strlen(symbol);
}

static uint32_t marks_of(const struct ptx_statement *at)
{
    const struct ptx_operand *address = ptx_address(at, 0);
    const bool reads_list = address && address->elements->kind == PTX_OPERAND_VARIABLE &&
                            strcmp(address->elements->variable->name, BACKUPS_SYMBOL) == 0;
    return (is_mark(at, CHECKPOINT_MARK) ? HAS_CHECKPOINT : 0) |
           (is_mark(at, ASSERT_MARK) ? HAS_ASSERTION : 0) | (reads_list ? REPORTS_DAMAGE : 0);
}

static uint32_t unchanged(unsigned kind, uint32_t marks)
{
    (void)kind;
    return marks;
}

static bool find_marks(struct pass *pass)
{
    const size_t any_pointer = pass->module->function_count;
    if (!graph_create(&pass->calls, any_pointer + 1))
        return false;
    for (const struct ptx_function *each = pass->module->functions; each; each = each->next) {
        if (each->address_taken && !each->is_kernel)
            graph_link(&pass->calls, each->index, any_pointer, 0);
        for (const struct ptx_statement *at = each->body.first; at; at = at->next) {
            if (at->kind != PTX_INSTRUCTION)
                continue;
            pass->calls.marks[each->index] |= marks_of(at);
            if (at->form->opcode == PTX_OP_CALL)
                graph_link(&pass->calls, callee_of(at) ? callee_of(at)->index : any_pointer,
                           each->index, 0);
        }
        pass->watches_damage |= pass->options->detector == DETECT_REPORTED &&
                                (pass->calls.marks[each->index] & REPORTS_DAMAGE);
    }
    return graph_spread(&pass->calls, unchanged);
}

uint32_t line_of(const struct ptx_statement *statement)
{
    enum {
        MOST_STATEMENTS_OF_LINE = 2000
    };
    if (is_mark(statement, CHECKPOINT_MARK))
        return (uint32_t)statement->operands[1].value;
    const struct ptx_statement *at = statement;
    for (unsigned left = MOST_STATEMENTS_OF_LINE; at && left > 0; at = at->previous, left--) {
        if (at->kind != PTX_DIRECTIVE || strncmp(at->text, ".loc", strlen(".loc")) != 0)
            continue;
        const char *caller = strstr(at->text, "inlined_at");
        char *after_file;
        strtoul(caller ? caller + strlen("inlined_at") : at->text + strlen(".loc"), &after_file,
                10);
        const uint32_t line = (uint32_t)strtoul(after_file, NULL, 10);
        if (line > 0) /* the compiler gives line 0 to code that it has moved */
            return line;
    }
    return statement->line | IS_PTX_LINE;
}

static const char *place_of(struct ptx_module *module, const struct ptx_statement *statement)
{
    return ptx_text(module, "%s", line_text(line_of(statement)).text);
}

static void plan_clear(struct checkpoint_plan *plan)
{
    ptx_flow_free(&plan->flow);
    free(plan->blocks);
    free(plan->varies);
    free(plan->postdominators);
    free(plan->effects);
    free(plan->sources);
    *plan = (struct checkpoint_plan){.module = plan->module,
                                     .kernel = plan->kernel,
                                     .detector = plan->detector,
                                     .is_marked = plan->is_marked,
                                     .may_alias = plan->may_alias,
                                     .watches_damage = plan->watches_damage};
}

static bool analyse(struct checkpoint_plan *plan, struct error *error)
{
    plan_clear(plan);
    ptx_renumber(plan->kernel);
    return ptx_edits_succeeded(plan->module, error) &&
           ptx_flow_build(&plan->flow, plan->kernel, error) && find_meetings(plan, error) &&
           find_effects(plan, error);
}

static bool has_room_in_shared(const struct checkpoint_plan *plan, struct error *error)
{
    enum {
        MOST_VARIABLES = 64
    };
    const struct ptx_variable *seen[MOST_VARIABLES];
    unsigned count = 0;
    const unsigned added = BLOCK_STATE_ROOM + (plan->keeps_rolls ? ROLLS_BYTES : 0);
    uint64_t bytes = added;
    for (const struct ptx_statement *at = plan->kernel->body.first; at; at = at->next) {
        for (unsigned i = 0; i < at->operand_count; i++) {
            const struct ptx_variable *variable =
                ptx_variable_in(&at->operands[i], PTX_SPACE_SHARED);
            unsigned place = 0;
            while (place < count && seen[place] != variable)
                place++;
            if (variable && place == count && count < MOST_VARIABLES)
                bytes += (seen[count++] = variable)->size;
        }
    }
    return bytes <= STATIC_SHARED_LIMIT ||
           error_set(error, "it leaves no room for %u more bytes of shared memory", added);
}

/* Leaves the kernel flat, with each checkpoint at the start of a basic block. */
static bool prepare(struct checkpoint_plan *plan, struct error *error)
{
    struct ptx_module *module = plan->module;
    if (module->architecture < OLDEST_ARCHITECTURE || module->address_size != 64)
        return error_set(error, "its PTX is for a GPU older than sm_%d", OLDEST_ARCHITECTURE);
    if (strstr(plan->kernel->directives, "cluster"))
        return error_set(error, "it runs in clusters");
    if (!ptx_flatten(module, plan->kernel, &plan->obstacle, error))
        return false;
    for (struct ptx_statement *at = plan->kernel->body.first; at; at = at->next) {
        struct ptx_cursor before = ptx_before(module, at);
        if (is_mark(at, CHECKPOINT_MARK))
            ptx_emit(&before, "$ck_checkpoint%u:", at->index);
    }
    return analyse(plan, error) && has_room_in_shared(plan, error);
}

static bool write_copy(struct checkpoint_plan *plan, bool may_alias, struct error *error)
{
    plan->may_alias = may_alias;
    if (!plan->is_marked && !(place_checkpoints(plan, error) && analyse(plan, error)))
        return false;
    plan->is_dry_at_first = plan->detector == DETECT_DUPLICATE && !has_undo_log(plan);
    return add_gates(plan, error) && ptx_edits_succeeded(plan->module, error);
}

static struct ptx_function *copy_kernel(const struct checkpoint_plan *plan, const char *suffix)
{
    return ptx_copy_kernel(plan->module, plan->kernel,
                           ptx_text(plan->module, "%s%s", plan->kernel->name, suffix), "");
}

static enum log_use log_use_of(const struct checkpoint_plan *plan)
{
    const bool always = plan->has_effect[EFFECT_UNDONE] || plan->has_effect[EFFECT_DEFERRED];
    if (plan->has_effect[EFFECT_UNDONE_IF_ALIASED])
        return always ? LOGS_SOME : LOGS_IF_ALIASED;
    return always ? LOGS_ALWAYS : LOGS_NEVER;
}

/* Returns the kernel's note, or NULL. */
static const char *protect(struct checkpoint_plan *plan, struct error *error)
{
    struct ptx_module *module = plan->module;
    if (!prepare(plan, error))
        return NULL;
    const char *remark = plan->dropped
                             ? ptx_text(module,
                                        "only some threads may reach the checkpoint at %s, so the "
                                        "next one commits its work",
                                        place_of(module, plan->dropped))
                             : "";
    if (!plan->is_marked && plan->deferred)
        copy_kernel(plan, UNPROTECTED_SUFFIX);
    struct ptx_function *twin = has_twin(plan) ? copy_kernel(plan, UNLOGGED_SUFFIX) : NULL;
    if (!write_copy(plan, true, error))
        return NULL;
    const char *note =
        ptx_text(module, "protected %s %d %u %d %" PRIx64 " %" PRIx64 " %" PRIx64 " %u",
                 plan->kernel->name, plan->detector, plan->checkpoint_count, log_use_of(plan),
                 plan->read, plan->written, plan->deferred, plan->thread_bytes);
    plan->kernel = twin;
    if (twin && !(analyse(plan, error) && write_copy(plan, false, error)))
        return NULL;
    return ptx_text(module, "%s %u %s", note, plan->thread_bytes, remark);
}

static void take_kernel(struct pass *pass, struct ptx_function *kernel, uint32_t marks)
{
    struct ptx_module *module = pass->module;
    const bool is_marked = marks & (HAS_CHECKPOINT | HAS_ASSERTION);
    struct checkpoint_plan plan = {.module = module,
                                   .kernel = kernel,
                                   .detector = pass->options->detector,
                                   .is_marked = is_marked,
                                   .watches_damage = pass->watches_damage};
    if (plan.detector == DETECT_BY_KERNEL)
        plan.detector = marks & HAS_ASSERTION ? DETECT_ASSERT : DETECT_DUPLICATE;
    ptx_hoist_variables(module, kernel, true);
    const struct ptx_list as_it_came = kernel->body;
    struct error reason;
    const char *note = protect(&plan, &reason);
    if (!note) {
        note = ptx_text(module, "%s %s %s%s%s", is_marked ? "refused" : "unprotected", kernel->name,
                        plan.obstacle ? place_of(module, plan.obstacle) : "",
                        plan.obstacle ? ": " : "", reason.message);
        kernel->body = as_it_came;
        ptx_renumber(kernel);
    }
    plan_clear(&plan);
    ptx_add_comment(module, ptx_text(module, "// %s", note));
}

/* It names labels and variables that flattening has renamed. Line information stays. */
static void drop_debug_information(struct ptx_module *module)
{
    for (struct ptx_statement *at = module->statements.first; at && module->has_debug_info;
         at = at->next) {
        const char *debug = at->kind == PTX_DIRECTIVE ? strstr(at->text, "debug") : NULL;
        if (debug && strncmp(at->text, ".target", strlen(".target")) == 0)
            at->text = ptx_text(module, "%.*s", (int)strcspn(at->text, ","), at->text);
        else if (debug && strncmp(at->text, ".section", strlen(".section")) == 0 &&
                 strncmp(debug, "debug_str", strlen("debug_str")) != 0)
            at->text = "";
    }
    module->has_debug_info = false;
}

static void prepare_module(struct ptx_module *module)
{
    struct ptx_cursor top = ptx_at_top(module);
    ptx_require_version(module, OLDEST_USABLE_VERSION);
    drop_debug_information(module);
    ptx_emit(&top, ".shared .align 16 .b8 " BLOCK_SYMBOL "[%zu];", sizeof(struct block_state));
    ptx_emit(&top, ".shared .align 8 .b8 " ROLLS_SYMBOL "[%d];", ROLLS_BYTES);
    if (!ptx_find_variable(module, BACKUPS_SYMBOL))
        ptx_emit(&top, ".visible .global .align 8 .u64 " BACKUPS_SYMBOL ";");
    ptx_add_comment(module, NOTES_MARK);
}

enum pass_result add_checkpoints(struct ptx_module *module, const struct checkpointing *options,
                                 struct error *error)
{
    struct pass pass = {.module = module, .options = options};
    if (!find_marks(&pass)) {
        graph_free(&pass.calls);
        error_set(error, "out of memory for the PTX");
        return PASS_FAILED;
    }
    const bool is_rewritten = ptx_find_variable(module, BLOCK_SYMBOL);
    const unsigned count = module->function_count;
    bool changed = false;
    for (struct ptx_function *each = module->functions; each && !is_rewritten; each = each->next) {
        const uint32_t marks = each->index < count ? pass.calls.marks[each->index] : 0;
        if (each->index >= count || !each->is_kernel || !each->is_defined ||
            (!marks && options->scope != CHECKPOINT_AUTO))
            continue;
        if (!changed)
            prepare_module(module);
        changed = true;
        if (marks != REPORTS_DAMAGE)
            take_kernel(&pass, each, marks);
    }
    graph_free(&pass.calls);
    if (!ptx_edits_succeeded(module, error))
        return PASS_FAILED;
    if (!changed)
        error_set(error, "the module has no kernel to protect");
    return changed ? PASS_CHANGED : PASS_NOTHING_TO_DO;
}
