/* One launch of one test: what goes in, what should come out, and what did. */
#pragma once

#include "check/job.h"

enum {
    MOST_CASES = 16384,
    QUAD = 4, /* words */
};

struct trial {
    enum test_id id;
    enum stage stage;
    uint64_t seed; /* of its round */
    struct check_launch launch;
    uint32_t *low_words, *high_words; /* QUAD for each case */
    uint32_t *expected;               /* a row of CHECK_THREADS for each word */
    uint32_t *results;
    struct stamp *stamps; /* the mark follows them */
};

/* Fills the table of cases, and the launch's seeds. */
void draw_operands(struct trial *trial);

/* Fills `expected`, unless the test is voted on. */
void work_out_answers(struct trial *trial);

/* Adds what the results show. For a test that is voted on, it fills `expected` first. */
void judge(struct trial *trial, struct evidence *evidence);
