#include "driver/symbols.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>

dlsym_function *system_dlsym(void)
{
    /* Asking for a version passes over the unversioned dlsym of any preloaded library. */
    return (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
}

void *symbol_in_scope_of(const char *name, const void *code)
{
    Dl_info info;
    struct link_map *object;
    if (!dladdr1(code, &info, (void **)&object, RTLD_DL_LINKMAP) || !object->l_name[0])
        return NULL;
    void *scope = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    void *found = scope ? system_dlsym()(scope, name) : NULL;
    if (scope)
        dlclose(scope);
    dlerror();
    return found;
}

void *symbol_behind_ours(const char *name, const void *caller)
{
    void *found = system_dlsym()(RTLD_NEXT, name);
    dlerror();
    return found ? found : symbol_in_scope_of(name, caller);
}
