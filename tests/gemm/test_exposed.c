/* Products that run where errors are expected. Every error here is injected. */
#include "support/gpu.h"

static void expose(int status, const char *mode, const char *cases)
{
    run_expecting(status,
                  "timeout 200 cushion run %s --report r.json --verify %s -- gemm_exposed %s",
                  gpu_options, mode, cases);
}

static void errors_are_repaired_and_blame_nothing_in_any_mode(void **state)
{
    (void)state;
    const char *const modes[] = {"off", "auto"};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        expose(0, modes[i], "repairs recomputes");
        assert_string_equal(json_at("r.json", "/gemm/calls"), "5");
        assert_string_equal(json_at("r.json", "/gemm/verified"), "3");
        assert_string_equal(json_at("r.json", "/gemm/errors"), "18");
        assert_string_equal(json_at("r.json", "/gemm/repaired"), "18");
        assert_string_equal(json_at("r.json", "/gemm/recomputed"), "2");
        assert_string_equal(json_at("r.json", "/gemm/blamed_sms"), "[]");
    }
}

static void only_what_checksums_cover_is_exposed(void **state)
{
    (void)state;
    expose(0, "off", "refuses");
    assert_string_equal(json_at("r.json", "/gemm/calls"), "0");
}

static void healthy_products_have_no_errors(void **state)
{
    (void)state;
    expose(0, "all", "healthy");
    assert_string_equal(json_at("r.json", "/gemm/calls"), "3");
}

static void a_gpu_that_stays_unsafe_spoils_the_run(void **state)
{
    (void)state;
    expose(75, "off", "spoiled");
    assert_string_equal(json_at("r.json", "/gemm/checksums"), "0");
    assert_string_equal(json_at("r.json", "/gemm/unchecked/failed"), "1");
}

int main(int argc, char **argv)
{
    gpu_options = "--virtual=8";
    choose_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(errors_are_repaired_and_blame_nothing_in_any_mode),
        SCRATCH_TEST(only_what_checksums_cover_is_exposed),
        SCRATCH_TEST(healthy_products_have_no_errors),
        SCRATCH_TEST(a_gpu_that_stays_unsafe_spoils_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
