#include "base/user_text.h"

#include <locale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum {
    LAST_CODE_POINT = 0x10FFFF
};

static char *cleaned(const char *text, bool keep_controls)
{
    char *copy = strdup(text);
    if (!copy)
        return NULL;
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    const locale_t before = uselocale(utf8);
    for (char *at = copy, *end = copy + strlen(copy); at < end;) {
        wchar_t character = 0;
        const ssize_t size = (ssize_t)mbrtowc(&character, at, (size_t)(end - at), &(mbstate_t){0});
        if (size > 0 && character <= LAST_CODE_POINT &&
            (keep_controls || !iswcntrl((wint_t)character)))
            at += size;
        else
            *at++ = '?';
    }
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return copy;
}

json_object *user_text_json(const char *text)
{
    char *clean = cleaned(text, true);
    json_object *string = json_object_new_string(clean ? clean : "?");
    free(clean);
    return string;
}

void user_text_print(const char *text, FILE *stream)
{
    char *clean = cleaned(text, false);
    fputs(clean ? clean : "?", stream);
    free(clean);
}
