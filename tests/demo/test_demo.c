/* `make demo`, on the virtual GPU. */
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#include "passes/rewrite.h"

#define DEMO "$BUILD/demo/run "

extern const unsigned char filter_image[];

static long wrong_pixels(const char *text)
{
    static const char before[] = "Output 2 differs from the healthy one in ";
    assert_contains(text, before);
    return strtol(strstr(text, before) + strlen(before), NULL, 10);
}

static void the_broken_sm_shows_and_the_fence_hides_it(void **state)
{
    (void)state;
    static const int sizes[] = {16, 132};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *text = run_expecting(0, DEMO "--virtual=%d 'my pictures'", sizes[i]).out;
        assert_true(wrong_pixels(text) > 3000);
        assert_contains(text, "Output 3 matches the healthy one exactly.");
        run_expecting(
            0, "head -c 4 'my pictures/demo.png' | grep -qa PNG && rm 'my pictures/demo.png'");
    }
}

static void the_picture_repeats(void **state)
{
    (void)state;
    run_expecting(0,
                  DEMO "--virtual one && " DEMO "--virtual two && cmp one/demo.png two/demo.png");
}

static void the_users_map_and_settings_play_no_part(void **state)
{
    (void)state;
    run_expecting(0, "cushion map --virtual add 0-13 && echo damaged | tee state/maps/*.json &&"
                     "cp -r state before && mkdir tmp");
    run_expecting(0, "TMPDIR=$PWD/tmp CUSHION_FENCE=off " DEMO "--virtual .");
    run_expecting(0, "diff -r before state && rmdir tmp");
}

/* In a copy of the build, with a filter that always runs on a GPU without faults. */
static void it_fails_if_the_fault_does_not_show(void **state)
{
    (void)state;
    run_expecting(
        0, "mkdir demo programs && cp " DEMO "demo && "
           "cushion run --virtual image_filter >healthy.ppm && "
           "printf '#!/bin/sh\\n%%s >/dev/null; cat healthy.ppm' $BUILD/programs/image_filter"
           " >programs/image_filter && chmod +x programs/image_filter");
    assert_contains(run_expecting(1, "demo/run --virtual").err, "The demo failed");
}

static unsigned damaged_values(bool real_card)
{
    static struct fault_list faults;
    struct error error;
    struct image_ptx rewritten;
    assert_true(faults_parse(&faults, "sm=7,unit=fp32,bit=22", &error));
    const struct rewrite_options options = {
        .architecture = 90, .injection = {.faults = &faults, .real_card = real_card}};
    assert_int_equal(rewrite_module(filter_image, IMAGE_SIZE_UNKNOWN, &options, &rewritten, &error),
                     PASS_CHANGED);
    unsigned count = 0;
    for (const char *at = rewritten.text; (at = strstr(at, "xor.b32")); at++)
        count++;
    free(rewritten.text);
    return count;
}

static void a_real_card_gets_all_of_the_damage(void **state)
{
    (void)state;
    const unsigned on_the_virtual_gpu = damaged_values(false);
    assert_true(on_the_virtual_gpu > 50);
    assert_int_equal(damaged_values(true), on_the_virtual_gpu);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_broken_sm_shows_and_the_fence_hides_it),
        SCRATCH_TEST(the_picture_repeats),
        SCRATCH_TEST(the_users_map_and_settings_play_no_part),
        SCRATCH_TEST(it_fails_if_the_fault_does_not_show),
        SCRATCH_TEST(a_real_card_gets_all_of_the_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
