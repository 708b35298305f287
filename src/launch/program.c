/* Finds a program and the interpreters behind it. The loader drops LD_PRELOAD without a word for
 * some kinds of file, which would then run unprotected, so those are refused here. */
#include "launch/launch.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/options.h"
#include "launch/elf_file.h"

enum {
    FIRST_LINE_LIMIT = 256, /* the kernel reads this much of a script */
    INTERPRETER_LIMIT = 5,  /* and follows this many #! lines */
};

static enum launch_status check_file(const char *path, int depth, struct error *error);

static enum launch_status cannot_run(const char *name, int cause, struct error *error)
{
    error_set(error, "cannot run %s: %s", name, strerror(cause));
    return cause == ENOENT ? LAUNCH_NOT_FOUND : LAUNCH_NOT_EXECUTABLE;
}

static enum launch_status cannot_protect(const char *path, const char *why, struct error *error)
{
    error_set(error, "%s %s, so Cushion's library cannot be preloaded into it", path, why);
    return LAUNCH_REFUSED;
}

/* 0, or the errno that exec would give. */
static int executable(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return errno;
    if (!S_ISREG(file.st_mode))
        return S_ISDIR(file.st_mode) ? EISDIR : EACCES;
    return access(path, X_OK) == 0 ? 0 : errno;
}

static enum launch_status search(const char *name, struct path *found, struct error *error)
{
    if (strchr(name, '/'))
        return path_format(found, error, "%s", name) ? LAUNCH_OK : LAUNCH_NOT_FOUND;
    const char *folders = getenv("PATH");
    int cause = ENOENT;
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        const int length = (int)strcspn(at, ":");
        if (path_format(found, error, "%.*s/%s", MAX(length, 1), length ? at : ".", name)) {
            const int obstacle = executable(found->text);
            if (obstacle == 0)
                return LAUNCH_OK;
            if (obstacle == EACCES && access(found->text, F_OK) == 0)
                cause = EACCES;
        }
        at += length;
        if (!*at)
            return cannot_run(name, cause, error);
    }
}

static enum launch_status check_elf(const char *path, const struct stat *file, const char *bytes,
                                    struct error *error)
{
    switch (elf_linkage(bytes, (size_t)file->st_size)) {
    case ELF_NOT_A_PROGRAM:
        return cannot_run(path, ENOEXEC, error);
    case ELF_FOREIGN:
        return cannot_protect(path, "is for another word size or processor", error);
    case ELF_STATIC:
        return cannot_protect(path, "is statically linked", error);
    case ELF_DYNAMIC:
        break;
    }
    if (file->st_mode & S_ISUID)
        return cannot_protect(path, "is setuid", error);
    if ((file->st_mode & S_ISGID) && (file->st_mode & S_IXGRP))
        return cannot_protect(path, "is setgid", error);
    if (getxattr(path, "security.capability", NULL, 0) > 0)
        return cannot_protect(path, "has file capabilities", error);
    if (option_get(OPTION_VIRTUAL) && elf_has_static_cudart(bytes, (size_t)file->st_size)) {
        error_set(error,
                  "%s has the CUDA runtime linked statically, which the virtual GPU cannot "
                  "replace; build it with nvcc -cudart shared",
                  path);
        return LAUNCH_REFUSED;
    }
    return LAUNCH_OK;
}

/* `line` is what follows "#!". In "#!/usr/bin/env python" the real interpreter is the argument. */
static enum launch_status check_interpreter(char *line, int depth, struct error *error)
{
    const char *interpreter = strtok_r(line, " \t", &line);
    if (!interpreter)
        return check_file("/bin/sh", depth, error);
    if (strchr(interpreter, '\r')) {
        error_set(error, "its #! line ends in a carriage return; save it with Unix line ends");
        return LAUNCH_NOT_FOUND;
    }
    const enum launch_status status = check_file(interpreter, depth, error);
    if (status != LAUNCH_OK || strcmp(basename(interpreter), "env") != 0)
        return status;
    const char *name = strtok_r(NULL, " \t", &line);
    if (name && strcmp(name, "-S") == 0)
        name = strtok_r(NULL, " \t", &line);
    struct path found;
    if (!name || search(name, &found, error) != LAUNCH_OK)
        return LAUNCH_OK; /* an option, or env will say that it is missing */
    return check_file(found.text, depth, error);
}

static enum launch_status check_contents(const char *path, const struct stat *file,
                                         const char *bytes, int depth, struct error *error)
{
    char line[FIRST_LINE_LIMIT + 1] = "";
    const size_t size = MIN((size_t)file->st_size, FIRST_LINE_LIMIT);
    memcpy(line, bytes, size);
    if (strncmp(line, ELFMAG, SELFMAG) == 0)
        return check_elf(path, file, bytes, error);

    const size_t length = strcspn(line, "\n");
    const bool is_text = length == size || line[length] == '\n';
    line[length] = '\0';
    if (strncmp(line, "#!", 2) != 0) /* as in a shell, plain text is a shell script */
        return is_text ? check_file("/bin/sh", depth + 1, error) : cannot_run(path, ENOEXEC, error);
    const enum launch_status status = check_interpreter(line + 2, depth + 1, error);
    if (status != LAUNCH_OK && depth == 0)
        error_wrap(error, "the interpreter of %s", path);
    return status;
}

static enum launch_status check_file(const char *path, int depth, struct error *error)
{
    const int obstacle = depth > INTERPRETER_LIMIT ? ELOOP : executable(path);
    if (obstacle != 0)
        return cannot_run(path, obstacle, error);
    struct stat file;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    char *bytes = descriptor < 0 || fstat(descriptor, &file) != 0
                      ? MAP_FAILED
                      : mmap(NULL, (size_t)file.st_size + 1, PROT_READ, MAP_PRIVATE, descriptor, 0);
    enum launch_status status = LAUNCH_REFUSED;
    if (bytes == MAP_FAILED) {
        error_set(error, "cannot read %s to check that it can be protected: %s", path,
                  strerror(errno));
    } else {
        status = check_contents(path, &file, bytes, depth, error);
        munmap(bytes, (size_t)file.st_size + 1);
    }
    if (descriptor >= 0)
        close(descriptor);
    return status;
}

enum launch_status launch_find_program(const char *name, struct path *program, struct error *error)
{
    if (getuid() != geteuid() || getgid() != getegid())
        return cannot_protect(name, "would run with different real and effective ids", error);
    const enum launch_status status = search(name, program, error);
    return status == LAUNCH_OK ? check_file(program->text, 0, error) : status;
}
