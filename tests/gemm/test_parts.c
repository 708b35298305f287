/* The budget, and what may be checked, without a GPU. */
#include "base/random.h"
#include "gemm/budget.h"
#include "gemm/operands.h"
#include "gemm/tolerance.h"
#include "support/test.h"

/* A cheap shape is called a hundred times for each call of the dear one. */
static void the_budget_holds_and_reaches_every_shape(void **state)
{
    (void)state;
    enum {
        SHAPES = 12
    };
    for (uint64_t seed = 0; seed < 20; seed++) {
        uint64_t dice = seed;
        struct turn turns[SHAPES] = {0};
        unsigned checks[SHAPES] = {0};
        for (int i = 0; i < SHAPES; i++)
            turns[i].cost = i == 0 ? 20e-3 : 1e-5 * (double)(1 + random_next(&dice) % 100);
        double now = 1, spent = 0;
        struct budget budget = budget_start(0.01, now);
        for (unsigned call = 0; now < 61; call++) {
            const unsigned shape = call % 1100 ? 1 + random_next(&dice) % (SHAPES - 1) : 0;
            now += turns[shape].cost / 2;
            if (budget_admit(&budget, &turns[shape], now)) {
                spent += turns[shape].cost;
                checks[shape]++;
            }
        }
        assert_true(spent <= 0.01 * 60 + 3e-3 && spent > 0.01 * 60 / 2);
        for (int i = 0; i < SHAPES; i++)
            assert_true(checks[i] >= 10);
    }
}

static void a_shape_that_never_returns_does_not_stop_the_checks(void **state)
{
    (void)state;
    struct budget budget = budget_start(0.01, 1);
    struct turn once = {.cost = 100}, often = {.cost = 1e-4};
    assert_false(budget_admit(&budget, &once, 1));
    unsigned checks = 0;
    for (int tick = 0; tick < 1000; tick++)
        checks += budget_admit(&budget, &often, 1 + tick * 0.01);
    assert_true(checks > 400);
}

static struct matrix draw_matrix(uint64_t *dice, int64_t rows, int64_t columns, int64_t leading)
{
    return (struct matrix){.data = (char *)(4096 + 4 * (random_next(dice) % 150)),
                           .rows = rows,
                           .columns = columns,
                           .leading = random_next(dice) % 4 ? leading : rows,
                           .stride = (int64_t)(random_next(dice) % 40) - 8,
                           .type = CUDA_R_32F,
                           .size = 4};
}

/* Marks its elements, and says whether one was marked already. */
static bool touches(const struct matrix *matrix, int64_t batch, bool *written, bool writes)
{
    bool is_shared = false;
    for (int64_t i = 0; i < batch * matrix->rows * matrix->columns; i++) {
        const char *at = matrix_member(matrix, i % batch) +
                         matrix_offset(matrix, i / batch % matrix->rows, i / batch / matrix->rows);
        is_shared |= written[(uintptr_t)at / 4];
        written[(uintptr_t)at / 4] |= writes;
    }
    return is_shared;
}

/* A replay would change the result of such a product. */
static void no_product_whose_output_overlaps_is_checked(void **state)
{
    (void)state;
    uint64_t dice = 1;
    unsigned checked = 0, interleaved = 0;
    for (int trial = 0; trial < 100000; trial++) {
        const int64_t m = 1 + (int64_t)(random_next(&dice) % 4), n = 1 + trial % 4,
                      k = 1 + trial / 4 % 4;
        struct product product = {.a = draw_matrix(&dice, m, k, 9),
                                  .b = draw_matrix(&dice, k, n, 9),
                                  .d = draw_matrix(&dice, m, n, 9),
                                  .batch = 1 + trial / 16 % 3,
                                  .scale_type = CUDA_R_32F};
        enum unchecked reason;
        if (!product_can_be_checked(&product, &reason)) {
            assert_int_equal(reason, UNCHECKED_OVERLAPPING);
            continue;
        }
        bool written[2048] = {0};
        assert_false(touches(&product.d, product.batch, written, true));
        assert_false(touches(&product.a, product.batch, written, false));
        assert_false(touches(&product.b, product.batch, written, false));
        checked++;
        interleaved += product.a.data > product.d.data &&
                       product.a.data < product.d.data + matrix_offset(&product.d, 0, n - 1);
    }
    assert_true(checked > 20000 && interleaved > 100);
}

static void thresholds_follow_the_math_mode(void **state)
{
    (void)state;
    const struct matrix square = {.rows = 512, .columns = 512, .type = CUDA_R_32F, .size = 4};
    const struct product product = {
        .a = square, .b = square, .d = square, .scale_type = CUDA_R_32F};
    struct gemm_settings settings = {.compute = CUBLAS_COMPUTE_32F,
                                     .algorithm = CUBLAS_GEMM_DEFAULT,
                                     .epilogue = CUBLASLT_EPILOGUE_DEFAULT};
    struct tolerance full, tf32;
    assert_true(tolerance_of(&product, &settings, &full));
    settings.math_mode =
        CUBLAS_TF32_TENSOR_OP_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    assert_true(tolerance_of(&product, &settings, &tf32));
    assert_true(full.worst_of_terms >= 512 * 0x1p-24 && full.worst_of_terms < 1e-4);
    assert_true(tf32.worst_of_terms >= 2 * 0x1p-10);
    settings.math_mode = CUBLAS_TENSOR_OP_MATH;
    assert_false(tolerance_of(&product, &settings, &tf32));
    settings.math_mode = CUBLAS_DEFAULT_MATH;
    settings.epilogue = CUBLASLT_EPILOGUE_GELU;
    assert_false(tolerance_of(&product, &settings, &tf32));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_budget_holds_and_reaches_every_shape),
        cmocka_unit_test(a_shape_that_never_returns_does_not_stop_the_checks),
        cmocka_unit_test(no_product_whose_output_overlaps_is_checked),
        cmocka_unit_test(thresholds_follow_the_math_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
