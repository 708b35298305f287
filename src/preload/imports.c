#include "preload/imports.h"

#include <link.h>
#include <string.h>

#include "base/macros.h"
#include "preload/hooks.h"
#include "preload/unlisted.h"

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

static void note_imports(const struct dynamic_section *dynamic, const char *importer)
{
    for (size_t table = 0; table < COUNT_OF(dynamic->relocations); table++) {
        for (size_t i = 0; i < dynamic->sizes[table] / sizeof(ElfW(Rela)); i++) {
            const ElfW(Sym) *symbol =
                &dynamic->symbols[ELF64_R_SYM(dynamic->relocations[table][i].r_info)];
            const char *name = dynamic->strings + symbol->st_name;
            if (symbol->st_shndx == SHN_UNDEF && is_driver_name(name) && !hook_named(name))
                unlisted_note_import(name, importer);
        }
    }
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
    if (dynamic.strings && dynamic.symbols && links_driver(&dynamic))
        note_imports(&dynamic, object->dlpi_name[0] ? object->dlpi_name : "the program");
    return 0;
}

void imports_check(void)
{
    bool is_first = true;
    dl_iterate_phdr(check_object, &is_first);
}
