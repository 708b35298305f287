#include "launch/elf_file.h"

#include <link.h>
#include <string.h>

extern const ElfW(Ehdr) own_header __asm__("__ehdr_start"); /* from the linker */

struct image {
    const char *bytes;
    size_t size;
};

static bool read_at(const struct image *image, size_t offset, void *value, size_t size)
{
    if (offset > image->size || size > image->size - offset)
        return false;
    memcpy(value, image->bytes + offset, size);
    return true;
}

/* Of the files that run with no interpreter, the loader has a library's name; a static PIE has
 * none. */
static bool has_soname(const struct image *image, const ElfW(Phdr) * dynamic)
{
    ElfW(Dyn) entry;
    for (size_t at = dynamic->p_offset;
         read_at(image, at, &entry, sizeof entry) && entry.d_tag != DT_NULL; at += sizeof entry)
        if (entry.d_tag == DT_SONAME)
            return true;
    return false;
}

enum elf_linkage elf_linkage(const void *file, size_t size)
{
    const struct image image = {file, size};
    ElfW(Ehdr) header;
    if (!read_at(&image, 0, &header, sizeof header))
        return ELF_NOT_A_PROGRAM;
    if (header.e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
        header.e_ident[EI_DATA] != own_header.e_ident[EI_DATA] ||
        header.e_machine != own_header.e_machine)
        return ELF_FOREIGN;
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return ELF_NOT_A_PROGRAM;

    for (size_t i = 0; i < header.e_phnum; i++) {
        ElfW(Phdr) segment;
        if (!read_at(&image, header.e_phoff + i * sizeof segment, &segment, sizeof segment))
            return ELF_NOT_A_PROGRAM;
        if (segment.p_type == PT_INTERP ||
            (segment.p_type == PT_DYNAMIC && has_soname(&image, &segment)))
            return ELF_DYNAMIC;
    }
    return ELF_STATIC;
}

/* The runtime names its shared memory with this format, which survives stripping. The '%' is tested
 * apart, so that Cushion's own executable does not match. */
bool elf_has_static_cudart(const void *file, size_t size)
{
    static const char mark[] = "/cudart.shm.";
    const char *found = memmem(file, size - 1, mark, strlen(mark));
    return found && found[strlen(mark)] == '%';
}
