/* The driver API alone: entry points, contexts, and every way to load and launch code. */
#define CUDA_ENABLE_DEPRECATED
#include <dlfcn.h>

#include "cases.cuh"

static const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                          ".visible .global .u32 sum = 100;\n"
                          ".visible .entry add(.param .u8 small, .param .u64 large) {\n"
                          "  .reg .u32 a, b;\n"
                          "  ld.param.u8 a, [small];\n"
                          "  ld.param.u32 b, [large];\n"
                          "  add.u32 a, a, b;\n"
                          "  red.global.add.u32 [sum], a;\n"
                          "}\n";

static CUcontext new_context(void)
{
    CUcontext context;
    OK(cuInit(0));
    OK(cuCtxCreate(&context, NULL, 0, 0));
    return context;
}

static void *exported(const char *symbol)
{
    void *address = dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
    TRUE(address);
    return address;
}

static void *look_up(const char *name, int version, cuuint64_t flags = 0)
{
    void *address = NULL;
    cuGetProcAddress(name, &address, version, flags, NULL);
    return address;
}

static void entry_points_follow_version_and_flags(void)
{
    const cuuint64_t per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    TRUE(look_up("cuCtxCreate", 3020) == exported("cuCtxCreate_v2"));
    TRUE(look_up("cuCtxCreate", 12000) == exported("cuCtxCreate_v3"));
    TRUE(look_up("cuCtxCreate", 13000) == exported("cuCtxCreate_v4"));
    TRUE(look_up("cuMemcpyDtoD", 13000) == exported("cuMemcpyDtoD_v2"));
    TRUE(look_up("cuMemcpyDtoD", 13000, per_thread) == exported("cuMemcpyDtoD_v2_ptds"));
    TRUE(look_up("cuLaunchKernel", 7000, per_thread) == exported("cuLaunchKernel_ptsz"));
    TRUE(look_up("cuMemAlloc", 13000, per_thread) == exported("cuMemAlloc_v2"));
    TRUE(look_up("cuGetProcAddress", 11030) == exported("cuGetProcAddress"));
    TRUE(!look_up("cuLaunchKernel", 6000, per_thread));
    TRUE(!look_up("cuGreenCtxCreate", 12000));
    TRUE(!look_up("cuNoSuchCall", 13000));
}

static void contexts_stack(void)
{
    CUdeviceptr memory;
    CUcontext popped;
    EQUAL(cuMemAlloc(&memory, 1), CUDA_ERROR_NOT_INITIALIZED);
    CUcontext first = new_context(), second = new_context();
    OK(cuCtxPopCurrent(&popped));
    TRUE(popped == second);
    OK(cuCtxGetCurrent(&popped));
    TRUE(popped == first);
    OK(cuCtxDestroy(first));
    EQUAL(cuMemAlloc(&memory, 1), CUDA_ERROR_INVALID_CONTEXT);
}

static void primary_context_ends_with_its_last_release(void)
{
    CUcontext context;
    unsigned flags;
    int active;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    for (int left = 1; left >= 0; left--) {
        OK(cuDevicePrimaryCtxRelease(0));
        OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
        EQUAL(active, left);
    }
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

static CUresult add(void *function, unsigned char small, unsigned long long large)
{
    void *arguments[] = {&small, &large};
    return cuLaunchKernel((CUfunction)function, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
}

static unsigned sum_in(CUmodule module)
{
    CUdeviceptr address;
    size_t size;
    unsigned sum;
    OK(cuModuleGetGlobal(&address, &size, module, "sum"));
    EQUAL(size, sizeof sum);
    OK(cuMemcpyDtoH(&sum, address, size));
    return sum;
}

static CUfunction add_in(CUmodule module)
{
    CUfunction function;
    EQUAL(cuModuleGetFunction(&function, module, "absent"), CUDA_ERROR_NOT_FOUND);
    OK(cuModuleGetFunction(&function, module, "add"));
    return function;
}

static const char *ptx_file(void)
{
    FILE *file = fopen("add.ptx", "w");
    TRUE(file && fputs(ptx, file) >= 0 && fclose(file) == 0);
    return "add.ptx";
}

static void modules_load_every_way(void)
{
    CUmodule modules[4];
    CUlinkState link;
    void *linked;
    size_t size;
    new_context();
    OK(cuModuleLoadData(&modules[0], ptx));
    OK(cuModuleLoadDataEx(&modules[1], ptx, 0, NULL, NULL));
    OK(cuModuleLoad(&modules[2], ptx_file()));
    OK(cuLinkCreate(0, NULL, NULL, &link));
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)ptx, sizeof ptx, "add", 0, NULL, NULL));
    OK(cuLinkComplete(link, &linked, &size));
    OK(cuModuleLoadData(&modules[3], linked));
    OK(cuLinkDestroy(link));
    for (unsigned i = 0; i < 4; i++) {
        OK(add(add_in(modules[i]), 20, i));
        EQUAL(sum_in(modules[i]), 120 + i);
        OK(cuModuleUnload(modules[i]));
    }
    EQUAL(cuModuleLoad(&modules[0], "absent.ptx"), CUDA_ERROR_FILE_NOT_FOUND);
    EQUAL(cuModuleLoadData(&modules[0], ".version 8.0\n.target sm_75\n.entry broken( {"),
          CUDA_ERROR_INVALID_PTX);
}

static void kernel_has_a_function_in_each_context(void)
{
    CUlibrary library;
    CUkernel kernel;
    CUmodule module;
    CUfunction of_first = NULL;
    OK(cuInit(0));
    OK(cuLibraryLoadFromFile(&library, ptx_file(), NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "add"));
    for (unsigned i = 0; i < 2; i++) {
        new_context();
        if (of_first)
            EQUAL(add(of_first, 1, 1), CUDA_ERROR_INVALID_HANDLE);
        OK(add(kernel, 1, i));
        OK(cuKernelGetFunction(&of_first, kernel));
        OK(add(of_first, 10, 0));
        OK(cuLibraryGetModule(&module, library));
        EQUAL(sum_in(module), 111 + i);
    }
    OK(cuLibraryUnload(library));
}

static void arguments_may_come_packed(void)
{
    CUmodule module;
    new_context();
    OK(cuModuleLoadData(&module, ptx));
    CUfunction function = add_in(module);
    unsigned long long packed[] = {3, 20};
    size_t size = sizeof packed, offset;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
    EQUAL(sum_in(module), 123);
    OK(cuFuncGetParamInfo(function, 1, &offset, NULL));
    EQUAL(offset, 8);

    OK(cuFuncSetBlockShape(function, 2, 1, 1));
    OK(cuParamSetv(function, 0, packed, sizeof packed));
    OK(cuParamSetSize(function, sizeof packed));
    OK(cuLaunchGrid(function, 5, 1));
    EQUAL(sum_in(module), 123 + 10 * 23);
}

static void stale_handles_are_errors(void)
{
    CUmodule module;
    CUstream stream;
    CUevent event;
    CUcontext context = new_context();
    OK(cuModuleLoadData(&module, ptx));
    CUfunction function = add_in(module);
    OK(cuStreamCreate(&stream, 0));
    OK(cuEventCreate(&event, 0));
    OK(cuModuleUnload(module));
    EQUAL(add(function, 1, 1), CUDA_ERROR_INVALID_HANDLE);
    OK(cuCtxDestroy(context));
    EQUAL(cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuEventQuery(event), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuCtxDestroy(context), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

MAIN(CASE(entry_points_follow_version_and_flags, ANY_GPU), CASE(contexts_stack, ANY_GPU_ALONE),
     CASE(primary_context_ends_with_its_last_release, ANY_GPU_ALONE),
     CASE(modules_load_every_way, ANY_GPU), CASE(kernel_has_a_function_in_each_context, ANY_GPU),
     CASE(arguments_may_come_packed, ANY_GPU), CASE(stale_handles_are_errors, VIRTUAL_ONLY))
