/* Reading and writing whole files. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Returns the malloc'ed contents with a NUL after them, or NULL with errno set (ENOENT when the
 * file is not there, EFBIG when it has more than `limit` bytes). */
char *file_read(const char *path, size_t limit, size_t *size, struct error *error);

enum file_durability {
    FILE_DURABLE,    /* on disk before the call returns */
    FILE_DISPOSABLE, /* a cache: other processes see it whole, but a power cut may damage it */
};

/* A writer that is killed leaves a draft, named by the file's name, this mark and six letters. */
#define FILE_DRAFT_MARK ".draft-"

/* Replaces the file, whole or not at all. Everyone may read it. */
bool file_replace(const char *path, const void *data, size_t size, enum file_durability durability,
                  struct error *error);

/* Creates the folder and its parents. Everyone may read them. */
bool file_make_folder(const char *path, struct error *error);
