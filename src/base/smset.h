/* A set of SM numbers, and its written form "3,7-9". */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum {
    SM_LIMIT = 512, /* SM numbers are below this */
    SMSET_TEXT_SIZE = 4 * SM_LIMIT,
};

struct smset {
    uint64_t words[SM_LIMIT / 64];
};

/* SMs 0 to count - 1. */
struct smset smset_first(unsigned count);

void smset_add(struct smset *set, unsigned sm);
bool smset_has(const struct smset *set, unsigned sm);
unsigned smset_count(const struct smset *set);
bool smset_is_empty(const struct smset *set);
bool smset_equal(const struct smset *a, const struct smset *b);
bool smset_overlaps(const struct smset *a, const struct smset *b);

struct smset smset_union(const struct smset *a, const struct smset *b);
struct smset smset_intersection(const struct smset *a, const struct smset *b);
struct smset smset_difference(const struct smset *a, const struct smset *b);

/* Adds a list of numbers and ranges, separated by commas or white space. It must name an SM. */
bool smset_parse(struct smset *set, const char *text, struct error *error);

/* Returned by value, so that `smset_format(&set).text` can be an argument. */
struct smset_text {
    char text[SMSET_TEXT_SIZE];
};
struct smset_text smset_format(const struct smset *set);
