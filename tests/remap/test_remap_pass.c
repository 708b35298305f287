/* The remapping pass, and what it finds out about kernels. */
#include <stdlib.h>
#include <string.h>

#include "passes/block_traits.h"
#include "passes/remap.h"
#include "passes/remap_launch.h"
#include "passes/rewrite.h"
#include "ptx/support.h"

#define LOOP(body) "again: " body " setp.eq.u32 %p0, %r0, 0; @%p0 bra again;"
#define POLLER                                                                                     \
    ".func poll(.param .b64 at) { .reg .b64 %a; .reg .b32 %v; ld.volatile.u32 %v, [%a]; ret; }"

static uint32_t traits_of(const char *top, const char *body)
{
    struct ptx_module *module = parse_kernel(top, body);
    uint32_t *all = find_block_traits(module);
    const uint32_t traits = all[ptx_find_function(module, "k")->index];
    free(all);
    ptx_free(module);
    return traits;
}

static void every_way_of_waiting_is_recognised(void **state)
{
    (void)state;
    static const char *const bodies[] = {
        LOOP("ld.volatile.global.u32 %r0, [%in];"),
        LOOP("ld.relaxed.gpu.u32 %r0, [%in];"),
        LOOP("ld.acquire.gpu.global.u32 %r0, [%in];"),
        LOOP("ld.global.cg.u32 %r0, [%in];"),
        LOOP("atom.global.add.u32 %r0, [%in], 0;"),
        LOOP("membar.gl; ld.global.u32 %r0, [%in];"),
        LOOP(".param .b64 p; call poll, (p);"),
        "mov.u64 %d0, poll;" LOOP(".param .b64 p; t: .callprototype _ (.param .b64 _);"
                                  "call %d0, (p), t;"),
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        if (!(traits_of(POLLER, bodies[i]) & MAY_WAIT))
            fail_msg("missed: %s", bodies[i]);
}

static void ordinary_loops_are_not_taken_for_waiting(void **state)
{
    (void)state;
    static const char *const bodies[] = {
        LOOP("ld.global.u32 %r0, [%in]; bar.sync 0;"),
        LOOP("atom.global.add.u32 %r1, [%in], 1;"),
        LOOP("atom.shared.add.u32 %r0, [%r1], 1; ld.volatile.shared.u32 %r0, [%r1];"),
        LOOP("add.u32 %r0, %r0, 1;") "membar.gl; atom.global.inc.u32 %r0, [%in], 9;",
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        if (traits_of("", bodies[i]) & MAY_WAIT)
            fail_msg("false alarm: %s", bodies[i]);
}

static enum pass_result remap(struct ptx_module *module)
{
    struct error error;
    uint32_t *traits = find_block_traits(module);
    const enum pass_result result = remap_blocks(module, traits, &error);
    if (result == PASS_FAILED)
        fail_msg("%s", error.message);
    free(traits);
    return result;
}

static void a_kernel_that_would_see_through_it_gets_no_twin(void **state)
{
    (void)state;
    static const char *const bodies[] = {"mov.u32 %r0, %clusterid.x;",
                                         "mov.u32 %r0, %nclusterid.y;",
                                         "mov.v4.u32 {%r0, %r1, %r2, %r3}, %ctaid;"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct ptx_module *module = parse_kernel("", bodies[i]);
        assert_int_equal(remap(module), PASS_NOTHING_TO_DO);
        ptx_free(module);
    }
}

static void assert_remapped_text_compiles(struct ptx_module *module, const char *flags)
{
    assert_int_equal(remap(module), PASS_CHANGED);
    char *text = print(module);
    assert_contains(text, TWIN_SUFFIX);
    assemble(text, flags);
    free(text);
    ptx_free(module);
}

static void the_output_of_every_compiler_can_be_remapped(void **state)
{
    (void)state;
    static const char *const samples[][3] = {
        {"BUILD", "ptx/debug.ptx", "-g"},
        {"BUILD", "ptx/lineinfo.ptx", "-lineinfo -O1"},
        {"SOURCE", "tests/ptx/triton/softmax.ptx", "-lineinfo"},
        {"SOURCE", "tests/ptx/triton/matmul.ptx", "-lineinfo"},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        char *text = read_under(samples[i][0], samples[i][1], NULL);
        assert_remapped_text_compiles(parse(text), samples[i][2]);
        free(text);
    }
}

static void old_ptx_can_be_remapped(void **state)
{
    (void)state;
    struct ptx_module *module =
        parse(".version 4.0\n.target sm_50\n.address_size 64\n"
              ".visible .entry old() { .reg .b16 %h; mov.u16 %h, %ctaid.x; }");
    assert_int_equal(remap(module), PASS_CHANGED);
    char *text = print(module);
    assert_null(strstr(text, "nanosleep"));
    write_text("old.ptx", text);
    char *newer = strdup(run_expecting(0, "sed s/sm_50/sm_75/ old.ptx").out);
    assemble(newer, "");
    free(newer);
    free(text);
    ptx_free(module);
}

/* The virtual GPU does not hold static shared memory to ptxas's limit. */
static void a_callee_needs_no_shared_memory(void **state)
{
    (void)state;
    assert_remapped_text_compiles(parse(".version 8.0\n.target sm_90\n.address_size 64\n"
                                        ".shared .b32 all[12288];"
                                        ".func inner { .reg .b32 %r; mov.u32 %r, %ctaid.x; "
                                        "st.volatile.shared.u32 [all], %r; ret; }"
                                        ".func outer() { call inner; ret; }"
                                        ".visible .entry full() { call.uni outer, (); ret; }"),
                                  "");
}

static enum pass_result remap_image(const char *sample, unsigned architecture, unsigned other)
{
    const struct rewrite_options options = {.architecture = architecture,
                                            .other_architectures = (unsigned[]){other, 0},
                                            .remaps = true};
    struct image_ptx rewritten;
    struct error error;
    char *image = read_under("BUILD", sample, NULL);
    const enum pass_result result =
        rewrite_module(image, IMAGE_SIZE_UNKNOWN, &options, &rewritten, &error);
    free(rewritten.text);
    free(image);
    return result;
}

static void only_the_code_that_would_run_is_remapped(void **state)
{
    (void)state;
    assert_int_equal(remap_image("ptx/older_ptx.fatbin", 90, 0), PASS_NOTHING_TO_DO);
    assert_int_equal(remap_image("ptx/older_ptx.fatbin", 86, 100), PASS_CHANGED);
    assert_int_equal(remap_image("ptx/older_ptx.fatbin", 86, 90), PASS_NOTHING_TO_DO);
    assert_int_equal(remap_image("ptx/hopper_only.fatbin", 90, 0), PASS_CHANGED);
    assert_int_equal(remap_image("ptx/many.fatbin", 90, 80), PASS_NOTHING_TO_DO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_way_of_waiting_is_recognised),
        SCRATCH_TEST(ordinary_loops_are_not_taken_for_waiting),
        SCRATCH_TEST(a_kernel_that_would_see_through_it_gets_no_twin),
        SCRATCH_TEST(the_output_of_every_compiler_can_be_remapped),
        SCRATCH_TEST(old_ptx_can_be_remapped),
        SCRATCH_TEST(a_callee_needs_no_shared_memory),
        SCRATCH_TEST(only_the_code_that_would_run_is_remapped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
