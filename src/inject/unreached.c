#include "inject/unreached.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <string.h>

#include "base/macros.h"
#include "report/ledger.h"

static bool is_in_nvidia_library(const void *address)
{
    static const char *const prefixes[] = {
        "libcublas",   "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse",
        "libcutensor", "libnccl",  "libnpp",   "libnvjpeg", "libnvinfer",  "libnvshmem"};
    Dl_info object;
    if (!dladdr(address, &object) || !object.dli_fname)
        return false;
    const char *name = basename(object.dli_fname);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

void inject_note_unreached(const void *image, const struct error *reason)
{
    /* The callers too, since some libraries unpack their images on the heap. */
    void *addresses[32] = {(void *)image};
    const int count = 1 + backtrace(addresses + 1, COUNT_OF(addresses) - 1);
    for (int i = 0; i < count; i++)
        if (is_in_nvidia_library(addresses[i]))
            return;
    struct ledger_entry *entry = ledger_own_entry();
    if (entry->unreached++ == 0)
        entry->why_unreached = *reason;
}
