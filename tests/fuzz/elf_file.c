/* The checks on a program read nothing outside its file. */
#include <assert.h>
#include <elf.h>
#include <stdint.h>

#include "launch/elf_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (elf_linkage(data, size) == ELF_NOT_A_PROGRAM)
        return 0;
    assert(size >= sizeof(Elf64_Ehdr));
    elf_has_static_cudart(data, size);
    return 0;
}
