/* What an ELF file says about how it would be loaded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum elf_linkage {
    ELF_DYNAMIC, /* it is started by the dynamic loader, or is that loader */
    ELF_STATIC,
    ELF_FOREIGN, /* for another word size, byte order or processor than Cushion */
    ELF_NOT_A_PROGRAM,
};

enum elf_linkage elf_linkage(const void *file, size_t size);

bool elf_has_static_cudart(const void *file, size_t size);
