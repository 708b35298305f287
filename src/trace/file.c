#include "trace/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/options.h"

#define BEFORE_RUN "{\"schemaVersion\":1,\"version\":1,\"producer\":\"cushion\",\"run\":\""
#define BEFORE_COUNT "\",\"processes\":"
#define AFTER_COUNT ",\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
#define ENDING "{\"ph\":\"M\",\"name\":\"cushion_end\",\"pid\":0,\"tid\":0}\n]}\n"

enum {
    COUNT_WIDTH = 7,
    COUNT_OFFSET = sizeof(BEFORE_RUN BEFORE_COUNT) - 1 + TRACE_RUN_LENGTH,
    HEADER_SIZE = COUNT_OFFSET + COUNT_WIDTH + sizeof AFTER_COUNT - 1,
    LONGEST_LINE = 8192,
};

/* Fills `out` with the text, with each % doubled. */
static void escape_pattern(const char *text, char out[static 2 * PATH_MAX])
{
    for (; *text; *out++ = *text++)
        if (*text == '%')
            *out++ = '%';
    *out = '\0';
}

bool trace_request(const char *pattern, struct error *error)
{
    struct stat existing;
    if (stat(pattern, &existing) == 0 && !S_ISREG(existing.st_mode))
        return error_set(error, "%s is not a plain file, which a trace needs", pattern);
    struct output output;
    if (!output_open(&output, pattern, error))
        return false;
    const bool is_stream = output.stream;
    output_close(&output);
    if (is_stream)
        return error_set(error, "%s is not a plain file, which a trace needs", pattern);

    struct path here = {""}, request;
    char folder[2 * PATH_MAX];
    uint64_t run;
    if ((pattern[0] != '/' && !getcwd(here.text, sizeof here.text)) ||
        getrandom(&run, sizeof run, 0) != sizeof run)
        return error_set(error, "cannot name the trace: %s", strerror(errno));
    escape_pattern(here.text, folder);
    return path_format(&request, error, "%016" PRIx64 ":%s%s%s", run, folder, *folder ? "/" : "",
                       pattern) &&
           (setenv(TRACE_VARIABLE, request.text, 1) == 0 || error_set(error, "out of memory"));
}

bool trace_file_of(struct trace_file *file, pid_t pid, int rank, struct error *error)
{
    const char *request = options_variable(TRACE_VARIABLE);
    if (!request || strspn(request, "0123456789abcdef") != TRACE_RUN_LENGTH ||
        request[TRACE_RUN_LENGTH] != ':')
        return error_set(error, TRACE_VARIABLE " is for `cushion trace` to set");
    snprintf(file->run, sizeof file->run, "%.*s", TRACE_RUN_LENGTH, request);
    struct output output = {0};
    return path_format(&output.pattern, error, "%s", request + TRACE_RUN_LENGTH + 1) &&
           output_name(&output, pid, rank, &file->path, error);
}

/* It is opened for each addition, since the program may close descriptors that are not its own. */
static int open_locked(const struct trace_file *file, int flags)
{
    const int descriptor = open(file->path.text, O_RDWR | O_CLOEXEC | flags, 0666);
    while (descriptor >= 0 && flock(descriptor, LOCK_EX) != 0 && errno == EINTR)
        continue;
    return descriptor;
}

static bool finish(const struct trace_file *file, int descriptor, bool written, struct error *error)
{
    if (!written)
        error_set(error, "cannot write %s: %s", file->path.text, strerror(errno));
    if (descriptor >= 0) {
        flock(descriptor, LOCK_UN); /* a child forked meanwhile would keep the lock */
        close(descriptor);
    }
    return written;
}

static bool write_at(int descriptor, const char *text, size_t size, off_t offset)
{
    for (ssize_t done; size > 0; text += done, size -= (size_t)done, offset += done)
        if ((done = pwrite(descriptor, text, size, offset)) < 0)
            return false;
    return true;
}

/* How many processes have joined, or -1 if the file is not this run's. */
static int read_header(const struct trace_file *file, int descriptor)
{
    char header[HEADER_SIZE + 1] = "";
    if (pread(descriptor, header, HEADER_SIZE, 0) != HEADER_SIZE ||
        memcmp(header + strlen(BEFORE_RUN), file->run, TRACE_RUN_LENGTH) != 0)
        return -1;
    return (int)strtol(header + COUNT_OFFSET, NULL, 10);
}

static bool write_ending(int descriptor, off_t offset)
{
    return write_at(descriptor, ENDING, strlen(ENDING), offset) &&
           ftruncate(descriptor, offset + (off_t)strlen(ENDING)) == 0;
}

bool trace_file_join(const struct trace_file *file, unsigned *processes, struct error *error)
{
    const int descriptor = open_locked(file, O_CREAT);
    if (descriptor < 0)
        return finish(file, descriptor, false, error);
    const int joined = read_header(file, descriptor);
    if (processes)
        *processes = (unsigned)MAX(joined, 0);
    char header[HEADER_SIZE + 8];
    snprintf(header, sizeof header, BEFORE_RUN "%s" BEFORE_COUNT "%*d" AFTER_COUNT, file->run,
             COUNT_WIDTH, MAX(joined, 0) + (processes != NULL));
    return finish(file, descriptor,
                  (joined >= 0 || write_ending(descriptor, HEADER_SIZE)) &&
                      write_at(descriptor, header, HEADER_SIZE, 0),
                  error);
}

/* Where the last whole line of events ends, or -1. */
static off_t end_of_events(int descriptor)
{
    char tail[LONGEST_LINE];
    const off_t size = lseek(descriptor, 0, SEEK_END);
    const off_t start = MAX(size - (off_t)sizeof tail, HEADER_SIZE);
    ssize_t length = pread(descriptor, tail, sizeof tail, start);
    if (length < 0)
        return -1;
    while (length >= 2 && memcmp(tail + length - 2, ",\n", 2) != 0)
        length--;
    return length >= 2 ? start + length : start;
}

bool trace_file_add(const struct trace_file *file, const char *lines, size_t size,
                    struct error *error)
{
    const int descriptor = open_locked(file, 0);
    if (descriptor >= 0 && read_header(file, descriptor) < 0) {
        finish(file, descriptor, true, error);
        return error_set(error, "%s has been overwritten by something else", file->path.text);
    }
    const off_t end = descriptor >= 0 ? end_of_events(descriptor) : -1;
    const bool written = end >= 0 && write_at(descriptor, lines, size, end) &&
                         write_ending(descriptor, end + (off_t)size);
    if (!written && end >= 0) { /* the disk is full, but there was room for this before */
        const int cause = errno;
        write_ending(descriptor, end);
        errno = cause;
    }
    return finish(file, descriptor, written, error);
}
