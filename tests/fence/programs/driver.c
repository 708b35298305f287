/* Cases written to the driver API: each route to its functions, and contexts of the program's own.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver/driver.h"
#include "driver/symbols.h"
#include "witness.h"

typedef __typeof__(cuLaunchKernel) launch_function;

extern const unsigned char witness_image[];

static CUfunction kernel;

static void load_into_current_context(void)
{
    CUmodule module;
    int sm_count;
    CHECK(cuModuleLoadData(&module, witness_image));
    CHECK(cuModuleGetFunction(&kernel, module, "witness_kernel"));
    CHECK(cuDeviceGetAttribute(&sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    CHECK(cuMemHostAlloc((void **)&witness, sizeof *witness, CU_MEMHOSTALLOC_DEVICEMAP));
    witness_reset((unsigned)sm_count);
}

void case_begin(void)
{
    CUcontext primary;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
    CHECK(cuCtxSetCurrent(primary));
    load_into_current_context();
}

void case_end(void)
{
    CHECK(cuCtxSynchronize());
}

static void launch_through(void *launch, CUstream stream)
{
    REQUIRE(launch != NULL);
    unsigned step = witness_expect(1);
    void *arguments[] = {&witness, &step};
    CHECK(((launch_function *)launch)(kernel, witness_blocks, 1, 1, WITNESS_THREADS, 1, 1, 0,
                                      stream, arguments, NULL));
}

static void *driver_library(void)
{
    return dlopen("libcuda.so.1", RTLD_NOW);
}

CASE(direct_link)
{
    launch_through((void *)cuLaunchKernel, NULL);
    launch_through((void *)cuLaunchKernel_ptsz, NULL);
}

CASE(by_dlsym)
{
    REQUIRE(dlsym(driver_library(), "cuDeviceGetName") != NULL); /* which has no hook */
    launch_through(dlsym(driver_library(), "cuLaunchKernel"), NULL);
    launch_through(dlsym(driver_library(), "cuLaunchKernel_ptsz"), NULL);
    launch_through(dlsym(RTLD_DEFAULT, "cuLaunchKernel"), NULL);
    launch_through(dlsym(RTLD_NEXT, "cuLaunchKernel"), NULL);
}

CASE(by_get_proc_address)
{
    __typeof__(cuGetProcAddress) *first = dlsym(driver_library(), "cuGetProcAddress");
    __typeof__(cuGetProcAddress_v2) *second;
    CHECK(first("cuGetProcAddress", (void **)&second, 12000, CU_GET_PROC_ADDRESS_DEFAULT));
    static const int versions[] = {7000, 11030, 12000, 12050};
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++) {
        for (cuuint64_t flags = 0; flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
             flags++) {
            void *launch;
            CHECK(first("cuLaunchKernel", &launch, versions[i], flags));
            launch_through(launch, NULL);
            CHECK(second("cuLaunchKernel", &launch, versions[i], flags, NULL));
            launch_through(launch, NULL);
        }
    }
}

/* Whatever the driver would answer, the program gets our function of the same exported name. */
static void compare_lookups(const char *exported, int since)
{
    dlsym_function *unhooked = system_dlsym();
    __typeof__(cuGetProcAddress) *ask_driver = unhooked(driver_library(), "cuGetProcAddress");
    void *direct = unhooked(driver_library(), exported);
    char name[128];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(exported, "_"), exported);
    for (int version = since; version <= CUDA_VERSION; version += 10) {
        for (cuuint64_t flags = 0; flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
             flags++) {
            void *real = NULL;
            void *hooked = NULL;
            ask_driver(name, &real, version, flags);
            cuGetProcAddress(name, &hooked, version, flags);
            Dl_info hook;
            if (real == direct && !(hooked != real && dladdr(hooked, &hook) && hook.dli_sname &&
                                    unhooked(driver_library(), hook.dli_sname) == real))
                witness_give_up(exported);
        }
    }
}

CASE(lookups_agree_with_the_driver)
{
#define COMPARE(name, null_stream, since) compare_lookups(#name, since);
#define USE(name)
#define HOOK(name, since, variants, ...) VARIANTS_##variants(COMPARE, name, since)
#include "driver/calls.def"
    launch_through((void *)cuLaunchKernel, NULL);
}

CASE(library_kernel)
{
    for (unsigned round = 0; round < 3; round++) {
        CUlibrary library;
        CHECK(cuLibraryLoadData(&library, witness_image, NULL, NULL, 0, NULL, NULL, 0));
        CHECK(cuLibraryGetKernel((CUkernel *)&kernel, library, "witness_kernel"));
        launch_through((void *)cuLaunchKernel, NULL);
        CHECK(cuCtxSynchronize());
        CHECK(cuLibraryUnload(library));
    }
}

struct packed_arguments {
    struct witness *state;
    unsigned step;
} __attribute__((packed));

CASE(arguments_in_a_buffer)
{
    struct packed_arguments packed = {witness, witness_expect(1)};
    size_t size = sizeof packed;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CHECK(
        cuLaunchKernel(kernel, witness_blocks, 1, 1, WITNESS_THREADS, 1, 1, 0, NULL, NULL, extra));
}

CASE(legacy_grid)
{
    struct packed_arguments packed = {witness, witness_expect(1)};
    CHECK(cuFuncSetBlockShape(kernel, WITNESS_THREADS, 1, 1));
    CHECK(cuParamSetv(kernel, 0, &packed, sizeof packed));
    CHECK(cuParamSetSize(kernel, sizeof packed));
    CHECK(cuLaunchGrid(kernel, (int)witness_blocks, 1));
    witness_expect(1);
    CHECK(cuLaunchGridAsync(kernel, (int)witness_blocks, 1, NULL));
}

CASE(multi_device_launch)
{
    unsigned step = witness_expect(1);
    void *arguments[] = {&witness, &step};
    CUDA_LAUNCH_PARAMS launch = {kernel, witness_blocks, 1,        1, WITNESS_THREADS, 1, 1,
                                 0,      NULL,           arguments};
    CHECK(cuStreamCreate(&launch.hStream, 0));
    CHECK(cuLaunchCooperativeKernelMultiDevice(&launch, 1, 0));
}

/* The blocking calls that only the driver API has, in a chain that ends on the host. */
CASE(array_copies)
{
    enum {
        SIZE = 4096,
        OFFSET = 16
    };
    static unsigned short result[SIZE / 2];
    const CUDA_ARRAY_DESCRIPTOR shape = {SIZE + OFFSET, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1};
    CUarray arrays[2];
    CUdeviceptr memory;
    CHECK(cuArrayCreate_v2(&arrays[0], &shape));
    CHECK(cuArrayCreate_v2(&arrays[1], &shape));
    CHECK(cuMemAlloc_v2(&memory, 2UL * SIZE));
    CHECK(cuMemsetD16_v2_ptds(memory, 0x1234, SIZE / 2));
    CHECK(cuMemcpyDtoA_v2(arrays[0], OFFSET, memory, SIZE));
    CHECK(cuMemcpyAtoA_v2(arrays[1], 0, arrays[0], OFFSET, SIZE));
    CHECK(cuMemcpyAtoD_v2(memory + SIZE, arrays[1], 0, SIZE));
    CHECK(cuMemcpyDtoH_v2(result, memory + SIZE, SIZE));
    for (size_t i = 0; i < SIZE / 2; i++)
        REQUIRE(result[i] == 0x1234);
    launch_through((void *)cuLaunchKernel, NULL);
}

CASE(own_contexts)
{
    CUcontext before;
    CUcontext own;
    CUcontext current;
    CHECK(cuCtxGetCurrent(&before));
    CHECK(cuCtxCreate_v2(&own, CU_CTX_SCHED_BLOCKING_SYNC | CU_CTX_MAP_HOST, 0));
    CHECK(cuCtxDestroy_v2(own));
    CHECK(cuCtxGetCurrent(&current));
    REQUIRE(current == before);
    CHECK(cuCtxCreate_v4(&own, NULL, 0, 0));
    load_into_current_context();
    launch_through((void *)cuLaunchKernel, NULL);
}

CASE(variable_in_two_contexts)
{
    CUcontext own;
    CUlibrary library;
    CUdeviceptr address;
    CHECK(cuLibraryLoadData(&library, witness_image, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuCtxCreate_v4(&own, NULL, 0, 0));
    CHECK(cuLibraryGetGlobal(&address, NULL, library, "variable"));
    load_into_current_context();
    launch_through((void *)cuLaunchKernel, NULL);
}

CASE(reset_under_an_own_context)
{
    CUcontext own;
    CHECK(cuCtxCreate_v4(&own, NULL, 0, 0));
    load_into_current_context();
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    launch_through((void *)cuLaunchKernel, NULL);
}

/* Cushion's green contexts must not keep the memory of a released context alive. */
CASE(released_context_ends)
{
    launch_through((void *)cuLaunchKernel, NULL);
    unsigned flags;
    int active = 1;
    for (unsigned i = 0; active && i < 100; i++) {
        CHECK(cuDevicePrimaryCtxRelease_v2(0));
        CHECK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    }
    REQUIRE(!active);
    case_begin();
    launch_through((void *)cuLaunchKernel, NULL);
}

CASE(own_context_from_before_the_fence)
{
    CUcontext own;
    CHECK(cuCtxCreate_v4(&own, NULL, 0, 0));
    load_into_current_context();
    witness_mark_faulty();
    launch_through((void *)cuLaunchKernel, NULL);
}

/* Each half of the GPU keeps its work to itself. */
CASE(own_green_contexts)
{
    CUdevResource whole;
    CUdevResource halves[2];
    unsigned groups = 1;
    CHECK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(
        cuDevSmResourceSplitByCount(halves, &groups, &whole, halves + 1, 0, whole.sm.smCount / 2));
    unsigned reached = 0;
    for (unsigned i = 0; i < 2; i++) {
        CUdevResourceDesc description;
        CUgreenCtx green;
        CUstream stream;
        CHECK(cuDevResourceGenerateDesc(&description, &halves[i], 1));
        CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
        CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
        launch_through((void *)cuLaunchKernel, stream);
        CHECK(cuStreamSynchronize(stream));
        REQUIRE(witness_reached() > reached && witness_reached() - reached <= halves[i].sm.smCount);
        reached = witness_reached();
        CHECK(cuStreamDestroy_v2(stream));
        CHECK(cuGreenCtxDestroy(green));
    }
}

/* The 32-bit memset of CUDA 3.1 stands in for an entry point of a future driver. */
CASE(unknown_entry_point)
{
    __typeof__(cuMemsetD8) *memset_v1;
    CHECK(cuGetProcAddress_v2("cuMemsetD8", (void **)&memset_v1, 2000, 0, NULL));
    REQUIRE(memset_v1 != NULL);
    memset_v1(0, 0, 0);
    launch_through((void *)cuLaunchKernel, NULL);
}

/* A call with no row in Cushion's table makes the stream wait for a flag that comes late. */
static void wait_through(__typeof__(cuStreamBatchMemOp_v2) *(*find_batch)(void))
{
    volatile unsigned *flag;
    CHECK(cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    *flag = 0;
    launch_through((void *)cuLaunchKernel, NULL);
    CHECK(cuCtxSynchronize());
    const unsigned before = witness->values[0];
    CUstreamBatchMemOpParams wait = {.waitValue = {.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32,
                                                   .address = (CUdeviceptr)flag,
                                                   .value = 1}};
    CHECK(find_batch()(NULL, 1, &wait, 0));
    launch_through((void *)cuLaunchKernel, NULL);
    usleep(100 * 1000);
    const bool waited = witness->values[0] == before;
    *flag = 1;
    REQUIRE(waited);
}

static __typeof__(cuStreamBatchMemOp_v2) *batch_from_driver(void)
{
    void *batch;
    CHECK(cuGetProcAddress_v2("cuStreamBatchMemOp", &batch, 12000, 0, NULL));
    return batch;
}

static void *from_plugin(const char *name, int flags)
{
    void *plugin = dlopen(getenv("PLUGIN"), flags);
    REQUIRE(plugin != NULL);
    return dlsym(plugin, name);
}

static __typeof__(cuStreamBatchMemOp_v2) *batch_from_plugin(void)
{
    return from_plugin("plugin_batch", RTLD_NOW);
}

CASE(kernels_wait_for_an_unlisted_call)
{
    wait_through(batch_from_driver);
}

CASE(kernels_wait_for_a_late_plugin)
{
    wait_through(batch_from_plugin);
}

static void launch_from_plugin(int flags)
{
    void *launches[3];
    ((void (*)(void **))from_plugin("plugin_find_launches", flags))(launches);
    for (size_t i = 0; i < 3; i++)
        launch_through(launches[i], NULL);
}

CASE(plugin)
{
    launch_from_plugin(RTLD_LAZY);
}

CASE(deeply_bound_plugin)
{
    launch_from_plugin(RTLD_NOW | RTLD_DEEPBIND);
}

CASE(unknown_private_table)
{
    const void *table;
    cuGetExportTable(&table, &(CUuuid){"nobody knows it"});
    for (unsigned i = 0; i < 5; i++)
        launch_through((void *)cuLaunchKernel, NULL);
}

CASE(optix)
{
    REQUIRE(from_plugin("optixQueryFunctionTable", RTLD_NOW) != NULL);
    load_into_current_context();
    launch_through((void *)cuLaunchKernel, NULL);
}

CASE(optix_under_a_profiler)
{
    ((void (*)(void))from_plugin("plugin_wrap_optix", RTLD_NOW))();
    load_into_current_context();
    launch_through((void *)cuLaunchKernel, NULL);
}

CASE(unknown_import_in_a_plugin)
{
    REQUIRE(dlopen(getenv("PLUGIN"), RTLD_NOW) != NULL);
    load_into_current_context();
    launch_through((void *)cuLaunchKernel, NULL);
}

/* CUDA does not work in a forked child, but the child must end, and the parent go on. */
CASE(forked_child)
{
    launch_through((void *)cuLaunchKernel, NULL);
    const pid_t child = fork();
    if (child == 0) {
        unsigned step = 1;
        void *arguments[] = {&witness, &step};
        alarm(10);
        _exit(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL) == CUDA_SUCCESS);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    launch_through((void *)cuLaunchKernel, NULL);
}
