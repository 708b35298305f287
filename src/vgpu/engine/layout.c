/* Gives every variable of a module its address. */
#include <stdlib.h>
#include <string.h>

#include "vgpu/engine/module.h"

enum {
    FRAME_ALIGNMENT = 16,
    DYNAMIC_SHARED_ALIGNMENT = 16,
    /* Sizes stop growing here: far past every limit, and far from overflowing. */
    TOO_LARGE = 1 << 30,
    VARIABLE_GIB = 2,         /* as much as a host program can declare */
    VARIABLE_OVERHEAD = 4096, /* the gap after each */
};

/* Places the variable at or after *end, which it moves past it. */
static void place(struct vgpu_module *module, const struct ptx_variable *variable, uint64_t *end)
{
    uint64_t alignment = variable->alignment < TOO_LARGE ? variable->alignment : TOO_LARGE;
    uint64_t start = align_up(*end, alignment);
    module->addresses[variable->index] = start;
    *end = variable->size < TOO_LARGE && start + variable->size < TOO_LARGE ? start + variable->size
                                                                            : TOO_LARGE;
}

static bool is_static_shared(const struct ptx_variable *variable)
{
    return variable->space == PTX_SPACE_SHARED && variable->size;
}

static bool has_storage(const struct ptx_variable *variable)
{
    return variable->space == PTX_SPACE_GLOBAL || variable->space == PTX_SPACE_CONST;
}

static const struct ptx_variable *variable_in(const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_ADDRESS)
        operand = operand->elements;
    return operand->kind == PTX_OPERAND_VARIABLE ? operand->variable : NULL;
}

/* Places the shared variables that the function names, unless `placed` has them. Returns the
 * alignment that its dynamic shared memory needs. */
static uint64_t place_shared(struct vgpu_module *module, const struct ptx_function *function,
                             bool *placed, uint64_t *end)
{
    uint64_t alignment = DYNAMIC_SHARED_ALIGNMENT;
    for (const struct ptx_statement *at = function->body.first; at; at = at->next) {
        for (unsigned i = 0; at->kind == PTX_INSTRUCTION && i < at->operand_count; i++) {
            const struct ptx_variable *variable = variable_in(&at->operands[i]);
            if (!variable || variable->space != PTX_SPACE_SHARED || placed[variable->index])
                continue;
            if (is_static_shared(variable)) {
                placed[variable->index] = true;
                place(module, variable, end);
            } else if (variable->alignment > alignment && variable->alignment < TOO_LARGE) {
                alignment = variable->alignment;
            }
        }
    }
    return alignment;
}

static bool allocate_variables(struct vgpu_module *module, const struct ptx_variable *list,
                               struct error *error)
{
    for (const struct ptx_variable *variable = list; variable; variable = variable->next) {
        if (!has_storage(variable) || variable->linkage == PTX_LINK_EXTERN)
            continue;
        char *storage = vgpu_allocate(variable->size, NULL);
        if (!storage)
            return error_set(error, "no memory for the variable %s", variable->name);
        module->addresses[variable->index] = (uintptr_t)storage;
        if (variable->initial_size)
            memcpy(storage, variable->initial, variable->initial_size);
    }
    return true;
}

static void relocate(struct vgpu_module *module, const struct ptx_variable *variable)
{
    char *storage = (char *)module->addresses[variable->index];
    for (const struct ptx_relocation *at = variable->relocations; at && storage; at = at->next) {
        const struct ptx_operand *target = &at->target;
        uint64_t address = 0;
        if (target->kind == PTX_OPERAND_FUNCTION)
            address = function_address(target->function);
        else if (target->kind == PTX_OPERAND_VARIABLE)
            address = module->addresses[target->variable->index] + (uint64_t)target->value;
        address >>= at->shift;
        memcpy(storage + at->offset, &address,
               at->size < sizeof address ? at->size : sizeof address);
    }
}

static void visit_stored(struct vgpu_module *module,
                         void (*visit)(struct vgpu_module *, const struct ptx_variable *))
{
    const struct ptx_function *function = module->source->functions;
    const struct ptx_variable *variable = module->source->variables;
    while (variable || function) {
        if (!variable) {
            variable = function->variables;
            function = function->next;
            continue;
        }
        if (has_storage(variable))
            visit(module, variable);
        variable = variable->next;
    }
}

static void count_bytes(struct vgpu_module *module, const struct ptx_variable *variable)
{
    if (variable->linkage == PTX_LINK_EXTERN)
        return;
    module->variable_bytes += variable->size + VARIABLE_OVERHEAD;
    if (variable->space == PTX_SPACE_CONST)
        module->constant_bytes += variable->size;
}

static bool check_sizes(struct vgpu_module *module, struct error *error)
{
    visit_stored(module, count_bytes);
    if (module->constant_bytes > VGPU_CONSTANT_BYTES)
        return error_set(error, "the module has %zu bytes of constants, over the limit of %d",
                         module->constant_bytes, VGPU_CONSTANT_BYTES);
    if (module->variable_bytes > (size_t)VARIABLE_GIB << 30)
        return error_set(error, "the module's variables take more than the limit of %d GiB",
                         VARIABLE_GIB);
    return true;
}

bool layout_module(struct vgpu_module *module, struct error *error)
{
    const struct ptx_module *source = module->source;
    module->addresses = calloc(source->variable_count + 1, sizeof *module->addresses);
    module->is_common = calloc(source->variable_count + 1, sizeof *module->is_common);
    if (!module->addresses || !module->is_common)
        return error_set(error, "no memory for the module");
    if (!check_sizes(module, error) || !allocate_variables(module, source->variables, error))
        return false;
    module->common_end = VGPU_SHARED_RESERVED;
    for (const struct ptx_function *function = source->functions; function;
         function = function->next) {
        if (!allocate_variables(module, function->variables, error))
            return false;
        if (!function->is_kernel)
            place_shared(module, function, module->is_common, &module->common_end);
    }
    visit_stored(module, relocate);
    return true;
}

static void release(struct vgpu_module *module, const struct ptx_variable *variable)
{
    vgpu_release((void *)module->addresses[variable->index]);
}

void layout_release(struct vgpu_module *module)
{
    if (module->addresses)
        visit_stored(module, release);
    free(module->addresses);
    free(module->is_common);
}

static void place_locals(struct vgpu_module *module, const struct ptx_variable *list, uint64_t *end)
{
    for (const struct ptx_variable *variable = list; variable; variable = variable->next) {
        if (variable->space == PTX_SPACE_LOCAL || variable->space == PTX_SPACE_PARAM)
            place(module, variable, end);
    }
}

void layout_frame(struct function *function)
{
    const struct ptx_function *source = function->source;
    uint64_t end = 0;
    if (!source->is_kernel) {
        place_locals(function->module, source->results, &end);
        place_locals(function->module, source->parameters, &end);
    }
    place_locals(function->module, source->variables, &end);
    function->local_bytes = (uint32_t)align_up(end, FRAME_ALIGNMENT);
}

/* Whether the kernel could touch the shared variables of other functions. */
static bool needs_common(const struct vgpu_module *module, const struct ptx_function *kernel)
{
    for (const struct ptx_statement *at = kernel->body.first; at; at = at->next) {
        if (at->kind != PTX_INSTRUCTION)
            continue;
        if (at->form->opcode == PTX_OP_CALL) {
            const struct ptx_operand *target = ptx_call_parts(at).target;
            if (target->kind != PTX_OPERAND_FUNCTION ||
                target->function->linkage != PTX_LINK_EXTERN)
                return true;
        }
        for (unsigned i = 0; i < at->operand_count; i++) {
            const struct ptx_variable *variable = variable_in(&at->operands[i]);
            if (variable && module->is_common[variable->index])
                return true;
        }
    }
    return false;
}

static bool layout_shared(struct vgpu_kernel *kernel)
{
    struct vgpu_module *module = kernel->function->module;
    const struct ptx_function *source = kernel->function->source;
    size_t size = (module->source->variable_count + 1) * sizeof(bool);
    bool *placed = malloc(size);
    if (!placed)
        return false;
    memcpy(placed, module->is_common, size);
    uint64_t end = needs_common(module, source) ? module->common_end : VGPU_SHARED_RESERVED;
    uint64_t alignment = place_shared(module, source, placed, &end);
    kernel->info.shared_bytes = end - VGPU_SHARED_RESERVED;
    kernel->dynamic_shared_start = (uint32_t)align_up(end, alignment);
    free(placed);
    return true;
}

bool layout_kernel(struct vgpu_kernel *kernel)
{
    struct vgpu_module *module = kernel->function->module;
    const struct ptx_function *source = kernel->function->source;
    struct vgpu_parameter *parameters = calloc(source->parameter_count + 1, sizeof *parameters);
    if (!parameters)
        return false;
    uint64_t end = 0;
    for (const struct ptx_variable *at = source->parameters; at; at = at->next) {
        place(module, at, &end);
        parameters[kernel->info.parameter_count++] =
            (struct vgpu_parameter){module->addresses[at->index], at->size};
    }
    kernel->info.parameters = parameters;
    kernel->info.parameter_bytes = end;
    return layout_shared(kernel);
}

bool module_holds_constant(const struct vgpu_module *module, uint64_t address)
{
    for (const struct ptx_variable *at = module->source->variables; at; at = at->next) {
        if (at->space == PTX_SPACE_CONST && address - module->addresses[at->index] < at->size)
            return true;
    }
    return false;
}
