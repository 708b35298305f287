#include "base/smset.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define BLANKS " \t\r\n"

struct smset smset_first(unsigned count)
{
    struct smset set = {0};
    for (unsigned sm = 0; sm < count && sm < SM_LIMIT; sm++)
        smset_add(&set, sm);
    return set;
}

void smset_add(struct smset *set, unsigned sm)
{
    set->words[sm / 64] |= UINT64_C(1) << sm % 64;
}

bool smset_has(const struct smset *set, unsigned sm)
{
    return sm < SM_LIMIT && (set->words[sm / 64] >> sm % 64 & 1);
}

unsigned smset_count(const struct smset *set)
{
    unsigned count = 0;
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        count += (unsigned)__builtin_popcountll(set->words[i]);
    return count;
}

bool smset_is_empty(const struct smset *set)
{
    return !smset_overlaps(set, set);
}

bool smset_equal(const struct smset *a, const struct smset *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

bool smset_overlaps(const struct smset *a, const struct smset *b)
{
    const struct smset common = smset_intersection(a, b);
    return !smset_equal(&common, &(struct smset){0});
}

struct smset smset_union(const struct smset *a, const struct smset *b)
{
    struct smset set = *a;
    for (size_t i = 0; i < COUNT_OF(set.words); i++)
        set.words[i] |= b->words[i];
    return set;
}

struct smset smset_difference(const struct smset *a, const struct smset *b)
{
    struct smset set = *a;
    for (size_t i = 0; i < COUNT_OF(set.words); i++)
        set.words[i] &= ~b->words[i];
    return set;
}

struct smset smset_intersection(const struct smset *a, const struct smset *b)
{
    const struct smset only_in_a = smset_difference(a, b);
    return smset_difference(a, &only_in_a);
}

/* Reads one SM number and the blanks after it. */
static bool parse_number(const char **at, unsigned *sm, struct error *error)
{
    if (!isdigit((unsigned char)**at))
        return error_set(error, "expected an SM number at \"%.20s\"; write a list like 3,7-9", *at);
    char *end;
    const unsigned long number = strtoul(*at, &end, 10);
    if (number >= SM_LIMIT)
        return error_set(error, "SM %.*s does not exist: SM numbers are below %d", (int)(end - *at),
                         *at, SM_LIMIT);
    *sm = (unsigned)number;
    *at = end + strspn(end, BLANKS);
    return true;
}

bool smset_parse(struct smset *set, const char *text, struct error *error)
{
    struct smset parsed = {0};
    for (const char *at = text; *(at += strspn(at, "," BLANKS));) {
        unsigned first = 0;
        if (!parse_number(&at, &first, error))
            return false;
        unsigned last = first;
        if (*at == '-') {
            at += 1 + strspn(at + 1, BLANKS);
            if (!parse_number(&at, &last, error))
                return false;
            if (last < first)
                return error_set(error, "the SM range %u-%u runs backwards", first, last);
        }
        for (unsigned sm = first; sm <= last; sm++)
            smset_add(&parsed, sm);
    }
    if (smset_is_empty(&parsed))
        return error_set(error, "the list of SMs is empty; write a list like 3,7-9");
    *set = smset_union(set, &parsed);
    return true;
}

struct smset_text smset_format(const struct smset *set)
{
    struct smset_text out = {""};
    char *at = out.text;
    for (unsigned sm = 0; sm < SM_LIMIT; sm++) {
        if (!smset_has(set, sm))
            continue;
        const unsigned first = sm;
        while (smset_has(set, sm + 1))
            sm++;
        at += sprintf(at, at == out.text ? "%u" : ",%u", first);
        if (sm > first)
            at += sprintf(at, "-%u", sm);
    }
    return out;
}
