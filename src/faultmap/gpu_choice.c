#include "faultmap/gpu_choice.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"

enum {
    KIND_LENGTH = sizeof "GPU-" - 1,
    INDEX_DIGITS = 3, /* a longer number is the start of a UUID */
};

struct parts {
    const char *kind; /* "GPU-", "MIG-", or "" when it was left out */
    const char *digits;
    size_t length;
};

static struct parts split(const char *choice)
{
    struct parts parts = {.kind = "", .digits = choice + strspn(choice, BLANKS)};
    if (strncasecmp(parts.digits, "GPU-", KIND_LENGTH) == 0)
        parts.kind = "GPU-";
    else if (strncasecmp(parts.digits, "MIG-", KIND_LENGTH) == 0)
        parts.kind = "MIG-";
    parts.digits += strlen(parts.kind);
    parts.length = strlen(parts.digits);
    while (parts.length > 0 && strchr(BLANKS, parts.digits[parts.length - 1]))
        parts.length--;
    return parts;
}

bool gpu_choice_is_index(const char *choice)
{
    const struct parts parts = split(choice);
    return !parts.kind[0] && parts.length > 0 && parts.length <= INDEX_DIGITS &&
           strspn(parts.digits, "0123456789") == parts.length;
}

bool gpu_choice_is_uuid(const char *choice, char uuid[GPU_UUID_SIZE])
{
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    const struct parts parts = split(choice);
    if (parts.length != strlen(shape))
        return false;
    char digits[sizeof shape] = "";
    for (size_t i = 0; i < parts.length; i++) {
        const unsigned char digit = (unsigned char)parts.digits[i];
        if (shape[i] == '-' ? digit != '-' : !isxdigit(digit))
            return false;
        digits[i] = (char)tolower(digit);
    }
    snprintf(uuid, GPU_UUID_SIZE, "%.4s%s", parts.kind[0] ? parts.kind : "GPU-", digits);
    return true;
}

static bool starts(const char *uuid, const struct parts *parts)
{
    return parts->length > 0 && strncmp(uuid, parts->kind, strlen(parts->kind)) == 0 &&
           strncasecmp(uuid + KIND_LENGTH, parts->digits, parts->length) == 0;
}

static const struct gpu *find_by_uuid(const char *choice, const struct gpu_list *list,
                                      struct error *error)
{
    const struct parts parts = split(choice);
    const struct gpu *found = NULL;
    for (const struct gpu *gpu = list->gpus; gpu < list->gpus + list->count; gpu++) {
        if (!starts(gpu->uuid, &parts) && !starts(gpu->card_uuid, &parts))
            continue;
        if (found && strcmp(found->card_uuid, gpu->card_uuid) != 0) {
            error_set(error, "--gpu: \"%s\" fits both %s and %s", choice, found->uuid, gpu->uuid);
            return NULL;
        }
        found = gpu;
    }
    if (!found)
        error_set(error, "--gpu: \"%s\" is not the index or UUID of a visible GPU", choice);
    return found;
}

const struct gpu *gpu_choice_find(const char *choice, const struct gpu_list *list,
                                  struct error *error)
{
    if (!gpu_choice_is_index(choice))
        return find_by_uuid(choice, list, error);
    const unsigned long index = strtoul(choice, NULL, 10);
    if (index < list->count)
        return &list->gpus[index];
    error_set(error, "--gpu: GPU %lu does not exist: %u visible, numbered from 0", index,
              list->count);
    return NULL;
}
