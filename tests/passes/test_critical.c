/* On a real card, values that can steer a thread are left alone, and others are not. Each case has
 * one special function, whose result %f0 then takes some path. */
#include <stdio.h>

#include "passes/inject.h"
#include "ptx/support.h"

static const char declarations[] =
    ".shared .b8 s[64], t[64]; .extern .shared .b8 u[], v[]; .global .b8 g[64];"
    ".extern .func (.param .b64 r) malloc(.param .b64 size);"
    ".func (.param .b32 r) echo(.param .b32 a) {"
    "  .reg .b32 x; ld.param.b32 x, [a]; st.param.b32 [r], x; ret; }"
    ".func test(.reg .b32 a) { .reg .pred p; setp.eq.b32 p, a, 0; @p ret; brkpt; }";

#define BITS "mov.b32 %r0, %f0;"
#define BRANCH_ON_R1 "setp.eq.u32 %p1, %r1, 0; @%p1 bra end; brkpt; end:"
#define BRANCH_ON_F1 "setp.gt.f32 %p1, %f1, 0.0; @%p1 bra end; brkpt; end:"
#define ECHO(target) "{ .param .b32 a, r; st.param.b32 [a], %f0;" target "ld.param.b32 %r1, [r]; }"
#define INDIRECT                                                                                   \
    "mov.u64 %d1, echo; kind: .callprototype (.param .b32 _) _ (.param .b32 _);"                   \
    "call (r), %d1, (a), kind;"

static enum pass_result inject(const char *spec, const char *body, bool real_card,
                               struct error *error)
{
    static struct fault_list faults;
    char whole[1024];
    snprintf(whole, sizeof whole, ".local .b8 l[8]; ex2.approx.f32 %%f0, %%f9; %s", body);
    assert_true(faults_parse(&faults, spec, error));
    struct ptx_module *module = parse_kernel(declarations, whole);
    const enum pass_result result = inject_faults(
        module, &(struct injection){.faults = &faults, .real_card = real_card}, error);
    ptx_free(module);
    return result;
}

static void spares_what_can_steer(void **state)
{
    (void)state;
    static const char *const paths[] = {
        "add.f32 %f1, %f0, 1.0;" BRANCH_ON_F1,
        "cvt.rzi.u64.f32 %d0, %f0; add.u64 %d0, %d0, %in; ld.global.u32 %r0, [%d0];",
        BITS "bar.sync %r0;",
        "mov.b32 %r1, %f0; @%p0 mov.b32 %r1, 0;" BRANCH_ON_R1,
        "mov.b32 %r1, %f0; @%p0 bra join; mov.b32 %r1, 0; join:" BRANCH_ON_R1,
        BITS "mov.b32 %r1, 0; call (%r1), echo, (%r0);" BRANCH_ON_R1,
        BITS "shfl.sync.idx.b32 %r1, %r2, 0, 31, %r0;",
        BITS "shfl.sync.idx.b32 %r1, %r0, 0, 31, -1;" BRANCH_ON_R1,
        BITS "add.cc.u32 %r2, %r0, 1; addc.u32 %r1, 0, 0;" BRANCH_ON_R1,
        BITS "nanosleep.u32 %r0;",
        BITS "frobnicate %r0;",
        BITS "call test, (%r0);",
        BITS "cp.async.ca.shared.global [s], [%in], 16, %r0;",
        "setp.lt.f32 %p0, %f0, 1.0; @%p0 st.global.u32 [%out], 0;",
        "setp.lt.f32 %p0, %f0, 1.0; @%p0 mov.u32 %r1, 1;" BRANCH_ON_R1,
        "setp.lt.f32 %p0, %f0, 1.0; vote.sync.ballot.b32 %r1, %p0, -1;" BRANCH_ON_R1,
        "setp.lt.f32 %p0, %f0, 1.0; @%p0 call test, (1);",
        "cvt.rzi.u64.f32 %d0, %f0; call (%d1), malloc, (%d0);",
        ECHO("call (r), echo, (a);") BRANCH_ON_R1,
        ECHO(INDIRECT) BRANCH_ON_R1,
        "st.local.f32 [l], %f0; mov.u64 %d0, l; ld.local.u32 %r1, [%d0+4];" BRANCH_ON_R1,
        "st.shared.f32 [s], %f0; ld.shared.u32 %r1, [s+4];" BRANCH_ON_R1,
        "st.shared.f32 [u], %f0; ld.shared.u32 %r1, [v];" BRANCH_ON_R1,
        "st.shared.f32 [s], %f0; ld.u32 %r1, [%d5];" BRANCH_ON_R1,
        "st.f32 [%d5], %f0; ld.shared.u32 %r1, [t];" BRANCH_ON_R1,
        "st.global.f32 [g], %f0; ld.global.u32 %r1, [g];" BRANCH_ON_R1,
        "st.global.f32 [%out], %f0; ld.global.u32 %r1, [%out+4];" BRANCH_ON_R1,
        "st.global.f32 [%out], %f0; ld.global.f32 %f1, [%in];" BRANCH_ON_F1,
        "red.global.add.f32 [g], %f0; ld.global.f32 %f1, [%in];" BRANCH_ON_F1,
        "cvt.rzi.u32.f32 %r0, %f0; st.global.u32 [%out], %r0; ld.global.u32 %r1, "
        "[%in];" BRANCH_ON_R1,
        "st.global.f32 [%out], %f0; cp.async.ca.shared.global [s], [%in], 4;"
        "ld.shared.f32 %f1, [s];" BRANCH_ON_F1,
        "st.global.f32 [%out], %f0; } .entry next(.param .u64 in) { .reg .b64 %d; .reg .f32 %f1;"
        ".reg .pred %p1; ld.param.u64 %d, [in]; ld.global.f32 %f1, [%d];" BRANCH_ON_F1,
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct error error;
        if (inject("unit=sfu", paths[i], true, &error) != PASS_NOTHING_TO_DO)
            fail_msg("not spared: %s", paths[i]);
        assert_contains(error.message, "could hang a real GPU");
        assert_int_equal(inject("unit=sfu", paths[i], false, &error), PASS_CHANGED);
    }
}

static void damages_what_cannot(void **state)
{
    (void)state;
    static const char *const paths[] = {
        "setp.lt.f32 %p0, %f0, 0.0; selp.f32 %f1, %f0, 0.0, %p0; st.global.f32 [%out], %f1;",
        "shfl.sync.down.b32 %r1, %f0, 1, 31, -1; st.global.u32 [%out], %r1;",
        ECHO("call (r), echo, (a);") "st.global.u32 [%out], %r1;",
        "st.shared.f32 [s], %f0; ld.shared.u32 %r1, [t];" BRANCH_ON_R1,
        "st.shared.f32 [u], %f0; ld.shared.u32 %r1, [t];" BRANCH_ON_R1,
        "st.local.f32 [l], %f0; ld.global.f32 %f1, [%in];" BRANCH_ON_F1,
        "mov.b32 %r0, 0; mov.b32 %r1, %r0;" BITS BRANCH_ON_R1,
        /* A sparse product loads indices, and stores sums through another pointer. */
        "st.global.f32 [%out], %f0; ld.global.u32 %r1, [%in];" BRANCH_ON_R1,
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct error error;
        if (inject("unit=sfu", paths[i], true, &error) != PASS_CHANGED)
            fail_msg("%s: %s", paths[i], error.message);
    }
}

static void spares_stored_indices_and_pointers(void **state)
{
    (void)state;
    struct error error;
    const char *index = "st.global.u32 [%out], %r0; ld.global.u32 %r1, [%in];" BRANCH_ON_R1;
    const char *pointer = "add.u64 %d0, %in, 8; st.global.u64 [%out], %d0;";
    assert_int_equal(inject("unit=global", index, true, &error), PASS_NOTHING_TO_DO);
    assert_int_equal(inject("unit=int", pointer, true, &error), PASS_NOTHING_TO_DO);
    assert_int_equal(inject("unit=global", "st.global.u32 [%out], %r0;", true, &error),
                     PASS_CHANGED);
}

static void refuses_address_and_branch_faults_by_name(void **state)
{
    (void)state;
    struct error error;
    assert_int_equal(inject("unit=sfu;unit=address", "", true, &error), PASS_FAILED);
    assert_contains(error.message, "unit=address can hang a real GPU");
    assert_int_equal(inject("unit=branch", BRANCH_ON_R1, true, &error), PASS_FAILED);
    assert_contains(error.message, "unit=branch");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spares_what_can_steer),
        cmocka_unit_test(damages_what_cannot),
        cmocka_unit_test(spares_stored_indices_and_pointers),
        cmocka_unit_test(refuses_address_and_branch_faults_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
