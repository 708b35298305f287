#include "report/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/ledger_file.h"

bool output_name(const struct output *output, pid_t pid, int rank, struct path *name,
                 struct error *error)
{
    size_t length = 0;
    for (const char *at = output->pattern.text; *at; at++) {
        char *end = name->text + length;
        const size_t room = sizeof name->text - length;
        if (at[0] == '%' && (at[1] == 'p' || at[1] == 'r'))
            length += (size_t)snprintf(end, room, "%d", *++at == 'p' ? pid : MAX(rank, 0));
        else
            length += (size_t)snprintf(end, room, "%c", at[0] == '%' && at[1] == '%' ? *++at : *at);
        if (length >= sizeof name->text)
            return error_set(error, "the path %.80s... is too long", name->text);
    }
    return true;
}

/* Replacing a device, a pipe or /dev/stdout's file would destroy it. */
static bool is_stream(const char *name)
{
    struct stat file;
    return stat(name, &file) == 0 &&
           (!S_ISREG(file.st_mode) || strncmp(name, "/dev/std", strlen("/dev/std")) == 0 ||
            strncmp(name, "/dev/fd/", strlen("/dev/fd/")) == 0 ||
            strncmp(name, "/proc/", strlen("/proc/")) == 0);
}

/* A link stays, and what it points to is replaced. */
static struct path file_behind(const char *name)
{
    struct path file;
    if (!realpath(name, file.text))
        snprintf(file.text, sizeof file.text, "%s", name);
    return file;
}

/* Creating a file is the one test that every file system answers truly. */
static bool can_replace(const char *name, struct error *error)
{
    const struct path file = file_behind(name);
    struct path trial;
    if (!path_format(&trial, error, "%s.trial-XXXXXX", file.text))
        return false;
    const bool read_only = access(file.text, W_OK) != 0 && errno != ENOENT;
    const int descriptor = read_only ? -1 : mkstemp(trial.text);
    if (descriptor < 0)
        return error_set(error, "cannot write %s: %s", name, strerror(errno));
    unlink(trial.text);
    const bool has_room = write(descriptor, "\n", 1) == 1 ||
                          error_set(error, "cannot write %s: %s", name, strerror(errno));
    close(descriptor);
    return has_room;
}

bool output_open(struct output *output, const char *pattern, struct error *error)
{
    struct path name;
    output->stream = NULL;
    if (!path_format(&output->pattern, error, "%s", pattern) ||
        !output_name(output, getpid(), ledger_own_rank(), &name, error))
        return false;
    if (!is_stream(name.text))
        return can_replace(name.text, error);
    output->stream = fopen(name.text, "ae");
    return output->stream || error_set(error, "cannot write %s: %s", name.text, strerror(errno));
}

static bool append(FILE *stream, const char *name, const char *text, const char *end,
                   struct error *error)
{
    return (fprintf(stream, "%s%s", text, end) >= 0 && fflush(stream) == 0) ||
           error_set(error, "cannot write %s: %s", name, strerror(errno));
}

bool output_write(const struct output *output, const char *name, json_object *document,
                  struct error *error)
{
    return output->stream ? append(output->stream, name, json_text(document), "\n", error)
                          : json_save(file_behind(name).text, document, FILE_DURABLE, error);
}

bool output_write_text(const struct output *output, const char *name, const char *text,
                       struct error *error)
{
    return output->stream
               ? append(output->stream, name, text, "", error)
               : file_replace(file_behind(name).text, text, strlen(text), FILE_DURABLE, error);
}

void output_close(struct output *output)
{
    if (output->stream)
        fclose(output->stream);
    output->stream = NULL;
}
