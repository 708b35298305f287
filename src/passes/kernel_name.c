#include "passes/kernel_name.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The C++ ABI's demangler, whose header is for C++ alone. */
char *demangle(const char *symbol, char *into, size_t *size, int *status) __asm__("__cxa_demangle");

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Not by the demangler, which gives up on symbols as long as those of CUB and CUTLASS. A symbol
 * opens with its scopes and name, each as a length and then letters; L marks a static one. */
struct kernel_name kernel_name_of(const char *symbol)
{
    static const char anonymous[] = "(anonymous namespace)";
    struct kernel_name name = {""};
    const bool is_nested = starts_with(symbol, "_ZN");
    const char *at = starts_with(symbol, "_Z") ? symbol + strlen("_Z") + is_nested : "";
    for (size_t used = 0; used == 0 || is_nested; used = strlen(name.text)) {
        at += *at == 'L';
        if (*at < '1' || *at > '9')
            break;
        char *letters = NULL;
        const size_t claimed = strtoul(at, &letters, 10);
        const size_t length = strnlen(letters, claimed);
        const bool is_anonymous = starts_with(letters, "_GLOBAL__N");
        snprintf(name.text + used, sizeof name.text - used, "%s%.*s", used ? "::" : "",
                 (int)(is_anonymous ? strlen(anonymous) : length),
                 is_anonymous ? anonymous : letters);
        at = letters + length;
    }
    if (!name.text[0])
        snprintf(name.text, sizeof name.text, "%s", symbol);
    return name;
}

/* Profilers print a template kernel's result type, and disagree about blanks. */
static char *tidy(char *text)
{
    const char *from = starts_with(text, "void ") ? text + strlen("void ") : text;
    char *to = text;
    for (; *from; from++)
        if (*from != ' ' && *from != '\t')
            *to++ = *from;
    *to = '\0';
    return text;
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_CASEFOLD) == 0;
}

/* `text` starts with a name of `name_length` characters, whose outer scopes may be left out. */
static bool matches_from_a_scope(const char *pattern, const char *text, size_t name_length)
{
    for (const char *at = text; !matches(pattern, at); at += strlen("::")) {
        at = strstr(at, "::");
        if (!at || (size_t)(at - text) >= name_length)
            return false;
    }
    return true;
}

static void cut_parameters(char *signature)
{
    int depth = 0;
    char *at = signature + strlen(signature);
    while (at > signature && (depth += (at[-1] == ')') - (at[-1] == '(')) > 0)
        at--;
    if (at > signature && at[-1] == '(')
        at[-1] = '\0';
}

static bool matches_signature(const char *pattern, const char *symbol, size_t name_length)
{
    char *signature = starts_with(symbol, "_Z") ? demangle(symbol, NULL, NULL, NULL) : NULL;
    if (!signature)
        return false;
    bool found = matches_from_a_scope(pattern, tidy(signature), name_length);
    cut_parameters(signature);
    found |= matches_from_a_scope(pattern, signature, name_length);
    free(signature);
    return found;
}

bool kernel_name_matches(const char *pattern, const char *symbol)
{
    struct kernel_name wanted;
    struct kernel_name name = kernel_name_of(symbol);
    snprintf(wanted.text, sizeof wanted.text, "%s", pattern);
    tidy(wanted.text);
    const size_t length = strlen(tidy(name.text));
    return matches(wanted.text, symbol) || matches_from_a_scope(wanted.text, name.text, length) ||
           (strpbrk(wanted.text, "<(") && matches_signature(wanted.text, symbol, length));
}
