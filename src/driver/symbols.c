#include "driver/symbols.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>

BEFORE_SANITIZERS dlsym_function *system_dlsym(void)
{
    /* Asking for a version passes over the unversioned dlsym of any preloaded library. */
    return (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
}

dlopen_function *system_dlopen(void)
{
    return (dlopen_function *)dlvsym(RTLD_NEXT, "dlopen", "GLIBC_2.34");
}

bool symbols_share_object(const void *one, const void *other)
{
    Dl_info first;
    Dl_info second;
    return dladdr(one, &first) && dladdr(other, &second) && first.dli_fbase == second.dli_fbase;
}

void *symbol_behind_ours(const char *name, const void *caller)
{
    void *found = system_dlsym()(RTLD_NEXT, name);
    Dl_info info;
    struct link_map *object;
    /* The program itself, which has no name here, looks only where RTLD_NEXT has looked. */
    if (!found && dladdr1(caller, &info, (void **)&object, RTLD_DL_LINKMAP) && object->l_name[0]) {
        void *scope = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
        found = scope ? system_dlsym()(scope, name) : NULL;
        if (scope)
            dlclose(scope);
    }
    dlerror();
    return found;
}
