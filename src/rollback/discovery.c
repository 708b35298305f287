#include "rollback/discovery.h"

#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "driver/driver.h"
#include "passes/checkpoint_state.h"
#include "ptx/fatbin.h"
#include "report/ledger.h"

static struct checkpointing options;

static void read_options(void)
{
    struct error error;
    if (!checkpointing_read(&options, &error))
        ledger_refuse(&error);
}

const struct checkpointing *rollback_options(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_options);
    return &options;
}

enum holder {
    NO_OBJECT,
    PLAIN_OBJECT,
    OBJECT_WITH_NOTE
};

/* The header leaves a note with no contents in each object that is built with it. */
static int find_holder(struct dl_phdr_info *object, size_t size, void *image)
{
    static const struct {
        ElfW(Nhdr) header;
        char owner[8];
    } note = {{sizeof note.owner, 0, 1}, "Cushion"};
    (void)size;
    const ElfW(Phdr) *end = object->dlpi_phdr + object->dlpi_phnum;
    bool holds = false;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < end; part++)
        holds |= part->p_type == PT_LOAD &&
                 (uintptr_t)image - object->dlpi_addr - part->p_vaddr < part->p_memsz;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; holds && part < end; part++)
        if (part->p_type == PT_NOTE && memmem((const void *)(object->dlpi_addr + part->p_vaddr),
                                              part->p_memsz, &note, sizeof note))
            return OBJECT_WITH_NOTE;
    return holds ? PLAIN_OBJECT : NO_OBJECT;
}

bool rollback_may_be_marked(const void *image)
{
    return !image || image_wrapping(image) == IMAGE_BARE ||
           dl_iterate_phdr(find_holder, (void *)image) != PLAIN_OBJECT;
}

static bool has_own_variable(const void *image)
{
    CUlibrary library;
    CUdeviceptr address;
    if (cuda.cuLibraryLoadData(&library, image, NULL, NULL, 0, NULL, NULL, 0) != CUDA_SUCCESS)
        return false;
    const bool found =
        cuda.cuLibraryGetGlobal(&address, NULL, library, BACKUPS_SYMBOL) == CUDA_SUCCESS;
    cuda.cuLibraryUnload(library);
    return found;
}

/* Machine code that the program loads by itself. A cubin shows its symbols, but a fatbin may have
 * packed them, and only the driver unpacks those. Libraries' many fatbins are spared that. */
static bool names_own_variable(const void *image, size_t size)
{
    if (memmem(image, size == IMAGE_SIZE_UNKNOWN ? image_size(image) : size, BACKUPS_SYMBOL,
               strlen(BACKUPS_SYMBOL)))
        return true;
    return memcmp(image, ELFMAG, SELFMAG) != 0 &&
           dl_iterate_phdr(find_holder, (void *)image) != PLAIN_OBJECT && has_own_variable(image);
}

enum marking rollback_find_marks(const void *image, size_t size, unsigned architecture,
                                 struct error *error)
{
    struct image_ptx ptx;
    const enum image_status status = image_extract_ptx(image, size, architecture, &ptx, error);
    if (status == IMAGE_HAS_PTX) {
        const bool is_marked = checkpoint_is_marked(ptx.text);
        free(ptx.text);
        return is_marked ? MARKED : UNMARKED;
    }
    const enum image_wrapping wrapping =
        size == IMAGE_SIZE_UNKNOWN ? image_wrapping(image) : IMAGE_BARE;
    if (wrapping == IMAGE_BARE)
        return status == IMAGE_NO_PTX && names_own_variable(image, size) ? MARKED_WITHOUT_PTX
                                                                         : UNMARKED;
    const bool is_marked = dl_iterate_phdr(find_holder, (void *)image) == OBJECT_WITH_NOTE &&
                           (wrapping == IMAGE_WRAPPED_BY_LINKER || has_own_variable(image));
    return is_marked ? MARKED_WITHOUT_PTX : UNMARKED;
}
