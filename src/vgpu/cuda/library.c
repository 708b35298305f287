/* Libraries and their kernels, which load into a context when it first needs them. */
#include "ptx/fatbin.h"
#include "vgpu/cuda/module.h"
#include "vgpu/cuda/task.h"

static CUcontext spare;

static void clean_up_kernel(void *object)
{
    CUkernel kernel = object;
    free(kernel->name);
    for (size_t i = 0; i < COUNT_OF(kernel->settings); i++)
        free(kernel->settings[i]);
}

static void clean_up_library(void *object)
{
    CUlibrary library = object;
    while (library->modules)
        object_destroy(library->modules);
    object_destroy_all(&library->owned);
    free((void *)library->kernels);
    free(library->ptx);
}

const struct object_type kernel_type = {sizeof(struct CUkern_st), clean_up_kernel};
const struct object_type library_type = {sizeof(struct CUlib_st), clean_up_library};

static CUresult refuse_second_copy(void)
{
    log_unsupported("__managed__ variables that more than one context uses");
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult module_in(CUlibrary library, CUcontext context, CUmodule *result)
{
    CUmodule module;
    LL_SEARCH_SCALAR2(library->modules, module, context, context->full, next_of_library);
    if (module)
        return ANSWER(result, module);
    if (library->managed_in)
        return refuse_second_copy();
    TRY(module_create(context, library->ptx, library->ptx_size, &module));
    module->library = library;
    LL_PREPEND2(library->modules, module, next_of_library);
    return ANSWER(result, module);
}

/* A library can be asked about its kernels with no context current; then it loads into a spare. */
static CUresult any_module(CUlibrary library, CUmodule *module)
{
    CUcontext context;
    if (library->modules)
        return ANSWER(module, library->modules);
    if (context_find(NULL, &context) == CUDA_SUCCESS)
        return module_in(library, context, module);
    struct device *device;
    TRY(device_get(0, &device));
    if (!spare || !spare->active)
        TRY(context_create(device, 0, &spare));
    return module_in(library, spare, module);
}

static CUresult name_kernels(CUlibrary library)
{
    CUmodule module;
    if (library->kernels)
        return CUDA_SUCCESS;
    TRY(any_module(library, &module));
    CUkernel *kernels = (CUkernel *)calloc(module->function_count + 1, sizeof(CUkernel));
    REQUIRE_MEMORY(kernels);
    for (unsigned i = 0; i < module->function_count; i++) {
        CUkernel kernel = kernels[i] = object_create(&kernel_type, &library->owned);
        if (!kernel || !(kernel->name = strdup(function_name(module->functions[i])))) {
            free((void *)kernels);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
        kernel->library = library;
        kernel->index = i;
    }
    library->kernels = kernels;
    library->kernel_count = module->function_count;
    return CUDA_SUCCESS;
}

CUresult function_get(const void *handle, CUcontext context, CUfunction *function)
{
    if (object_is(handle, &kernel_type)) {
        const struct CUkern_st *kernel = handle;
        CUmodule module;
        TRY(module_in(kernel->library, context, &module));
        return ANSWER(function, module->functions[kernel->index]);
    }
    REQUIRE_HANDLE(handle, function_type);
    *function = (CUfunction)handle;
    return (*function)->module->context == context->full ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult kernel_any_function(CUkernel kernel, CUfunction *function)
{
    CUmodule module;
    REQUIRE_HANDLE(kernel, kernel_type);
    TRY(any_module(kernel->library, &module));
    return ANSWER(function, module->functions[kernel->index]);
}

CUkernel function_kernel(CUfunction function)
{
    CUlibrary library = function->module->library;
    return library && name_kernels(library) == CUDA_SUCCESS ? library->kernels[function->index]
                                                            : NULL;
}

/* Takes over the PTX. */
static CUresult create(CUlibrary *result, struct image_ptx ptx)
{
    CUlibrary library = result ? object_create(&library_type, NULL) : NULL;
    if (!library) {
        free(ptx.text);
        return result ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    }
    library->ptx = ptx.text;
    library->ptx_size = ptx.size;
    return ANSWER(result, library);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count)
{
    ENTER();
    REQUIRE(count == 0 || (options && values));
    TRY(jit_clear_logs(jit_count, jit_options, jit_values));
    struct image_ptx ptx;
    TRY(ptx_from_image(image, IMAGE_SIZE_UNKNOWN, &ptx));
    return create(library, ptx);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_count, CUlibraryOption *options,
                               void **values, unsigned count)
{
    ENTER();
    REQUIRE(count == 0 || (options && values));
    TRY(jit_clear_logs(jit_count, jit_options, jit_values));
    struct image_ptx ptx;
    TRY(ptx_from_file(path, &ptx));
    return create(library, ptx);
}

CUresult cushionVirtualHostKernel(CUkernel *kernel, const struct host_kernel *description)
{
    ENTER();
    CUlibrary library;
    TRY(create(&library, (struct image_ptx){0}));
    library->host = description;
    library->host_parameter.size = description->argument_size;
    library->host_info = (struct vgpu_kernel_info){.name = description->name,
                                                   .parameters = &library->host_parameter,
                                                   .parameter_count = 1,
                                                   .parameter_bytes = description->argument_size,
                                                   .max_threads = VGPU_THREADS_PER_BLOCK};
    return cuLibraryGetKernel(kernel, library, description->name);
}

#define ENTER_LIBRARY(library)                                                                     \
    ENTER();                                                                                       \
    REQUIRE_HANDLE(library, library_type)

CUresult cuLibraryUnload(CUlibrary library)
{
    ENTER_LIBRARY(library);
    if (library->modules)
        tasks_drain_work(NULL);
    REQUIRE_HANDLE(library, library_type);
    object_destroy(library);
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    ENTER_LIBRARY(library);
    REQUIRE(name);
    TRY(name_kernels(library));
    for (unsigned i = 0; i < library->kernel_count; i++)
        if (strcmp(library->kernels[i]->name, name) == 0)
            return ANSWER(kernel, library->kernels[i]);
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuLibraryGetKernelCount(unsigned *count, CUlibrary library)
{
    ENTER_LIBRARY(library);
    TRY(name_kernels(library));
    return ANSWER(count, library->kernel_count);
}

CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned count, CUlibrary library)
{
    ENTER_LIBRARY(library);
    REQUIRE(kernels);
    TRY(name_kernels(library));
    for (unsigned i = 0; i < count && i < library->kernel_count; i++)
        kernels[i] = library->kernels[i];
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    ENTER_CONTEXT();
    REQUIRE_HANDLE(library, library_type);
    return module_in(library, context, module);
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name)
{
    CUmodule module;
    TRY(cuLibraryGetModule(&module, library));
    return cuModuleGetGlobal_v2(address, size, module, name);
}

/* Each context has its own copy of a library's variables, where CUDA shares a managed one. */
CUresult cuLibraryGetManaged(CUdeviceptr *address, size_t *size, CUlibrary library,
                             const char *name)
{
    ENTER_CONTEXT();
    TRY(cuLibraryGetGlobal(address, size, library, name));
    for (CUmodule module = library->modules; module; module = module->next_of_library)
        if (module->context != context->full && module->context != spare)
            return refuse_second_copy();
    library->managed_in = context->full;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    ENTER_CONTEXT();
    REQUIRE_HANDLE(kernel, kernel_type);
    return function_get(kernel, context, function);
}

CUresult cuKernelGetLibrary(CUlibrary *library, CUkernel kernel)
{
    ENTER();
    REQUIRE_HANDLE(kernel, kernel_type);
    return ANSWER(library, kernel->library);
}

CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
    ENTER();
    REQUIRE_HANDLE(kernel, kernel_type);
    return ANSWER(name, kernel->name);
}
