#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "cushion: "

void log_message(const char *format, ...)
{
    const int programs_errno = errno;
    char line[2048] = PREFIX;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + strlen(PREFIX), sizeof line - strlen(PREFIX), format, arguments);
    va_end(arguments);

    /* Kernel names and paths must not be able to drive the terminal or forge a line. */
    size_t length = 0;
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ' || line[length] == '\x7f')
            line[length] = '?';
    line[length++] = '\n';
    TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, length));
    errno = programs_errno;
}
