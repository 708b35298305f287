/* Finding an entry point by name, version and flags, and refusing those that are not there. */
#include <dlfcn.h>
#include <execinfo.h>
#include <stdatomic.h>
#include <string.h>

#include "base/log.h"
#include "vgpu/cuda/api.h"

/* Declared under names of our own, since cuda.h does not declare the graphics calls. */
#define ENTRY(symbol, ...) extern void address_of_##symbol(void) __asm__(#symbol);
#define PER_THREAD ENTRY
#include "entries.def"
#undef ENTRY
#undef PER_THREAD

static const struct entry {
    const char *call;
    int since;
    bool per_thread;
    void (*address)(void);
} entries[] = {
#define ENTRY(symbol, call, since) {#call, since, false, address_of_##symbol},
#define PER_THREAD(symbol, call, since, ...) {#call, since, true, address_of_##symbol},
#include "entries.def"
};

static bool has_per_thread_variant(const char *call)
{
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (entries[i].per_thread && strcmp(entries[i].call, call) == 0)
            return true;
    return false;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus)
{
    REQUIRE(symbol && pfn && cudaVersion <= CUDA_VERSION);
    REQUIRE(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    bool per_thread =
        flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM && has_per_thread_variant(symbol);
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    const struct entry *best = NULL;
    for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        if (strcmp(entry->call, symbol) != 0 || entry->per_thread != per_thread)
            continue;
        status = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (entry->since <= cudaVersion && (!best || entry->since > best->since))
            best = entry;
    }
    *pfn = best ? (void *)best->address : NULL;
    if (symbolStatus)
        *symbolStatus = best ? CU_GET_PROC_ADDRESS_SUCCESS : status;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags)
{
    TRY(cuGetProcAddress_v2(symbol, pfn, cudaVersion, flags, NULL));
    return *pfn ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static bool is_named(const char *path, const char *prefix)
{
    return strncmp(basename(path), prefix, strlen(prefix)) == 0;
}

/* The nearest program or library on the stack that is neither this one nor the preloaded one. */
static const char *calling_file(void)
{
    void *frames[16];
    int count = backtrace(frames, COUNT_OF(frames));
    Dl_info found;
    for (int i = 1; i < count; i++)
        if (dladdr(frames[i], &found) && !is_named(found.dli_fname, "libcuda.so") &&
            !is_named(found.dli_fname, "libcushion"))
            return found.dli_fname;
    return "this program";
}

/* NVIDIA's own runtime cannot work without these private tables. Its compilers ask for them too,
 * but only to find a cache. */
CUresult cuGetExportTable(const void **table, const CUuuid *id)
{
    static atomic_flag told = ATOMIC_FLAG_INIT;
    REQUIRE(table && id);
    *table = NULL;
    const char *caller = calling_file();
    if (is_named(caller, "libnvrtc") || is_named(caller, "libnvJitLink") ||
        atomic_flag_test_and_set(&told))
        return CUDA_ERROR_NOT_SUPPORTED;
    if (is_named(caller, "libcu") || is_named(caller, "libnccl"))
        return unsupported(caller);
    log_message("%s contains NVIDIA's CUDA runtime, which cannot run on the virtual GPU; build it "
                "with nvcc -cudart shared",
                caller);
    return CUDA_ERROR_NOT_SUPPORTED;
}

int unsupported(const char *what)
{
    log_unsupported(what);
    return CUDA_ERROR_NOT_SUPPORTED;
}
