/* What the checkpoint pass decides about kernels, and that ptxas takes what it writes. */
#include <stdlib.h>
#include <string.h>

#include "passes/checkpoint.h"
#include "ptx/support.h"

#define MARK "{ .reg .b32 cushion_checkpoint; mov.b32 cushion_checkpoint, 7; }"
#define COPY "ld.global.u32 %r0, [%in]; st.global.u32 [%out], %r0;"
#define BY_THREAD "mov.u32 %r1, %tid.x; setp.lt.u32 %p0, %r1, 9;"
#define BY_BLOCK "mov.u32 %r1, %ctaid.x; setp.lt.u32 %p0, %r1, 9;"

/* A protected kernel's note: its detector, checkpoints, log use, and sets of parameters. */
static void assert_note(const char *top, const char *body, const char *note)
{
    struct error error;
    struct ptx_module *module = parse_kernel(top, body);
    const struct checkpointing options = {.scope = CHECKPOINT_MARKED, .detector = DETECT_BY_KERNEL};
    assert_int_equal(add_checkpoints(module, &options, &error), PASS_CHANGED);
    char *text = print(module);
    assert_contains(strstr(text, NOTES_MARK), note);
    assert_int_equal(assemble(text, "").status, 0);
    free(text);
    ptx_free(module);
}

static void only_stores_that_a_region_may_read_are_logged(void **state)
{
    (void)state;
    assert_note("", MARK "st.global.v2.f64 [%out], {0d3ff0000000000000, %d0};", "k 1 1 0 0 0 0");
    assert_note("", "ld.global.u32 %r0, [%out];" MARK "st.global.u32 [%out], %r0;",
                "k 1 1 0 0 0 0");
    assert_note("", MARK COPY, "k 1 1 1 1 2 0");
    assert_note("", MARK "ld.global.u32 %r0, [%out+4]; st.u16 [%out], %r0;", "k 1 1 3");
    assert_note("", MARK "ld.global.u64 %d0, [%in]; st.global.u8 [%d0], 1;", "k 1 1 3");
    assert_note(".global .u32 g;", MARK "ld.global.u32 %r0, [g]; st.global.u32 [%out], %r0;",
                "k 1 1 3");
}

static void effects_that_other_blocks_see_wait_or_are_refused(void **state)
{
    (void)state;
    assert_note("",
                MARK "atom.global.max.s64 %d0, [%out], 3; red.global.add.noftz.f16 [%out], %h0;",
                "k 1 1 3 0 0 2");
    assert_note("", MARK "red.global.add.u32 [%out], 1; ld.global.u32 %r0, [%out];",
                "cannot wait for the commit");
    assert_note("", MARK "ld.acquire.gpu.u32 %r0, [%in];", "reads what other blocks");
    assert_note("", MARK "bar.sync 1, 64;", "only part of the block");
    assert_note(".func f() { call f; ret; }", MARK "call f;", "recursive call");
}

static void a_checkpoint_is_dropped_only_if_others_may_wait_for_its_threads(void **state)
{
    (void)state;
    assert_note("", BY_THREAD "@%p0 bra past;" MARK "past: bar.sync 0;",
                "k 1 0 0 0 0 0 0 0 only some threads may reach the checkpoint at line 7");
    assert_note("", BY_BLOCK "@%p0 bra past;" MARK "past: bar.sync 0;", "k 1 1 ");
    assert_note("", BY_THREAD "@%p0 bra past;" MARK "past:" MARK, "k 1 2 ");
    assert_note("",
                BY_THREAD "@%p0 ret; mov.u32 %r2, 0; again: bar.sync 0;" MARK
                          "add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, 5; @%p1 bra again;",
                "k 1 1 ");
}

static void threads_that_have_met_again_keep_a_checkpoint(void **state)
{
    (void)state;
    assert_note("",
                BY_THREAD "@%p0 bra past; mov.u32 %r2, 1; past: bar.sync 0;" MARK
                          "bar.sync 0; @%p0 bra end; st.global.u32 [%out], 1; end:",
                "k 1 1 ");
}

static bool checks_for_races(const char *body)
{
    struct error error;
    struct ptx_module *module = parse_kernel("", body);
    const struct checkpointing options = {.scope = CHECKPOINT_MARKED, .detector = DETECT_ASSERT};
    assert_int_equal(add_checkpoints(module, &options, &error), PASS_CHANGED);
    char *text = print(module);
    const bool checks = strstr(text, "%stamp");
    assert_int_equal(assemble(text, "").status, 0);
    free(text);
    ptx_free(module);
    return checks;
}

static void only_loads_that_may_see_another_block_are_checked(void **state)
{
    (void)state;
    assert_true(checks_for_races("st.global.u32 [%out], 1;" MARK "ld.u32 %r0, [%out+4];"));
    assert_true(checks_for_races(MARK BY_THREAD
                                 "@!%p0 ld.global.u32 %r0, [%out]; @%p0 st.global.u32 [%out], 1;"));
    assert_false(checks_for_races(MARK "ld.global.u32 %r0, [%out]; st.global.u32 [%out], %r0;"));
    assert_false(checks_for_races(MARK "ld.global.nc.u32 %r0, [%in]; st.global.u32 [%out], %r0;"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(only_stores_that_a_region_may_read_are_logged),
        SCRATCH_TEST(effects_that_other_blocks_see_wait_or_are_refused),
        SCRATCH_TEST(threads_that_have_met_again_keep_a_checkpoint),
        SCRATCH_TEST(only_loads_that_may_see_another_block_are_checked),
        SCRATCH_TEST(a_checkpoint_is_dropped_only_if_others_may_wait_for_its_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
