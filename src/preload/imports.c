#include "preload/imports.h"

#include <fnmatch.h>
#include <string.h>

#include "base/macros.h"
#include "fence/fence.h"
#include "preload/hooks.h"
#include "preload/loaded.h"
#include "preload/unlisted.h"

static void note_if_unlisted(const struct dl_phdr_info *object, const ElfW(Rela) * relocation,
                             const char *name)
{
    (void)relocation;
    if (is_driver_name(name) && !hook_named(name))
        unlisted_note_import(name, object->dlpi_name[0] ? object->dlpi_name : "the program");
}

void imports_note_unfenceable(const char *library)
{
    struct error error;
    error_set(&error, "the program uses %s, whose work cannot be fenced", library);
    fence_break(&error);
}

/* These parts of the driver put work on SMs without any public call. */
static void check_name(const char *path)
{
    static const char *const beyond_reach[] = {"libnvcuvid.so*", "libnvidia-encode.so*",
                                               "libnvidia-opticalflow.so*"};
    for (size_t i = 0; i < COUNT_OF(beyond_reach); i++) {
        if (fnmatch(beyond_reach[i], basename(path), 0) == 0) {
            imports_note_unfenceable(basename(path));
        }
    }
}

static int check_object(struct dl_phdr_info *object, size_t size, void *is_first)
{
    (void)size;
    static atomic_ullong objects_checked; /* under the loader's lock, which sanitizers cannot see */
    if (*(bool *)is_first && objects_checked == object->dlpi_adds)
        return 1;
    objects_checked = object->dlpi_adds;
    *(bool *)is_first = false;

    check_name(object->dlpi_name);
    if (loaded_links_driver(object))
        loaded_each_import(object, note_if_unlisted);
    return 0;
}

void imports_check(void)
{
    bool is_first = true;
    dl_iterate_phdr(check_object, &is_first);
}
