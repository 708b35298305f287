/* The pipeline from an image to rewritten text, and its disk cache. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "passes/cache.h"
#include "passes/injection_state.h"
#include "passes/rewrite.h"
#include "ptx/support.h"

#define ENTRIES "$CUSHION_STATE_DIR/cache/ptx/*"

/* Returns the malloc'ed text, or the message. */
static char *rewrite(const char *sample, const char *spec, enum pass_result expected)
{
    static struct fault_list faults;
    struct error error;
    struct image_ptx rewritten;
    assert_true(faults_parse(&faults, spec, &error));
    char *image = read_under("BUILD", sample, NULL);
    const struct rewrite_options options = {.architecture = 90, .injection = {.faults = &faults}};
    assert_int_equal(rewrite_module(image, IMAGE_SIZE_UNKNOWN, &options, &rewritten, &error),
                     expected);
    free(image);
    return expected == PASS_CHANGED ? rewritten.text : strdup(error.message);
}

static void says_why_there_is_nothing_to_instrument(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"ptx/machine_code.fatbin", "unit=fp32",
         "because the module has no PTX; build it with nvcc"},
        {"ptx/zstd.fatbin", "unit=fp64", "because no kernel uses unit=fp64"},
        {"ptx/zstd.fatbin", "unit=load,bit=40", "on values with those bits"},
        {"ptx/zstd.fatbin", "unit=fp32,kernel=scal", "no kernel is named scal"},
        {"ptx/zstd.fatbin", "unit=gemm", "only inside cuBLAS"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) { /* the second time, from the cache */
        char *message = rewrite(cases[i / 2][0], cases[i / 2][1], PASS_NOTHING_TO_DO);
        assert_contains(message, cases[i / 2][2]);
        free(message);
    }
}

static void assert_rewrites_to(const char *expected, const char *sample, const char *spec)
{
    char *text = rewrite(sample, spec, PASS_CHANGED);
    assert_string_equal(text, expected);
    free(text);
}

static void reuses_an_entry_for_the_same_ptx_and_faults(void **state)
{
    (void)state;
    char *text = rewrite("ptx/zstd.fatbin", "unit=fp32,bit=3", PASS_CHANGED);
    assert_contains(text, INJECTION_SYMBOL);
    run_expecting(0, "ls -i " ENTRIES " >before");
    assert_rewrites_to(text, "ptx/lz4.fatbin", "BIT=3, unit=fp32");
    run_expecting(0, "ls -i " ENTRIES " | cmp - before");
    char *other = rewrite("ptx/zstd.fatbin", "unit=fp32,bit=4", PASS_CHANGED);
    assert_string_not_equal(text, other);
    free(other);
    free(text);
}

static void a_damaged_or_unusable_cache_costs_only_time(void **state)
{
    (void)state;
    static const char *const damages[] = {
        "truncate -s -5 $f", "truncate -s 0 $f", "echo junk >$f",
        "printf XX | dd of=$f bs=1 conv=notrunc seek=$(($(stat -c %s $f) - 40))"};
    char *text = rewrite("ptx/zstd.fatbin", "unit=fp32", PASS_CHANGED);
    run_expecting(0, "cp " ENTRIES " sound");
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        run_expecting(0, "f=$(echo " ENTRIES "); %s", damages[i]);
        assert_rewrites_to(text, "ptx/zstd.fatbin", "unit=fp32");
        run_expecting(0, "cmp " ENTRIES " sound");
    }
    run_expecting(0, "rm -r $CUSHION_STATE_DIR/cache && touch $CUSHION_STATE_DIR/cache");
    assert_rewrites_to(text, "ptx/zstd.fatbin", "unit=fp32");
    free(text);
}

enum {
    VALUE_SIZE = 4096
};
static const struct cache small = {"ptx", 5 * VALUE_SIZE};

/* Looks for the key's value, which does not compress, and stores it on a miss. */
static enum {
    MISS,
    HIT,
    WRONG
} use_cache(unsigned key)
{
    unsigned char value[VALUE_SIZE];
    for (unsigned i = 0, seed = key; i < VALUE_SIZE; i++)
        value[i] = (unsigned char)rand_r(&seed);
    size_t size = 0;
    char *found = cache_load(&small, (struct bytes){&key, sizeof key}, &size);
    if (!found) {
        cache_store(&small, (struct bytes){&key, sizeof key}, (struct bytes){value, VALUE_SIZE});
        return MISS;
    }
    const bool is_right = size == VALUE_SIZE && memcmp(found, value, size) == 0;
    free(found);
    return is_right ? HIT : WRONG;
}

static void stays_bounded_and_keeps_what_is_used(void **state)
{
    (void)state;
    use_cache(0);
    for (unsigned key = 1; key < 10; key++) {
        run_expecting(0, "for f in " ENTRIES "; do touch -r $f -d '-1 minute' $f; done");
        assert_int_equal(use_cache(0), HIT);
        assert_int_equal(use_cache(key), MISS);
    }
    assert_string_equal(run_expecting(0, "ls " ENTRIES " | wc -l").out, "4\n");
    assert_int_equal(use_cache(1), MISS);
}

static void processes_share_it(void **state)
{
    (void)state;
    enum {
        PROCESSES = 4
    };
    for (unsigned i = 0; i < PROCESSES; i++) {
        if (fork() != 0)
            continue;
        unsigned outcomes[3] = {0};
        for (unsigned round = 0, seed = i; round < 300; round++)
            outcomes[use_cache((unsigned)rand_r(&seed) % 8)]++;
        _exit(outcomes[WRONG] > 0 || outcomes[HIT] == 0);
    }
    for (int i = 0, status = 0; i < PROCESSES; i++)
        assert_true(wait(&status) > 0 && status == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(says_why_there_is_nothing_to_instrument),
        SCRATCH_TEST(reuses_an_entry_for_the_same_ptx_and_faults),
        SCRATCH_TEST(a_damaged_or_unusable_cache_costs_only_time),
        SCRATCH_TEST(stays_bounded_and_keeps_what_is_used),
        SCRATCH_TEST(processes_share_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
