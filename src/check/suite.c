#include "check/suite.h"

const struct test suite[TEST_COUNT] = {
#define TEST(id, unit, words, width, operands, flags, architecture, steps)                         \
    {#id, unit, words, width, OPERANDS_##operands, flags, architecture, steps},
#include "check/suite.def"
};
_Static_assert(TEST_COUNT <= 64, "a test_set has a bit for each test");

test_set tests_with(enum test_flag flag)
{
    test_set set = 0;
    for (enum test_id id = 0; id < TEST_COUNT; id++)
        if (suite[id].flags & flag)
            set |= TEST_BIT(id);
    return set;
}

unit_set test_uses(enum test_id id, enum stage stage)
{
    const struct test *test = &suite[id];
    const bool is_short = stage == STAGE_SHORT;
    unit_set units = UNIT_BIT(test->unit);
    if (id != TEST_fill)
        units |= UNIT_BIT(SM_REGISTER);
    if (test->operands != OPERANDS_NONE)
        units |= UNIT_BIT(SM_LOAD);
    if (is_short || (test->flags & STORES))
        units |= UNIT_BIT(SM_STORE);
    if (is_short ? test->flags & COUNTS : !(test->flags & UNFOLDED))
        units |= UNIT_BIT(SM_INT);
    return units;
}
