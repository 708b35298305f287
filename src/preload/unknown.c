#include "preload/unknown.h"

#include <fnmatch.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "fence/fence.h"
#include "fence/graphs.h"
#include "preload/hooks.h"

enum { GUARD_LIMIT = 64 };

static struct guard {
    char name[96];
    void *_Atomic function;
} guards[GUARD_LIMIT];

bool unknown_reaches_sms(const char *name)
{
    static const char *const harmless[] = {"cuLaunchHostFunc*", "cuGraphExecGet*"};
    static const char *const families[] = {"cuLaunch*",      "cuMemcpy*",    "cuMemset*",
                                           "cuGraphLaunch*", "cuGraphExec*", "cuGetProcAddress*"};
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (fnmatch(harmless[i], name, 0) == 0)
            return false;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (fnmatch(families[i], name, 0) == 0)
            return true;
    return false;
}

static bool may_call(const struct guard *guard)
{
    const bool was_inside = inside_hook;
    inside_hook = true;
    cuda.cuInit(0); /* an unknown cuGetProcAddress comes before it, and would hide all the rest */
    const bool up = fence_is_up();
    inside_hook = was_inside;
    if (up)
        fence_refuse(guard->name, &(struct error){"Cushion does not know this entry point, or this "
                                                  "version of it, and cannot fence its work"});
    else
        graphs_distrust_copies();
    return !up;
}

/* These families take only integers and pointers, and passing on too many is harmless. */
#define WORDS(type)                                                                                \
    type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k,        \
        type l, type m, type n, type o, type p
#define DEFINE_GUARD(high, low)                                                                    \
    static CUresult guard_##high##_##low(WORDS(uintptr_t))                                         \
    {                                                                                              \
        const struct guard *guard = &guards[(high)*8 + (low)];                                     \
        return may_call(guard) ? ((guard_function *)guard->function)(WORDS()) : FENCE_REFUSED;     \
    }
#define LIST_GUARD(high, low) guard_##high##_##low,
// clang-format off
#define EIGHT(each, high) \
    each(high, 0) each(high, 1) each(high, 2) each(high, 3) \
    each(high, 4) each(high, 5) each(high, 6) each(high, 7)
#define ALL_GUARDS(each) \
    EIGHT(each, 0) EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3) \
    EIGHT(each, 4) EIGHT(each, 5) EIGHT(each, 6) EIGHT(each, 7)
// clang-format on

typedef CUresult guard_function(WORDS(uintptr_t));
ALL_GUARDS(DEFINE_GUARD)
static guard_function *const guard_functions[GUARD_LIMIT] = {ALL_GUARDS(LIST_GUARD)};

void *unknown_guard(const char *name, void *function)
{
    for (unsigned i = 0; i < GUARD_LIMIT; i++) {
        void *held = NULL;
        if (atomic_compare_exchange_strong(&guards[i].function, &held, function))
            snprintf(guards[i].name, sizeof guards[i].name, "%s", name);
        else if (held != function)
            continue;
        return (void *)guard_functions[i];
    }
    return NULL;
}

struct dynamic_section {
    const ElfW(Dyn) * entries;
    const char *strings;
    const ElfW(Sym) * symbols;
    const ElfW(Rela) * relocations[2];
    size_t sizes[2];
};

/* glibc turns these entries into addresses as it loads an object, except in the vDSO. */
static struct dynamic_section read_dynamic(const struct dl_phdr_info *object)
{
    struct dynamic_section dynamic = {0};
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC && (object->dlpi_phdr[i].p_flags & PF_W))
            dynamic.entries = (const ElfW(Dyn) *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    for (const ElfW(Dyn) *entry = dynamic.entries; entry && entry->d_tag != DT_NULL; entry++) {
        const void *address = (const void *)entry->d_un.d_ptr;
        if (entry->d_tag == DT_STRTAB)
            dynamic.strings = address;
        else if (entry->d_tag == DT_SYMTAB)
            dynamic.symbols = address;
        else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
            dynamic.relocations[entry->d_tag == DT_JMPREL] = address;
        else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
            dynamic.sizes[entry->d_tag == DT_PLTRELSZ] = entry->d_un.d_val;
    }
    return dynamic;
}

static bool links_driver(const struct dynamic_section *dynamic)
{
    for (const ElfW(Dyn) *entry = dynamic->entries; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED &&
            strcmp(dynamic->strings + entry->d_un.d_val, "libcuda.so.1") == 0)
            return true;
    return false;
}

static const char *find_unknown_import(const struct dynamic_section *dynamic)
{
    for (size_t table = 0; table < COUNT_OF(dynamic->relocations); table++) {
        for (size_t i = 0; i < dynamic->sizes[table] / sizeof(ElfW(Rela)); i++) {
            const size_t index = ELF64_R_SYM(dynamic->relocations[table][i].r_info);
            const char *name = dynamic->strings + dynamic->symbols[index].st_name;
            if (dynamic->symbols[index].st_shndx == SHN_UNDEF && name[0] == 'c' &&
                unknown_reaches_sms(name) && !hook_named(name))
                return name;
        }
    }
    return NULL;
}

static int check_object(struct dl_phdr_info *object, size_t size, void *is_first)
{
    (void)size;
    static unsigned long long objects_checked; /* the loader's lock is held here */
    if (*(bool *)is_first && objects_checked == object->dlpi_adds)
        return 1;
    objects_checked = object->dlpi_adds;
    *(bool *)is_first = false;

    const struct dynamic_section dynamic = read_dynamic(object);
    const char *name = links_driver(&dynamic) ? find_unknown_import(&dynamic) : NULL;
    if (!name)
        return 0;
    struct error error;
    error_set(&error, "%s links to %s, an entry point that Cushion does not know and cannot fence",
              object->dlpi_name[0] ? object->dlpi_name : "the program", name);
    fence_break(&error);
    return 1;
}

void unknown_check_imports(void)
{
    bool is_first = true;
    dl_iterate_phdr(check_object, &is_first);
}
