/* `make demo`, on the virtual GPU. */
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#include "passes/rewrite.h"

#define DEMO "$BUILD/demo/run "

extern const unsigned char filter_image[];

/* For the tests of the script itself, which run it many times. */
static void skip_under_sanitizers(void)
{
#ifdef __SANITIZE_ADDRESS__
    skip();
#endif
}

static void it_tells_the_whole_story(void **state)
{
    (void)state;
    static const int sizes[] = {16, 132};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *text = run_expecting(0, DEMO "--virtual=%d 'my pictures'", sizes[i]).out;
        assert_contains(text, " pixels are wrong");
        assert_true(strtol(strstr(text, "=> ") + strlen("=> "), NULL, 10) > 3000);
        assert_contains(text, "faulty: GPU 0 SM 7 ");
        assert_contains(text, "The picture equals the healthy one");
        assert_contains(text, "3 of 262144 elements are wrong");
        assert_contains(text, "0 of 262144 elements are wrong");
        assert_contains(text, "One block rolled back");
        run_expecting(
            0, "head -c 4 'my pictures/demo.png' | grep -qa PNG && rm 'my pictures/demo.png'");
    }
}

static void the_picture_repeats(void **state)
{
    (void)state;
    skip_under_sanitizers();
    run_expecting(0,
                  DEMO "--virtual one && " DEMO "--virtual two && cmp one/demo.png two/demo.png");
}

static void the_users_map_and_settings_play_no_part(void **state)
{
    (void)state;
    run_expecting(0, "cushion map --virtual add 0-13 && echo damaged | tee state/maps/*.json &&"
                     "cp -r state before && mkdir tmp");
    run_expecting(0,
                  "TMPDIR=$PWD/tmp CUSHION_FENCE=off CUDA_VISIBLE_DEVICES=3 " DEMO "--virtual .");
    run_expecting(0, "diff -r before state && rmdir tmp");
}

/* In a copy of the demo, whose `cushion` has one step's arguments spoiled. */
static void each_step_checks_its_claim(void **state)
{
    (void)state;
    skip_under_sanitizers();
    static const struct {
        const char *argument, *spoiled, *complaint;
    } cases[] = {
        {"--fence off", "--bad-sm 7", "not true that 0 pixels are wrong"},
        {"--brief", "--state-dir elsewhere", "not true that SM 7 is now in the fault map"},
        {"22 -- image", "22 --fence off -- image", "not true that the picture equals"},
        {"--verify all", "--verify off", "the exit status is 1, not 0"},
        {"--checkpoint off", "", "not true that without checkpoints"},
        {"json -- check", "json --checkpoint off -- check", "not true that one block rolled back"},
    };
    run_expecting(0, "mkdir demo bin && cp " DEMO "demo");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        run_expecting(0,
                      "echo 'exec '$BUILD'/bin/cushion $(echo $* | sed \"s/%s/%s/\")' >bin/cushion"
                      " && chmod +x bin/cushion",
                      cases[i].argument, cases[i].spoiled);
        assert_contains(run_expecting(1, "demo/run --virtual").err, cases[i].complaint);
    }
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
        SCRATCH_TEST(it_tells_the_whole_story),
        SCRATCH_TEST(the_picture_repeats),
        SCRATCH_TEST(the_users_map_and_settings_play_no_part),
        SCRATCH_TEST(each_step_checks_its_claim),
        SCRATCH_TEST(a_real_card_gets_all_of_the_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
