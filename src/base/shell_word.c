#include "base/shell_word.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static bool is_printable(char character)
{
    return character >= ' ' && character <= '~';
}

void shell_word_print(const char *text, FILE *stream)
{
    bool is_plain = *text != '\0';
    bool needs_escapes = false;
    for (const char *at = text; *at; at++) {
        needs_escapes |= !is_printable(*at);
        is_plain &= is_printable(*at) && (isalnum(*at) || strchr("%+,-./:=@_", *at));
    }
    if (is_plain) {
        fputs(text, stream);
        return;
    }
    fputs(needs_escapes ? "$'" : "'", stream);
    for (const char *at = text; *at; at++) {
        if (needs_escapes && (!is_printable(*at) || *at == '\'' || *at == '\\'))
            fprintf(stream, "\\%03o", (unsigned char)*at);
        else if (*at == '\'')
            fputs("'\\''", stream);
        else
            fputc(*at, stream);
    }
    fputc('\'', stream);
}
