/* The table of tests, from suite.def. */
#pragma once

#include "check/contract.h"
#include "faultmap/units.h"

enum test_id {
#define TEST(id, ...) TEST_##id,
#include "check/suite.def"
#undef TEST
    TEST_COUNT
};

typedef uint64_t test_set;
#define TEST_BIT(id) ((test_set)1 << (id))
#define FOR_EACH_TEST(id, set)                                                                     \
    for (enum test_id id = 0; (id) < TEST_COUNT; (id)++)                                           \
        if ((set)&TEST_BIT(id))

struct test {
    const char *name;
    enum sm_unit unit;
    unsigned words, width;
    enum operand_kind operands;
    unsigned flags;
    unsigned architecture;
    unsigned steps;
};
extern const struct test suite[TEST_COUNT];

/* A short launch takes one step and stores its results as they are. A long one takes many. */
enum stage {
    STAGE_SHORT,
    STAGE_LONG,
    STAGE_COUNT
};

test_set tests_with(enum test_flag flag);

/* The units on which most of a launch's results depend. */
unit_set test_uses(enum test_id id, enum stage stage);
