/* The code that nvcc registers as a program starts, found again by the host's addresses of its
 * kernels and variables. An image goes to the driver only when something in it is first used. */
#include <pthread.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "vgpu/cudart/runtime.h"

struct image {
    const void *fatbin;
    bool tried;
    CUresult status;
    CUlibrary library;
    bool managed_in_use;
};

enum symbol_kind {
    KERNEL,
    VARIABLE,
    MANAGED_VARIABLE
};

struct symbol {
    const void *host; /* of a managed variable, the pointer through which the host reaches it */
    enum symbol_kind kind;
    struct image *image;
    const char *name;
    CUkernel kernel;
    UT_hash_handle hh;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct symbol *symbols;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void leave(const int *held)
{
    (void)held;
    unlock();
}

#define LOCK() __attribute__((cleanup(leave))) const int held = (lock(), 0)

/* A child unregisters its images as it exits, so it must not inherit the lock held. */
static void guard_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

/* nvcc declares these itself, in C++. */
EXPORTED struct image *__cudaRegisterFatBinary(const void *fatbin);
EXPORTED void __cudaRegisterFatBinaryEnd(struct image *image);
EXPORTED void __cudaUnregisterFatBinary(struct image *image);
EXPORTED void __cudaRegisterFunction(struct image *image, const void *host, const char *name);
EXPORTED void __cudaRegisterVar(struct image *image, const void *host, const char *name);
EXPORTED void __cudaRegisterManagedVar(struct image *image, const void *host, const char *name);
EXPORTED char __cudaInitModule(struct image *image);

struct image *__cudaRegisterFatBinary(const void *fatbin)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    struct image *image = calloc(1, sizeof *image);
    if (image)
        image->fatbin = fatbin;
    return image;
}

void __cudaRegisterFatBinaryEnd(struct image *image)
{
    (void)image;
}

/* The library stays loaded: unloading it would make a program wait for its kernels as it exits. */
void __cudaUnregisterFatBinary(struct image *image)
{
    LOCK();
    struct symbol *symbol, *next;
    HASH_ITER(hh, symbols, symbol, next)
    {
        if (symbol->image == image) {
            HASH_DEL(symbols, symbol); // NOLINT(clang-analyzer-unix.Malloc): uthash's own idiom
            free(symbol);
        }
    }
    free(image);
}

/* If memory runs out here, the symbol is reported as unknown when it is used. */
static void add(struct image *image, const void *host, const char *name, enum symbol_kind kind)
{
    LOCK();
    struct symbol *symbol = image ? malloc(sizeof *symbol) : NULL;
    if (!symbol)
        return;
    *symbol = (struct symbol){.host = host, .kind = kind, .image = image, .name = name};
    HASH_ADD_PTR(symbols, host, symbol);
    if (!symbol->hh.tbl)
        free(symbol);
}

/* Each is passed further arguments, which say nothing that the PTX does not. */
void __cudaRegisterFunction(struct image *image, const void *host, const char *name)
{
    add(image, host, name, KERNEL);
}

void __cudaRegisterVar(struct image *image, const void *host, const char *name)
{
    add(image, host, name, VARIABLE);
}

void __cudaRegisterManagedVar(struct image *image, const void *host, const char *name)
{
    add(image, host, name, MANAGED_VARIABLE);
}

static CUresult load(struct image *image)
{
    if (!image->tried)
        image->status =
            cuLibraryLoadData(&image->library, image->fatbin, NULL, NULL, 0, NULL, NULL, 0);
    image->tried = true;
    return image->status;
}

static struct symbol *find(const void *host)
{
    struct symbol *symbol;
    HASH_FIND_PTR(symbols, &host, symbol);
    return symbol;
}

int kernel_of(const void *host, CUfunction *kernel)
{
    CHECK(host ? bind_context() : cudaErrorInvalidDeviceFunction);
    LOCK();
    struct symbol *symbol = find(host);
    if (symbol && !symbol->kernel) {
        CHECK(load(symbol->image));
        CHECK(cuLibraryGetKernel(&symbol->kernel, symbol->image->library, symbol->name));
    }
    *kernel = symbol ? (CUfunction)symbol->kernel : (CUfunction)host;
    return cudaSuccess;
}

int function_of(const void *host, CUfunction *function)
{
    CUmodule module;
    REQUIRE(function);
    CHECK(kernel_of(host, function));
    if (cuFuncGetModule(&module, *function) == CUDA_SUCCESS)
        return cudaSuccess;
    CUresult status = cuKernelGetFunction(function, (CUkernel)*function);
    return remember(status == CUDA_ERROR_INVALID_HANDLE ? cudaErrorInvalidDeviceFunction
                                                        : (int)status);
}

void *symbol_of(CUkernel kernel)
{
    LOCK();
    for (const struct symbol *symbol = symbols; symbol && kernel; symbol = symbol->hh.next)
        if (symbol->kernel == kernel)
            return (void *)symbol->host;
    return kernel;
}

/* The program names a managed variable by the address of its memory. */
static const struct symbol *find_variable(const void *host)
{
    const struct symbol *symbol = find(host);
    if (symbol)
        return symbol->kind == VARIABLE ? symbol : NULL;
    for (symbol = symbols; symbol && host; symbol = symbol->hh.next)
        if (symbol->kind == MANAGED_VARIABLE && *(void *const *)symbol->host == host)
            return symbol;
    return NULL;
}

static int get_variable(const void *host, void **address, size_t *size)
{
    CHECK(bind_context());
    LOCK();
    const struct symbol *symbol = find_variable(host);
    CHECK(symbol ? (int)load(symbol->image) : cudaErrorInvalidSymbol);
    return remember(
        cuLibraryGetGlobal((CUdeviceptr *)address, size, symbol->image->library, symbol->name));
}

cudaError_t cudaGetSymbolAddress(void **address, const void *symbol)
{
    return get_variable(symbol, address, NULL);
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol)
{
    return get_variable(symbol, NULL, size);
}

int variable_part(const void *symbol, size_t offset, size_t size, void **address)
{
    size_t whole;
    CHECK(get_variable(symbol, address, &whole));
    REQUIRE(offset <= whole && size <= whole - offset);
    *address = (char *)*address + offset;
    return cudaSuccess;
}

int rebind_managed_variables(void)
{
    LOCK();
    for (const struct symbol *symbol = symbols; symbol; symbol = symbol->hh.next) {
        if (symbol->kind != MANAGED_VARIABLE || !symbol->image->managed_in_use)
            continue;
        CHECK(bind_context());
        CHECK(load(symbol->image));
        CHECK(cuLibraryGetManaged((CUdeviceptr *)symbol->host, NULL, symbol->image->library,
                                  symbol->name));
    }
    return cudaSuccess;
}

/* Called before the host first touches a managed variable of the image. */
char __cudaInitModule(struct image *image)
{
    if (!image)
        return false;
    lock();
    image->managed_in_use = true;
    unlock();
    return (char)(rebind_managed_variables() == cudaSuccess);
}
