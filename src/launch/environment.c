/* Puts our libraries in LD_PRELOAD: Cushion's, then the user's own, then the virtual GPU's. The
 * virtual GPU's are preloaded because a program's DT_RPATH would win over a search path. */
#include "launch/launch.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/options.h"
#include "launch/elf_file.h"

#define PRELOAD_NAME "libcushion-preload.so"

static bool contains(const char *list, const char *item, size_t length)
{
    for (const char *at = list; *at; at += *at == ':') {
        const size_t size = strcspn(at, ":");
        if (size == length && strncmp(at, item, length) == 0)
            return true;
        at += size;
    }
    return false;
}

/* Replaces *list, which starts as NULL, with a longer one. It is NULL again if memory runs out. */
static bool append(char **list, const char *item, size_t length)
{
    if (*list && contains(*list, item, length))
        return true;
    char *longer;
    if (asprintf(&longer, "%s%s%.*s", *list ? *list : "", *list ? ":" : "", (int)length, item) < 0)
        longer = NULL;
    free(*list);
    *list = longer;
    return longer != NULL;
}

/* The loader only warns about a library that it cannot load, and runs the program without it. */
static bool check_library(const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    char start[4096];
    const enum elf_linkage linkage = elf_linkage(start, fread(start, 1, sizeof start, file));
    fclose(file);
    return (linkage != ELF_NOT_A_PROGRAM && linkage != ELF_FOREIGN) ||
           error_set(error, "%s is damaged; install Cushion again", path);
}

static bool append_library(char **list, const char *path, struct error *error)
{
    if (strpbrk(path, " :;$"))
        return error_set(error,
                         "LD_PRELOAD cannot carry the path %s; install Cushion in a folder whose "
                         "path has no space, colon, semicolon or dollar sign",
                         path);
    return check_library(path, error) &&
           (append(list, path, strlen(path)) || error_set(error, "out of memory"));
}

static bool append_virtual_libraries(char **list, const char *folder, struct error *error)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return error_set(error, "cannot read %s: %s", folder, strerror(errno));
    bool added = true;
    struct path library;
    for (const struct dirent *file; added && (file = readdir(listing));)
        if (fnmatch("*.so.[0-9]*", file->d_name, 0) == 0)
            added = path_format(&library, error, "%s/%s", folder, file->d_name) &&
                    append_library(list, library.text, error);
    closedir(listing);
    return added;
}

/* An enclosing run's copy of our library is left out, even one from another installation. */
static bool append_users_libraries(char **list, struct error *error)
{
    const char *own = getenv("LD_PRELOAD");
    for (const char *at = own ? own : ""; *(at += strspn(at, " :"));) {
        const size_t length = strcspn(at, " :");
        if (!memmem(at, length, PRELOAD_NAME, strlen(PRELOAD_NAME)) && !append(list, at, length))
            return error_set(error, "out of memory");
        at += length;
    }
    return true;
}

enum end {
    AT_FRONT,
    AT_BACK
};

/* Adds to a variable that holds a list with colons, unless it has that item. */
static bool extend(const char *variable, const char *item, enum end end, struct error *error)
{
    const char *old = getenv(variable);
    if (old && contains(old, item, strlen(item)))
        return true;
    char *joined = NULL;
    if (old && *old &&
        asprintf(&joined, "%s:%s", end == AT_FRONT ? item : old, end == AT_FRONT ? old : item) < 0)
        return error_set(error, "out of memory");
    const bool stored = setenv(variable, joined ? joined : item, 1) == 0;
    free(joined);
    return stored || error_set(error, "out of memory");
}

static bool list_libraries(char **list, struct error *error)
{
#ifdef SANITIZER_RUNTIME
    /* Shells and interpreters leak by design, and the CUDA driver maps memory in ASan's gap. */
    if (!append_library(list, SANITIZER_RUNTIME, error) ||
        !extend("ASAN_OPTIONS", "detect_leaks=0", AT_FRONT, error) ||
        !extend("ASAN_OPTIONS", "protect_shadow_gap=0", AT_FRONT, error))
        return false;
#endif
    struct path path;
    if (!path_of_library(&path, PRELOAD_NAME, error) || !append_library(list, path.text, error) ||
        !append_users_libraries(list, error))
        return false;
    return !option_get(OPTION_VIRTUAL) || (path_of_library(&path, "virtual", error) &&
                                           append_virtual_libraries(list, path.text, error) &&
                                           extend("LD_LIBRARY_PATH", path.text, AT_FRONT, error));
}

bool launch_prepare_environment(struct error *error)
{
    char *list = NULL;
    /* A program built with ASan refuses to start when its runtime is not the first library. */
    const bool prepared = list_libraries(&list, error) &&
                          extend("ASAN_OPTIONS", "verify_asan_link_order=0", AT_BACK, error) &&
                          (setenv("LD_PRELOAD", list, 1) == 0 || error_set(error, "out of memory"));
    free(list);
    return prepared;
}
