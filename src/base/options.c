#include "base/options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define PREFIX "CUSHION_"
#define BLANKS " \t\r\n"

const struct option_info option_table[OPTION_COUNT] = {
#define OPTION(id, ...) {PREFIX #id, __VA_ARGS__},
#include "base/options.def"
#undef OPTION
};

static bool is_blank(const char *text)
{
    return text[strspn(text, BLANKS)] == '\0';
}

static bool is_word(const char *text, const char *word)
{
    text += strspn(text, BLANKS);
    return strncasecmp(text, word, strlen(word)) == 0 && is_blank(text + strlen(word));
}

static char **remembered; /* "NAME=value", ended by NULL */

void options_remember(void)
{
    if (remembered || !environ)
        return;
    size_t count = 0;
    for (char **each = environ; *each; each++)
        count += strncmp(*each, PREFIX, strlen(PREFIX)) == 0;
    char **copy = remembered = calloc(count + 1, sizeof *remembered);
    for (char **each = environ; copy && *each; each++)
        if (strncmp(*each, PREFIX, strlen(PREFIX)) == 0 && (*copy = strdup(*each)))
            copy++;
}

const char *options_variable(const char *name)
{
    const char *value = getenv(name);
    const size_t length = strlen(name);
    for (char **each = remembered; !value && each && *each; each++)
        if (strncmp(*each, name, length) == 0 && (*each)[length] == '=')
            value = *each + length + 1;
    return value && !is_blank(value) ? value : NULL;
}

const char *option_get(enum option_id id)
{
    return options_variable(option_table[id].variable);
}

bool option_set(enum option_id id, const char *value, struct error *error)
{
    const struct option_info *option = &option_table[id];
    const char *earlier = option->separator ? option_get(id) : NULL;
    char *joined = NULL;
    if (earlier && asprintf(&joined, "%s%s%s", earlier, option->separator, value) < 0)
        return error_set(error, "--%s: out of memory", option->flag);
    const bool stored = setenv(option->variable, joined ? joined : value, 1) == 0;
    free(joined);
    return stored || error_set(error, "--%s: out of memory", option->flag);
}

bool option_is_on(enum option_id id)
{
    const char *value = option_get(id);
    return value && !is_word(value, "0") && !is_word(value, "false") && !is_word(value, "no") &&
           !is_word(value, "off");
}

bool option_number(enum option_id id, long min, long max, long *result, struct error *error)
{
    const char *value = option_get(id);
    if (!value)
        return true;
    char *end;
    errno = 0;
    const long number = strtol(value, &end, 10);
    if (errno != 0 || !is_blank(end) || number < min || number > max)
        return error_set(error, "--%s: \"%s\" is not a whole number from %ld to %ld",
                         option_table[id].flag, value, min, max);
    *result = number;
    return true;
}

bool option_choice(enum option_id id, const char *const *choices, int count, int *result,
                   struct error *error)
{
    const char *value = option_get(id);
    if (!value)
        return true;
    char listed[256] = "";
    for (int i = 0; i < count; i++) {
        if (is_word(value, choices[i])) {
            *result = i;
            return true;
        }
        const size_t used = strlen(listed);
        snprintf(listed + used, sizeof listed - used, "%s%s", i ? ", " : "", choices[i]);
    }
    return error_set(error, "--%s: \"%s\" is not one of %s", option_table[id].flag, value, listed);
}
