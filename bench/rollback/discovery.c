/* What it costs to learn that the modules of these libraries have no checkpoints, beside looking
 * into each.
 *
 *   rollback_discovery LIBRARY... */
#include "rollback/discovery.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "ptx/fatbin.h"

enum {
    MODULE_LIMIT = 1 << 16
};

static const void *modules[MODULE_LIMIT];
static unsigned module_count;

static int find_modules(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        const uintptr_t start = (object->dlpi_addr + part->p_vaddr + 7) / 8 * 8;
        for (size_t at = 0;
             part->p_type == PT_LOAD && (part->p_flags & PF_W) && at + 32 < part->p_filesz; at += 8)
            if (module_count < MODULE_LIMIT && image_wrapping((void *)(start + at)) != IMAGE_BARE)
                modules[module_count++] = (void *)(start + at);
    }
    return 0;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (!dlopen(argv[i], RTLD_NOW))
            printf("skipped: %s\n", dlerror());
    dl_iterate_phdr(find_modules, NULL);
    unsigned marked = 0;
    const clock_t start = clock();
    for (unsigned i = 0; i < module_count; i++)
        marked += rollback_may_be_marked(modules[i]);
    const clock_t middle = clock();
    for (unsigned i = 0; i < module_count; i++) {
        struct image_ptx ptx;
        struct error error;
        image_extract_ptx(modules[i], IMAGE_SIZE_UNKNOWN, 120, &ptx, &error);
        free(ptx.text);
    }
    printf("%u modules, %u to look into: %.2f ms of CPU; unpacking the newest PTX of all takes "
           "%.0f ms\n",
           module_count, marked, 1e3 * (double)(middle - start) / CLOCKS_PER_SEC,
           1e3 * (double)(clock() - middle) / CLOCKS_PER_SEC);
    return 0;
}
