#include "preload/loaded.h"

#include <string.h>

#include "base/macros.h"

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

bool loaded_links_driver(const struct dl_phdr_info *object)
{
    const struct dynamic_section dynamic = read_dynamic(object);
    for (const ElfW(Dyn) *entry = dynamic.entries; entry && entry->d_tag != DT_NULL; entry++)
        if (dynamic.strings && entry->d_tag == DT_NEEDED &&
            strcmp(dynamic.strings + entry->d_un.d_val, "libcuda.so.1") == 0)
            return true;
    return false;
}

void loaded_each_import(const struct dl_phdr_info *object, import_visitor *visit)
{
    const struct dynamic_section dynamic = read_dynamic(object);
    for (size_t table = 0; dynamic.symbols && table < COUNT_OF(dynamic.relocations); table++) {
        for (size_t i = 0;
             dynamic.relocations[table] && i < dynamic.sizes[table] / sizeof(ElfW(Rela)); i++) {
            const ElfW(Rela) *relocation = &dynamic.relocations[table][i];
            const ElfW(Sym) *symbol = &dynamic.symbols[ELF64_R_SYM(relocation->r_info)];
            if (symbol->st_shndx == SHN_UNDEF && symbol->st_name)
                visit(object, relocation, dynamic.strings + symbol->st_name);
        }
    }
}
