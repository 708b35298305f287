/* A function that reads the index gets a twin that takes it as a parameter. Shared memory would be
 * simpler, but a kernel may be using all of that. */
#include "passes/remap_calls.h"

#include <stdlib.h>

#include "passes/block_traits.h"
#include "passes/plan.h"
#include "ptx/copy.h"

#define PARAMETER "cushion_index"
#define INDEX_NAMED(name) ".param .align 4 .b8 " name "[24]"

static const char *name_of_twin(void *context, struct ptx_function *model)
{
    struct index_carrier *carrier = context;
    struct ptx_module *module = carrier->calls.module;
    struct ptx_function **twin = &carrier->twins[model->index];
    if (!*twin) {
        *twin = ptx_declare_twin(module, model, ptx_text(module, "%s$indexed", model->name),
                                 INDEX_NAMED(PARAMETER));
        if (!*twin)
            return "";
        carrier->models[carrier->declared++] = model;
    }
    return (*twin)->name;
}

bool carrier_open(struct index_carrier *carrier, struct ptx_module *module, const uint32_t *traits)
{
    const size_t count = module->function_count + 1;
    *carrier = (struct index_carrier){
        .calls = {.module = module, .registers = "%cushion_call_", .name_of_twin = name_of_twin},
        .traits = traits,
        .function_count = module->function_count,
        .twins = (struct ptx_function **)calloc(count, sizeof(struct ptx_function *)),
        .models = (struct ptx_function **)calloc(count, sizeof(struct ptx_function *))};
    if (!carrier->twins || !carrier->models || !twin_calls_find_targets(&carrier->calls))
        carrier->calls.failure = "out of memory for the PTX";
    return !carrier->calls.failure;
}

struct ptx_cursor declare_index(struct ptx_module *module, struct ptx_function *function)
{
    struct ptx_cursor start = ptx_at_start(module, function);
    ptx_emit(&start,
             ".reg .b32 %%cushion_read, %%cushion_index<%d>;"
             ".reg .b64 %%cushion_call_w<2>; .reg .pred %%cushion_call_p;",
             INDEX_COMPONENTS);
    return start;
}

static void redirect_reads(struct ptx_module *module, struct ptx_statement *instruction)
{
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const int component = index_component(&instruction->operands[i]);
        if (component < 0)
            continue;
        struct ptx_cursor cursor = ptx_before(module, instruction);
        const struct ptx_statement *read =
            ptx_emit(&cursor, "mov.u32 %%cushion_read, %%cushion_index%d;", component);
        if (!read)
            return;
        instruction->operands[i] = read->operands[0];
        const struct ptx_form *form = instruction->form;
        if (form->opcode == PTX_OP_MOV && ptx_types[form->types[0]].bits == 16)
            ptx_set_mnemonic(module, instruction, "cvt.u16.u32");
    }
}

static bool needs_index(const struct index_carrier *carrier, const struct ptx_function *callee)
{
    const size_t node = callee ? callee->index : carrier->function_count;
    return carrier->traits[node] & (READS_INDEX | CALLEE_READS_INDEX);
}

static void pass_index_on(struct index_carrier *carrier, struct ptx_statement *call)
{
    struct ptx_module *module = carrier->calls.module;
    struct ptx_cursor cursor = ptx_before(module, call);
    const char *name = ptx_text(module, "cushion_passed%u", carrier->names++);
    ptx_emit(&cursor, INDEX_NAMED("%s") ";", name);
    for (int i = 0; i < INDEX_COMPONENTS; i++)
        ptx_emit(&cursor, "st.param.b32 [%s+%d], %%cushion_index%d;", name, 4 * i, i);
    twin_calls_redirect(&carrier->calls, carrier, call,
                        &(struct extra_argument){name, INDEX_NAMED("_")},
                        ptx_text(module, "%s_prototype", name));
}

void carry_index(struct index_carrier *carrier, struct ptx_statement *first)
{
    for (struct ptx_statement *at = first; at && !carrier->calls.failure; at = at->next) {
        if (at->kind != PTX_INSTRUCTION)
            continue;
        redirect_reads(carrier->calls.module, at);
        if (at->form->opcode == PTX_OP_CALL && needs_index(carrier, callee_of(at)))
            pass_index_on(carrier, at);
    }
}

static void define_twin(struct index_carrier *carrier, struct ptx_function *model)
{
    struct ptx_module *module = carrier->calls.module;
    struct ptx_function *twin = carrier->twins[model->index];
    struct error ignored;
    ptx_define_twin(module, twin, model, NULL);
    if (!ptx_edits_succeeded(module, &ignored))
        return;
    struct ptx_statement *body = twin->body.first;
    struct ptx_cursor start = declare_index(module, twin);
    for (int i = 0; i < INDEX_COMPONENTS; i++)
        ptx_emit(&start, "ld.param.b32 %%cushion_index%d, [" PARAMETER "+%d];", i, 4 * i);
    carry_index(carrier, body);
}

bool carrier_close(struct index_carrier *carrier, struct error *error)
{
    for (unsigned i = 0; i < carrier->declared && !carrier->calls.failure; i++)
        define_twin(carrier, carrier->models[i]);
    free((void *)carrier->twins);
    free((void *)carrier->models);
    free((void *)carrier->calls.pointer_targets);
    return carrier->calls.failure ? error_set(error, "%s", carrier->calls.failure)
                                  : ptx_edits_succeeded(carrier->calls.module, error);
}
