/* On a real GPU the injector spares every value that can steer a thread. The tests must leave it
 * something to strike in each unit, or they could not be tried there. */
#include <stdio.h>
#include <stdlib.h>

#include "passes/rewrite.h"
#include "ptx/support.h"

static char *inject(const char *image_name, const char *spec)
{
    static struct fault_list faults;
    struct error error;
    struct image_ptx rewritten;
    size_t size;
    char *image = read_under("BUILD", image_name, &size);
    assert_true(faults_parse(&faults, spec, &error));
    const struct rewrite_options options = {.architecture = 90,
                                            .injection = {.faults = &faults, .real_card = true}};
    if (rewrite_module(image, size, &options, &rewritten, &error) != PASS_CHANGED)
        fail_msg("%s: %s", spec, error.message);
    free(image);
    return rewritten.text;
}

static void each_unit_can_be_struck_in_its_own_test(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"int", "int"},        {"fp16", "fp16"},   {"fp16", "bf16"},         {"fp32", "fp32"},
        {"fp64", "fp64"},      {"sfu", "sfu"},     {"sfu", "sfu_rounded"},   {"tensor", "mma_s8"},
        {"tensor", "mma_f64"}, {"load", "load"},   {"shared", "shared"},     {"global", "store"},
        {"global", "atomic"},  {"global", "fill"}, {"register", "register"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char spec[64];
        snprintf(spec, sizeof spec, "unit=%s,kernel=check_%s", cases[i][0], cases[i][1]);
        free(inject("src/check/check_image.fatbin", spec));
    }
}

static void the_struck_kernels_compile(void **state)
{
    (void)state;
    static const char *const images[] = {"src/check/check_image.fatbin",
                                         "src/check/check_wgmma_image.fatbin"};
    for (size_t i = 0; i < COUNT_OF(images); i++) {
        char *text = inject(images[i], "sm=1,unit=tensor;sm=2,unit=register,rate=1e-6");
        assemble(text, "-O1");
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(each_unit_can_be_struck_in_its_own_test),
        SCRATCH_TEST(the_struck_kernels_compile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
