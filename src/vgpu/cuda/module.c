/* Loading modules, and finding their functions and variables. */
#include "vgpu/cuda/module.h"

#include <errno.h>

#include "base/file.h"
#include "base/log.h"
#include "vgpu/cuda/linker.h"
#include "vgpu/cuda/task.h"

enum {
    FILE_LIMIT = 1 << 30
};

static void clean_up_module(void *object)
{
    CUmodule module = object;
    if (module->library && module->library->managed_in == module->context)
        module->library->managed_in = NULL;
    if (module->library)
        LL_DELETE2(module->library->modules, module, next_of_library);
    object_destroy_all(&module->owned);
    free((void *)module->functions);
    if (module->code)
        vgpu_module_unload(module->code);
}

static void clean_up_function(void *object)
{
    CUfunction function = object;
    free(function->staged);
}

const struct object_type module_type = {sizeof(struct CUmod_st), clean_up_module};
const struct object_type function_type = {sizeof(struct CUfunc_st), clean_up_function};

void log_load_failure(const struct error *error)
{
    log_message("the virtual GPU cannot load a module: %s", error->message);
}

CUresult ptx_from_image(const void *image, size_t size, struct image_ptx *ptx)
{
    REQUIRE(image);
    struct error error;
    enum image_status status = image_extract_linked_ptx(image, size, ARCHITECTURE, ptx, &error);
    if (status == IMAGE_HAS_PTX)
        return CUDA_SUCCESS;
    if (status == IMAGE_NO_PTX) {
        refuse_work("the virtual GPU cannot load a module: %s", error.message);
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    }
    log_load_failure(&error);
    return CUDA_ERROR_INVALID_IMAGE;
}

CUresult ptx_from_file(const char *path, struct image_ptx *ptx)
{
    REQUIRE(path);
    size_t size;
    struct error error;
    char *image = file_read(path, FILE_LIMIT, &size, &error);
    if (!image)
        return errno == EFBIG ? CUDA_ERROR_INVALID_IMAGE : CUDA_ERROR_FILE_NOT_FOUND;
    CUresult status = ptx_from_image(image, size, ptx);
    free(image);
    return status;
}

static CUresult load(CUmodule module, const char *ptx, size_t size)
{
    struct error error;
    if (ptx && !(module->code = vgpu_module_load(module->context->engine, ptx, size, &error))) {
        log_load_failure(&error);
        return CUDA_ERROR_INVALID_PTX;
    }
    module->function_count = ptx ? vgpu_module_kernel_count(module->code) : 1;
    REQUIRE_MEMORY(module->functions =
                       (CUfunction *)calloc(module->function_count + 1, sizeof(CUfunction)));
    for (unsigned i = 0; i < module->function_count; i++) {
        CUfunction function = module->functions[i] = object_create(&function_type, &module->owned);
        REQUIRE_MEMORY(function);
        function->module = module;
        function->index = i;
        function->code = ptx ? vgpu_module_kernel_at(module->code, i) : NULL;
    }
    return CUDA_SUCCESS;
}

CUresult module_create(CUcontext context, const char *ptx, size_t size, CUmodule *result)
{
    CUmodule module = object_create(&module_type, &context->full->owned);
    REQUIRE_MEMORY(module);
    module->context = context->full;
    CUresult status = load(module, ptx, size);
    if (status == CUDA_SUCCESS)
        *result = module;
    else
        object_destroy(module);
    return status;
}

static CUresult load_and_free(CUcontext context, struct image_ptx *ptx, CUmodule *module)
{
    CUresult status =
        module ? module_create(context, ptx->text, ptx->size, module) : CUDA_ERROR_INVALID_VALUE;
    free(ptx->text);
    return status;
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    ENTER_CONTEXT();
    struct image_ptx ptx;
    TRY(ptx_from_file(path, &ptx));
    return load_and_free(context, &ptx, module);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER_CONTEXT();
    struct image_ptx ptx;
    TRY(ptx_from_image(image, IMAGE_SIZE_UNKNOWN, &ptx));
    return load_and_free(context, &ptx, module);
}
SAME_AS(cuModuleLoadData, cuModuleLoadFatBinary);

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    TRY(jit_clear_logs(count, options, values));
    return cuModuleLoadData(module, image);
}

#define ENTER_MODULE(module)                                                                       \
    ENTER();                                                                                       \
    REQUIRE_HANDLE(module, module_type)

CUresult cuModuleUnload(CUmodule module)
{
    ENTER_MODULE(module);
    if (module->library)
        return CUDA_ERROR_NOT_PERMITTED;
    tasks_drain_work(module->context);
    REQUIRE_HANDLE(module, module_type);
    object_destroy(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER_MODULE(module);
    REQUIRE(name);
    for (unsigned i = 0; i < module->function_count; i++)
        if (strcmp(function_name(module->functions[i]), name) == 0)
            return ANSWER(function, module->functions[i]);
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule module)
{
    ENTER_MODULE(module);
    return ANSWER(count, module->function_count);
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned count, CUmodule module)
{
    ENTER_MODULE(module);
    REQUIRE(functions);
    for (unsigned i = 0; i < count && i < module->function_count; i++)
        functions[i] = module->functions[i];
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    ENTER_MODULE(module);
    REQUIRE(name && (address || size));
    size_t unasked;
    void *variable =
        module->code ? vgpu_module_variable(module->code, name, size ? size : &unasked) : NULL;
    if (!variable)
        return CUDA_ERROR_NOT_FOUND;
    if (address)
        *address = (CUdeviceptr)variable;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    return ANSWER(mode, CU_MODULE_LAZY_LOADING);
}
