/* ptxas accepts what the injection pass writes, and kernels keep their resources. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "passes/inject.h"
#include "passes/occupancy.h"
#include "ptx/support.h"

static struct fault_list faults;

/* Returns what ptxas says of the instrumented text. */
static const char *compile_injected(const char *text, const char *spec,
                                    const struct kernel_registers *held, const char *flags)
{
    struct error error;
    assert_true(faults_parse(&faults, spec, &error));
    const struct injection injection = {.faults = &faults};
    struct ptx_module *module = parse(text);
    if (held)
        hold_occupancy(module, held);
    if (inject_faults(module, &injection, &error) != PASS_CHANGED)
        fail_msg("%s: %s", spec, error.message);
    char *rewritten = print(module);
    const char *said = assemble(rewritten, flags).err;
    free(rewritten);
    ptx_free(module);
    return said;
}

static void every_unit_compiles_with_every_trigger(void **state)
{
    (void)state;
    char *text = read_under("BUILD", "ptx/plain.ptx", NULL);
    for (enum fault_unit unit = 0; unit < UNIT_GEMM; unit++) {
        const char *name = fault_unit_names[unit];
        char spec[512];
        snprintf(spec, sizeof spec,
                 "unit=%s,sm=3,7-9;unit=%s,rate=1e-3,stuck=1,lane=4;unit=%s,count=2,after=1s;"
                 "unit=%s,rate=1e-12,stuck=0%s",
                 name, name, name, name, unit == UNIT_BRANCH ? "" : ",pattern=1/3");
        compile_injected(text, spec, NULL, "-O0");
    }
    free(text);
}

static void the_output_of_every_compiler_can_be_instrumented(void **state)
{
    (void)state;
    static const char *const samples[][3] = {
        {"BUILD", "ptx/debug.ptx", "-g"},
        {"BUILD", "ptx/lineinfo.ptx", "-lineinfo"},
        {"BUILD", "ptx/relocatable.ptx", "-c"},
        {"BUILD", "ptx/hopper.ptx", ""},
        {"BUILD", "ptx/blackwell.ptx", ""},
        {"SOURCE", "tests/ptx/syntax.ptx", ""},
        {"SOURCE", "tests/ptx/triton/softmax.ptx", "-lineinfo"},
        {"SOURCE", "tests/ptx/triton/matmul.ptx", "-lineinfo"},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        char *text = read_under(samples[i][0], samples[i][1], NULL);
        const char *said = compile_injected(
            text, "unit=fp32,sm=1;unit=tensor;unit=global,rate=0.01;unit=shared;unit=int,count=1",
            NULL, samples[i][2]);
        assert_null(strstr(said, "serialized")); /* wgmma, by a use of accumulators in flight */
        free(text);
    }
}

struct resources {
    unsigned registers, shared;
};

static struct resources resources_of(const char *said, const char *kernel)
{
    const char *entry = strstr(said, kernel);
    assert_non_null(entry);
    const char *used = strstr(entry, "Used ");
    const char *shared = memmem(used, strcspn(used, "\n"), " bytes smem", strlen(" bytes smem"));
    while (shared && shared[-1] != ' ')
        shared--;
    return (struct resources){(unsigned)strtoul(used + strlen("Used "), NULL, 10),
                              shared ? (unsigned)strtoul(shared, NULL, 10) : 0};
}

/* Its sums are all live at once, so it needs nearly `count` registers. */
static char *hungry_kernel(unsigned count)
{
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    fprintf(out,
            ".reg .f32 %%s<%u>; { .shared .f32 tile[99]; st.volatile.shared.f32 [tile], 0.0; }",
            count);
    for (unsigned i = 0; i < count; i++)
        fprintf(out, "ld.volatile.global.f32 %%s%u, [%%in];", i);
    fprintf(out, "again: ld.volatile.global.f32 %%f0, [%%in];");
    for (unsigned i = 0; i < count; i++)
        fprintf(out, "fma.rn.f32 %%s%u, %%s%u, %%f0, %%f0;", i, i);
    fprintf(out, "setp.gt.f32 %%p0, %%f0, 0.0; @%%p0 bra again;");
    for (unsigned i = 0; i < count; i++)
        fprintf(out, "st.volatile.global.f32 [%%out], %%s%u;", i);
    fclose(out);
    struct ptx_module *module = parse_kernel("", body);
    module->functions->directives = ".maxnreg 200";
    char *text = print(module);
    ptx_free(module);
    free(body);
    return text;
}

static void a_kernel_at_the_register_limit_still_launches(void **state)
{
    (void)state;
    enum {
        FOR_1024_THREADS = 64
    };
    const char *spec = "unit=fp32,sm=7,lane=3,rate=1e-9;unit=fp32,rate=1e-10";
    char *text = hungry_kernel(58);
    const struct resources before = resources_of(assemble(text, "-v").err, "'k'");
    const struct kernel_registers kernel = {"k", before.registers};
    const struct resources unbound = resources_of(compile_injected(text, spec, NULL, "-v"), "'k'");
    const struct resources held = resources_of(compile_injected(text, spec, &kernel, "-v"), "'k'");
    assert_in_range(before.registers, FOR_1024_THREADS - 7, FOR_1024_THREADS);
    assert_true(unbound.registers > FOR_1024_THREADS && held.registers <= FOR_1024_THREADS);
    assert_true(before.shared > 0 && held.shared == before.shared);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_unit_compiles_with_every_trigger),
        SCRATCH_TEST(the_output_of_every_compiler_can_be_instrumented),
        SCRATCH_TEST(a_kernel_at_the_register_limit_still_launches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
