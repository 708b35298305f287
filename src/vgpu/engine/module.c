/* Loads modules and answers questions about them. Functions are translated on first use. */
#include <stdlib.h>

#include "vgpu/engine/device.h"

enum {
    MIN_REGISTERS = 16,
    MAX_REGISTERS = VGPU_REGISTERS_PER_SM / VGPU_THREADS_PER_BLOCK,
};

static bool check_target(const struct ptx_module *source, struct error *error)
{
    const unsigned own = 10 * VGPU_CAPABILITY_MAJOR + VGPU_CAPABILITY_MINOR;
    return source->architecture <= own ||
           error_set(error, "the PTX is for sm_%u; build it with nvcc -arch=sm_%u",
                     source->architecture, own);
}

static bool index_functions(struct vgpu_module *module, struct error *error)
{
    size_t count = module->source->function_count + 1;
    module->functions = calloc(count, sizeof *module->functions);
    module->kernels = calloc(count, sizeof *module->kernels);
    module->kernel_of = calloc(count, sizeof *module->kernel_of);
    if (!module->functions || !module->kernels || !module->kernel_of)
        return error_set(error, "no memory for the module");
    for (const struct ptx_function *source = module->source->functions; source;
         source = source->next) {
        struct function *function = &module->functions[source->index];
        function->module = module;
        function->source = source;
        if (source->is_kernel && source->is_defined) {
            module->kernel_of[source->index] = module->kernel_count;
            module->kernels[module->kernel_count++].function = function;
        }
    }
    return true;
}

struct vgpu_module *vgpu_module_load(struct vgpu_device *device, const char *ptx, size_t size,
                                     struct error *error)
{
    struct vgpu_module *module = calloc(1, sizeof *module);
    if (!module) {
        error_set(error, "no memory for the module");
        return NULL;
    }
    pthread_mutex_init(&module->lock, NULL);
    module->vectors = device->config.vectors;
    module->source = ptx_parse(ptx, size, error);
    if (module->source && check_target(module->source, error) && index_functions(module, error) &&
        layout_module(module, error))
        return module;
    vgpu_module_unload(module);
    return NULL;
}

void vgpu_module_unload(struct vgpu_module *module)
{
    for (unsigned i = 0; i < module->kernel_count; i++)
        free((void *)module->kernels[i].info.parameters);
    for (unsigned i = 0; module->source && module->functions && i < module->source->function_count;
         i++)
        translation_free(&module->functions[i]);
    if (module->source) {
        layout_release(module);
        ptx_free(module->source);
    }
    pthread_mutex_destroy(&module->lock);
    free(module->functions);
    free(module->kernels);
    free(module->kernel_of);
    free(module);
}

unsigned vgpu_module_kernel_count(const struct vgpu_module *module)
{
    return module->kernel_count;
}

struct vgpu_kernel *vgpu_module_kernel_at(struct vgpu_module *module, unsigned index)
{
    return index < module->kernel_count ? &module->kernels[index] : NULL;
}

struct vgpu_kernel *vgpu_module_kernel(struct vgpu_module *module, const char *name)
{
    const struct ptx_function *source = ptx_find_function(module->source, name);
    if (!source || !source->is_kernel || !source->is_defined)
        return NULL;
    return &module->kernels[module->kernel_of[source->index]];
}

void *vgpu_module_variable(struct vgpu_module *module, const char *name, size_t *size)
{
    const struct ptx_variable *variable = ptx_find_variable(module->source, name);
    if (!variable || (variable->space != PTX_SPACE_GLOBAL && variable->space != PTX_SPACE_CONST))
        return NULL;
    if (size)
        *size = variable->size;
    return (void *)module->addresses[variable->index];
}

struct function *module_function_at(struct vgpu_module *module, uint64_t address)
{
    uint64_t offset = address - CODE_WINDOW;
    if (offset % FUNCTION_SPACING || offset / FUNCTION_SPACING >= module->source->function_count)
        return NULL;
    const struct ptx_function *source = module->functions[offset / FUNCTION_SPACING].source;
    return &module->functions[(source->alias_of ? source->alias_of : source)->index];
}

static struct vgpu_dim dim_of(const unsigned sizes[3])
{
    return (struct vgpu_dim){sizes[0], sizes[1], sizes[2]};
}

static unsigned limit_to(unsigned value, uint64_t limit)
{
    return limit && limit < value ? (unsigned)limit : value;
}

/* Only ptxas knows the real count. This one honours what the kernel asks for, and never stands in
 * the way of a launch. */
static unsigned estimate_registers(const struct function *function, unsigned max_threads)
{
    const struct ptx_function *source = function->source;
    unsigned registers = (function->bank_bytes[WIDTH_32] + function->bank_bytes[WIDTH_64]) /
                         register_bytes(WIDTH_32);
    registers = limit_to(limit_to(registers, MAX_REGISTERS), source->max_registers);
    if (source->min_blocks)
        registers = limit_to(registers, VGPU_REGISTERS_PER_SM / source->min_blocks /
                                            align_up(max_threads, LANES) / 8 * 8);
    return registers < MIN_REGISTERS ? MIN_REGISTERS : registers;
}

static void describe(struct vgpu_kernel *kernel)
{
    const struct function *function = kernel->function;
    const struct ptx_function *source = function->source;
    const unsigned *bound = source->max_threads[0] ? source->max_threads : source->required_threads;
    struct vgpu_kernel_info *info = &kernel->info;
    info->name = source->name;
    info->local_bytes = function->local_bytes;
    info->constant_bytes = function->module->constant_bytes;
    info->max_threads = limit_to(VGPU_THREADS_PER_BLOCK, (uint64_t)bound[0] * bound[1] * bound[2]);
    info->registers = estimate_registers(function, info->max_threads);
    info->ptx_target = function->module->source->architecture;
    info->required_block = dim_of(source->required_threads);
    info->required_cluster = dim_of(source->cluster);
}

static void prepare(struct function *function)
{
    struct vgpu_module *module = function->module;
    layout_frame(function);
    if (!function->source->is_kernel) {
        translate(function);
        return;
    }
    struct vgpu_kernel *kernel = &module->kernels[module->kernel_of[function->source->index]];
    if (layout_kernel(kernel))
        translate(function);
    describe(kernel);
}

bool function_prepare(struct function *function)
{
    if (!function->translated) {
        pthread_mutex_lock(&function->module->lock);
        if (!function->translated)
            prepare(function);
        function->translated = true;
        pthread_mutex_unlock(&function->module->lock);
    }
    return function->ops;
}

const char *vgpu_kernel_name(const struct vgpu_kernel *kernel)
{
    return kernel->function->source->name;
}

const struct vgpu_kernel_info *vgpu_kernel_info(struct vgpu_kernel *kernel)
{
    function_prepare(kernel->function);
    return &kernel->info;
}
