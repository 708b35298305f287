/* Our dlopen. A library opened with RTLD_DEEPBIND prefers the driver's symbols, and the C library's
 * dlsym, to ours. This points its imports back at ours. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/paths.h"
#include "driver/symbols.h"
#include "fence/fence.h"
#include "preload/hooks.h"
#include "preload/loaded.h"

/* The function to which dlopen (trampolines.S) jumps for these arguments. */
dlopen_function *dlopen_route(const char *path, int flags, const void *caller);

static bool is_in_segment(const struct dl_phdr_info *object, unsigned type, unsigned flags,
                          ElfW(Addr) offset)
{
    for (const ElfW(Phdr) *each = object->dlpi_phdr; each < object->dlpi_phdr + object->dlpi_phnum;
         each++)
        if (each->p_type == type && (each->p_flags & flags) == flags &&
            offset - each->p_vaddr < each->p_memsz)
            return true;
    return false;
}

/* Gives the object the function that it would have got without RTLD_DEEPBIND. */
static void rebind(const struct dl_phdr_info *object, const ElfW(Rela) * relocation,
                   const char *name)
{
    const struct hook *hook = is_driver_name(name) ? hook_named(name) : NULL;
    void *ours = hook                          ? hook->function
                 : strcmp(name, "dlsym") == 0  ? (void *)dlsym
                 : strcmp(name, "dlopen") == 0 ? (void *)dlopen
                                               : NULL;
    void **slot = (void **)(object->dlpi_addr + relocation->r_offset);
    if (!ours || !is_in_segment(object, PT_LOAD, PF_W, relocation->r_offset) || *slot == ours)
        return;
    /* The loader has made whole pages of the RELRO segment read-only. */
    const size_t size = (size_t)getpagesize();
    const ElfW(Addr) page = relocation->r_offset & ~(size - 1);
    const bool is_sealed = is_in_segment(object, PT_GNU_RELRO, 0, page + size - 1);
    if (is_sealed &&
        mprotect((void *)(object->dlpi_addr + page), size, PROT_READ | PROT_WRITE) != 0) {
        fence_break(&(struct error){"a library loaded with RTLD_DEEPBIND cannot be intercepted"});
        return;
    }
    *slot = ours;
    if (is_sealed)
        mprotect((void *)(object->dlpi_addr + page), size, PROT_READ);
}

BEFORE_SANITIZERS static dlopen_function *next_dlopen(void)
{
    static dlopen_function *_Atomic next;
    if (!next)
        next = (dlopen_function *)system_dlsym()(RTLD_NEXT, "dlopen");
    return next;
}

/* Objects are listed in the order of loading, so a library's new dependencies follow it. */
static int rebind_from(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct link_map **first = argument;
    if (*first && (*first)->l_addr != object->dlpi_addr)
        return 0;
    *first = NULL;
    loaded_each_import(object, rebind);
    return 0;
}

static _Thread_local const void *opener;

/* dlopen would search our folders for a bare name, so this looks in the caller's first. */
static void *open_for_caller(const char *name, int flags)
{
    Dl_info info;
    Dl_serinfo size;
    struct link_map *caller;
    if (strchr(name, '/') || !dladdr1(opener, &info, (void **)&caller, RTLD_DL_LINKMAP) ||
        dlinfo(caller, RTLD_DI_SERINFOSIZE, &size) != 0)
        return next_dlopen()(name, flags);
    Dl_serinfo *folders = malloc(size.dls_size);
    void *library = next_dlopen()(name, flags | RTLD_NOLOAD);
    if (folders) {
        *folders = size;
        dlinfo(caller, RTLD_DI_SERINFO, folders);
    }
    struct path path;
    struct error ignored;
    for (unsigned i = 0; folders && !library && i < folders->dls_cnt; i++)
        if (path_format(&path, &ignored, "%s/%s", folders->dls_serpath[i].dls_name, name))
            library = next_dlopen()(path.text, flags);
    free(folders);
    return library ? library : next_dlopen()(name, flags);
}

static void *open_and_rebind(const char *path, int flags)
{
    void *library = open_for_caller(path, flags);
    struct link_map *first;
    if (library && dlinfo(library, RTLD_DI_LINKMAP, &first) == 0)
        dl_iterate_phdr(rebind_from, &first);
    return library;
}

static void *library_holding(const void *code, int flags)
{
    Dl_info info;
    return dladdr(code, &info) ? system_dlopen()(info.dli_fname, flags | RTLD_NOLOAD) : NULL;
}

/* For the driver, Nsight Compute's dlopen hands out the library that defines dlopen. It means its
 * own, and gets ours. */
static void *open_driver_past_profiler(const char *path, int flags)
{
    void *library = open_for_caller(path, flags);
    return library && library == library_holding((void *)dlopen_route, RTLD_LAZY)
               ? library_holding((void *)next_dlopen(), RTLD_LAZY)
               : library;
}

/* It tells its own calls by their return address, and deadlocks if they seem to be ours. */
static bool is_beside_next_dlopen(const void *caller)
{
    return symbols_share_object(caller, (void *)next_dlopen());
}

BEFORE_SANITIZERS dlopen_function *dlopen_route(const char *path, int flags, const void *caller)
{
    if (!path)
        return next_dlopen();
    const bool is_driver = strstr(path, "libcuda.so") && next_dlopen() != system_dlopen() &&
                           !is_beside_next_dlopen(caller);
    if (!(is_driver || (flags & RTLD_DEEPBIND)) || strchr(path, '$'))
        return next_dlopen();
    opener = caller;
    return is_driver ? open_driver_past_profiler : open_and_rebind;
}
