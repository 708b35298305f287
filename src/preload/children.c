/* Keeps child processes protected when a program gives them an environment of its own making, as
 * `env -i` and Python's `subprocess.run(env=...)` do. The exec calls run after vfork, so they use
 * no malloc and no locks.
 */
#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/options.h"
#include "driver/symbols.h"

#define PRELOAD "LD_PRELOAD="
#define OUR_PREFIX "CUSHION_"
#define OUR_LIBRARY "libcushion-preload.so"

enum {
    INHERITED_LIMIT = 64
};

/* As this process received them: our variables, and our part of LD_PRELOAD. */
static char *inherited[INHERITED_LIMIT];
static size_t inherited_count;
static char *our_first_libraries;
static char *our_last_libraries; /* empty, or starting with a separator */

static struct {
    __typeof__(execve) *execve;
    __typeof__(execveat) *execveat;
    __typeof__(execvpe) *execvpe;
    __typeof__(fexecve) *fexecve;
    __typeof__(posix_spawn) *posix_spawn;
    __typeof__(posix_spawnp) *posix_spawnp;
    __typeof__(popen) *popen;
    __typeof__(system) *system;
} next;

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Ours are this library, any before it, and the virtual GPU's, which end the list. */
static void remember_libraries(const char *list)
{
    const char *own = strstr(list, OUR_LIBRARY);
    if (!own)
        return;
    const char *folder = own;
    while (folder > list && folder[-1] != ':' && folder[-1] != ' ')
        folder--;
    const char *rest = own + strlen(OUR_LIBRARY);
    our_first_libraries = strndup(list, (size_t)(rest - list));
    while (*rest && strncmp(rest + 1, folder, (size_t)(own - folder)) != 0)
        rest += 1 + strcspn(rest + 1, ": ");
    our_last_libraries = strdup(rest);
}

/* Also called on demand, since other libraries' constructors run before ours. */
__attribute__((constructor)) static void remember_environment(void)
{
    if (next.execve)
        return;
    options_remember();
    for (char **each = environ; each && *each; each++) {
        if (starts_with(*each, PRELOAD))
            remember_libraries(*each + strlen(PRELOAD));
        else if (starts_with(*each, OUR_PREFIX) && inherited_count < INHERITED_LIMIT &&
                 (inherited[inherited_count] = strdup(*each)))
            inherited_count++;
    }
#define FIND(name) next.name = (__typeof__(name) *)system_dlsym()(RTLD_NEXT, #name)
    FIND(execveat);
    FIND(execvpe);
    FIND(fexecve);
    FIND(posix_spawn);
    FIND(posix_spawnp);
    FIND(popen);
    FIND(system);
    FIND(execve);
}

static size_t length_of(char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

/* The entry for the variable that `assignment` sets. */
static const char *find_variable(char *const *environment, const char *assignment)
{
    const size_t length = strcspn(assignment, "=") + 1;
    for (; environment && *environment; environment++)
        if (strncmp(*environment, assignment, length) == 0)
            return *environment;
    return NULL;
}

struct start {
    enum {
        BY_PATH,
        BY_SEARCH,
        BY_DESCRIPTOR,
        BY_FOLDER,
        SPAWN_BY_PATH,
        SPAWN_BY_SEARCH,
        AS_SHELL_COMMAND
    } how;
    const char *path;
    char *const *argv;
    int descriptor;
    int flags;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    char **command; /* receives `path` with the variables set before it, if any are missing */
};

/* system and popen take no environment, so the shell is told to set what `environ` lacks. */
static int prefix_command(const struct start *start, char *const *environment)
{
    size_t size;
    FILE *text = open_memstream(start->command, &size);
    if (!text)
        return -1;
    for (; environment && *environment; environment++) {
        if ((!starts_with(*environment, PRELOAD) && !starts_with(*environment, OUR_PREFIX)) ||
            find_variable(environ, *environment) == *environment)
            continue;
        fputs("export '", text);
        for (const char *at = *environment; *at; at++)
            *at == '\'' ? fputs("'\\''", text) : fputc(*at, text);
        fputs("'; ", text);
    }
    fputs(start->path, text);
    return fclose(text);
}

static int perform(const struct start *start, char *const *environment)
{
    switch (start->how) {
    case BY_PATH:
        return next.execve(start->path, start->argv, environment);
    case BY_SEARCH:
        return next.execvpe(start->path, start->argv, environment);
    case BY_DESCRIPTOR:
        return next.fexecve(start->descriptor, start->argv, environment);
    case BY_FOLDER:
        return next.execveat(start->descriptor, start->path, start->argv, environment,
                             start->flags);
    case AS_SHELL_COMMAND:
        return prefix_command(start, environment);
    default:
        return (start->how == SPAWN_BY_PATH ? next.posix_spawn : next.posix_spawnp)(
            start->pid, start->path, start->actions, start->attributes, start->argv, environment);
    }
}

static int start_protected(const struct start *start, char *const *given)
{
    remember_environment();
    if (!our_first_libraries || !our_last_libraries)
        return perform(start, given);

    const char *theirs = find_variable(given, PRELOAD);
    const bool has_ours = theirs && strstr(theirs, OUR_LIBRARY);
    char preload[sizeof PRELOAD ":" + strlen(our_first_libraries) + (theirs ? strlen(theirs) : 0) +
                 strlen(our_last_libraries)];
    char *end = stpcpy(stpcpy(preload, PRELOAD), our_first_libraries);
    if (theirs)
        end = stpcpy(stpcpy(end, ":"), theirs + strlen(PRELOAD));
    stpcpy(end, our_last_libraries);

    const size_t given_count = length_of(given);
    char *environment[given_count + inherited_count + 2];
    size_t count = 0;
    for (size_t i = 0; i < given_count; i++)
        if (has_ours || !starts_with(given[i], PRELOAD))
            environment[count++] = given[i];
    if (!has_ours)
        environment[count++] = preload;
    for (size_t i = 0; i < inherited_count; i++)
        if (!find_variable(given, inherited[i]))
            environment[count++] = inherited[i];
    environment[count] = NULL;
    return perform(start, environment);
}

/* The C library's exec calls do not go through each other's symbols, so each needs a wrapper. */

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    return start_protected(&(struct start){.how = BY_PATH, .path = path, .argv = argv}, envp);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return start_protected(&(struct start){.how = BY_SEARCH, .path = file, .argv = argv}, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return execvpe(file, argv, environ);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    return start_protected(&(struct start){.how = BY_DESCRIPTOR, .descriptor = fd, .argv = argv},
                           envp);
}

EXPORTED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    const struct start start = {
        .how = BY_FOLDER, .descriptor = fd, .path = path, .argv = argv, .flags = flags};
    return start_protected(&start, envp);
}

static char *protect_command(const char *command)
{
    char *protected = NULL;
    const struct start start = {.how = AS_SHELL_COMMAND, .path = command, .command = &protected};
    if (start_protected(&start, environ) == 0)
        return protected;
    free(protected);
    return NULL;
}

EXPORTED int system(const char *command)
{
    char *protected = protect_command(command ? command : "");
    const int status = protected ? next.system(command ? protected : NULL) : -1;
    free(protected);
    return status;
}

EXPORTED FILE *popen(const char *command, const char *modes)
{
    char *protected = protect_command(command);
    FILE *stream = protected ? next.popen(protected, modes) : NULL;
    free(protected);
    return stream;
}

#define DEFINE_SPAWN(name, way)                                                                    \
    EXPORTED int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,     \
                      const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) \
    {                                                                                              \
        return start_protected(&(struct start){.how = (way),                                       \
                                               .path = path,                                       \
                                               .argv = argv,                                       \
                                               .pid = pid,                                         \
                                               .actions = actions,                                 \
                                               .attributes = attributes},                          \
                               envp);                                                              \
    }
DEFINE_SPAWN(posix_spawn, SPAWN_BY_PATH)
DEFINE_SPAWN(posix_spawnp, SPAWN_BY_SEARCH)

static int start_from_list(__typeof__(execve) *exec, bool has_environment, const char *path,
                           const char *first, va_list rest)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    for (const char *each = first; each; each = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char *argv[count];
    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    return exec(path, argv, has_environment ? va_arg(rest, char *const *) : environ);
}

#define DEFINE_EXECL(name, exec, has_environment)                                                  \
    EXPORTED int name(const char *path, const char *arg, ...)                                      \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, arg);                                                                       \
        const int result = start_from_list(exec, has_environment, path, arg, rest);                \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }
DEFINE_EXECL(execl, execve, false)
DEFINE_EXECL(execle, execve, true)
DEFINE_EXECL(execlp, execvpe, false)
