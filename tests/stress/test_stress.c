/* A short form of `bench/run stress`. */
#include "support/gpu.h"

#define KINDS "launches=5000 streams=1000 graphs=1000 graph-products=200 modules=200 threads=500"

static struct outcome churn(int status, const char *options, const char *arguments)
{
    return run_expecting(status, "timeout 600 cushion run %s --report r.json %s -- stress_churn %s",
                         on_real_gpu ? "" : "--virtual=4", options, arguments);
}

static void needs_plain_heap(void)
{
#ifdef __SANITIZE_ADDRESS__
    skip(); /* ASan's heap keeps no statistics, and holds on to what is freed */
#endif
}

static void assert_nothing_leaks(const char *options)
{
    needs_plain_heap();
    assert_string_equal(churn(0, options, "1 " KINDS).err, "");
    assert_string_not_equal(json_at("r.json", "/gpus/0/graphs"), "0");
    assert_string_not_equal(json_at("r.json", "/gemm/verified"), "0");
    assert_string_not_equal(json_at("r.json", "/checkpoint/saves"), "0");
}

static void nothing_leaks_in_the_partition(void **state)
{
    (void)state;
    assert_nothing_leaks("--bad-sm 1 --fence partition --verify all");
}

static void nothing_leaks_under_handoff(void **state)
{
    (void)state;
    assert_nothing_leaks("--bad-sm 1 --fence handoff --verify all");
    assert_string_not_equal(json_at("r.json", "/gpus/0/remapped"), "0");
}

static void a_leak_is_seen(void **state)
{
    (void)state;
    needs_plain_heap();
    run_expecting(0, "grep -E 'gpu [+0-9]+ LEAKS' <<< '%s'",
                  churn(1, "", "1 leaked-memory=640").out);
    run_expecting(0, "grep -E 'heap [+0-9]+ LEAKS' <<< '%s'",
                  churn(1, "", "1 leaked-events=1000").out);
}

static void sixteen_threads_lose_no_work(void **state)
{
    (void)state;
    const char *work =
        "--unmeasured 16 launches=1600 streams=160 graph-products=64 modules=64 threads=64";
    churn(0, "--bad-sm 1 --fence partition --verify all", work);
    churn(0, "--bad-sm 1 --fence handoff --verify all", work);
}

int main(int argc, char **argv)
{
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(nothing_leaks_in_the_partition),
        SCRATCH_TEST(nothing_leaks_under_handoff),
        SCRATCH_TEST(a_leak_is_seen),
        SCRATCH_TEST(sixteen_threads_lose_no_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
