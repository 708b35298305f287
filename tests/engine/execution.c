/* Modules, counting, and the parts of execution that the conformance programs cannot reach. */
#include <fenv.h>
#include <string.h>

#include "fixture.h"

#define HEAP                                                                                       \
    ".extern .func (.param .b64 r) malloc(.param .b64 n); .extern .func free(.param .b64 p);"

static void a_module_describes_its_kernels_and_variables(void **state)
{
    (void)state;
    struct vgpu_module *module = load_module(
        ".const .u16 table[4] = {1, 2}; .global .u64 pointer = generic(table)+2; .shared .u8 "
        "tile[20];"
        ".func helper() { ret; }"
        ".entry mixed(.param .u8 a, .param .align 16 .b8 b[24], .param .f32 c) .reqntid 8, 4"
        "{ .local .u32 stack[10]; st.shared.u8 [tile], 0; }");
    assert_int_equal(vgpu_module_kernel_count(module), 1);
    assert_null(vgpu_module_kernel(module, "helper"));
    const struct vgpu_kernel_info *info = vgpu_kernel_info(vgpu_module_kernel_at(module, 0));
    assert_string_equal(info->name, "mixed");
    assert_memory_equal(info->parameters, ((struct vgpu_parameter[]){{0, 1}, {16, 24}, {40, 4}}),
                        3 * sizeof *info->parameters);
    assert_int_equal(info->parameter_bytes, 44);
    assert_int_equal(info->shared_bytes, 20);
    assert_int_equal(info->local_bytes, 48);
    assert_int_equal(info->max_threads, 32);

    size_t size;
    uint16_t *table = vgpu_module_variable(module, "table", &size);
    assert_int_equal(size, 8);
    assert_memory_equal(table, ((uint16_t[]){1, 2, 0, 0}), 8);
    assert_ptr_equal(*(void **)vgpu_module_variable(module, "pointer", &size), table + 1);
    assert_null(vgpu_module_variable(module, "tile", &size));
}

static void only_the_threads_that_reach_an_instruction_count(void **state)
{
    (void)state;
    struct vgpu_kernel *kernel = kernel_of("", "setp.ge.u32 p, id, 10; @p bra END; add.u32 a, a, "
                                               "1; add.u32 a, a, 1; END: st.u32 [own], a;");
    assert_int_equal(run_launch(launch_of(kernel, 1, 40)), CUDA_SUCCESS);
    assert_int_equal(total_counts(device).thread_instructions, 40 * (6 + 3) + 10 * 2);
}

static void lanes_meet_even_when_a_branch_is_laid_out_after_the_join(void **state)
{
    (void)state;
    struct vgpu_kernel *kernel = kernel_of(
        "", "and.b32 b, id, 3; LOOP: setp.eq.u32 p, b, 0; @p bra JOIN; bra COLD; "
            "JOIN: activemask.b32 a; st.u32 [own], a; ret; COLD: sub.u32 b, b, 1; bra LOOP;");
    assert_int_equal(run_launch(launch_of(kernel, 1, 32)), CUDA_SUCCESS);
    for (unsigned lane = 0; lane < 32; lane++)
        assert_int_equal(words[lane], UINT32_MAX);
}

static void functions_pass_values_in_registers(void **state)
{
    (void)state;
    struct vgpu_kernel *kernel =
        kernel_of(".func (.reg .u32 sum) add_up(.reg .u32 n, .reg .u64 base) { .reg .pred zero; "
                  ".reg .u32 less;"
                  "cvt.u32.u64 sum, base; setp.eq.u32 zero, n, 0; @zero ret; sub.u32 less, n, 1;"
                  "call (sum), add_up, (less, base); add.u32 sum, sum, n; }",
                  "call (a), add_up, (id, 1000); st.u32 [own], a;");
    assert_int_equal(run_launch(launch_of(kernel, 2, 100)), CUDA_SUCCESS);
    for (unsigned id = 0; id < 200; id++)
        assert_int_equal(words[id], 1000 + id * (id + 1) / 2);
}

static void wide_registers_move_whole(void **state)
{
    (void)state;
    struct vgpu_kernel *kernel =
        kernel_of("", ".reg .b128 w; mov.u64 x, 1; mov.u64 y, 2; mov.b128 w, {x, y}; "
                      "st.relaxed.gpu.b128 [words], w; ld.relaxed.gpu.b128 w, [words]; "
                      "mov.b128 {y, x}, w; st.v2.u64 [words+16], {x, y};");
    assert_int_equal(run_launch(launch_of(kernel, 1, 1)), CUDA_SUCCESS);
    assert_memory_equal(words, ((uint64_t[]){1, 2, 2, 1}), 32);
}

static void the_programs_rounding_mode_does_not_reach_kernels(void **state)
{
    (void)state;
    struct vgpu_kernel *kernel =
        kernel_of("", "add.f32 a, 0f3F800000, 0f30000000; st.u32 [own], a;");
    fesetround(FE_UPWARD);
    CUresult status = run_launch(launch_of(kernel, 1, 1));
    fesetround(FE_TONEAREST);
    assert_int_equal(status, CUDA_SUCCESS);
    assert_int_equal(words[0], 0x3f800000);
}

static CUresult print(const char *format)
{
    memcpy(words + 16, format, strlen(format) + 1);
    return run_launch(
        launch_of(kernel_of(".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);",
                            "add.u64 x, words, 64; call (a), vprintf, (x, words);"),
                  1, 2));
}

static void printf_treats_its_format_as_untrusted(void **state)
{
    (void)state;
    words[0] = 5;
    words[1] = 42;
    assert_int_equal(print("%*d|%n|%y|%"), CUDA_SUCCESS);
    assert_string_equal(job.printed, "   42|%n|%y|%   42|%n|%y|%");
    assert_int_equal(print("%999999999999d"), CUDA_SUCCESS);
    assert_int_equal(print("%s"), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void a_failed_assertion_prints_cudas_line_for_each_thread(void **state)
{
    (void)state;
    struct vgpu_kernel *kernel = kernel_of(
        ".extern .func __assertfail(.param .b64 m, .param .b64 f, .param .b32 l, .param .b64 g, "
        ".param .b64 s); .global .b8 test[2] = {84}, file[2] = {70}, name[2] = {78};",
        "setp.lt.u32 p, id, 30; @p exit; mov.u64 x, test; mov.u64 y, file; mov.u64 own, name; "
        "call __assertfail, (x, y, 9, own, 1);");
    assert_int_equal(run_launch(launch_of(kernel, 1, 32)), CUDA_ERROR_ASSERT);
    assert_string_equal(job.assertions,
                        "F:9: N: block: [0,0,0], thread: [30,0,0] Assertion `T` failed.\n"
                        "F:9: N: block: [0,0,0], thread: [31,0,0] Assertion `T` failed.\n");
}

static void the_heap_runs_out_and_is_whole_again_once_freed(void **state)
{
    (void)state;
    vgpu_set_heap_limit(device, 2048);
    struct vgpu_kernel *take =
        kernel_of(HEAP, "call (x), malloc, (100); mad.wide.u32 y, id, 8, words; st.u64 [y], x;");
    assert_int_equal(run_launch(launch_of(take, 1, 33)), CUDA_SUCCESS);
    const uint64_t *pieces = (const uint64_t *)words;
    for (unsigned i = 1; i < 32; i++)
        assert_int_equal(pieces[i], pieces[0] + 128 * i);
    assert_int_equal(pieces[32], 0);

    struct vgpu_kernel *give =
        kernel_of(HEAP, "mad.wide.u32 y, id, 8, words; ld.u64 x, [y]; call free, (x);");
    assert_int_equal(run_launch(launch_of(give, 1, 33)), CUDA_SUCCESS);
    assert_int_equal(run_launch(launch_of(give, 1, 1)), CUDA_ERROR_ILLEGAL_ADDRESS);
    struct vgpu_kernel *all = kernel_of(HEAP, "call (x), malloc, (2048); st.u8 [x+2047], 1; "
                                              "call (x), malloc, (2049); st.u64 [words], x;");
    assert_int_equal(run_launch(launch_of(all, 1, 2)), CUDA_SUCCESS);
    assert_int_equal(pieces[0], 0);
}

static void addresses_reach_across_a_buffer_of_many_gigabytes(void **state)
{
    (void)state;
    const size_t step = (size_t)3 << 26;
    char *large = vgpu_allocate(32 * step, NULL);
    if (!large)
        skip();
    struct vgpu_launch launch = launch_of(
        kernel_of("", "mad.wide.u32 x, id, %zu, words; st.u32 [x], id; st.u32 [own+%zu], id;", step,
                  31 * step + 128),
        1, 32);
    launch.parameters = &large;
    assert_int_equal(run_launch(launch), CUDA_SUCCESS);
    for (size_t id = 0; id < 32; id++) {
        assert_int_equal(*(uint32_t *)(large + id * step), id);
        assert_int_equal(((uint32_t *)(large + 31 * step + 128))[id], id);
    }
    vgpu_release(large);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(a_module_describes_its_kernels_and_variables),
        DEVICE_TEST(only_the_threads_that_reach_an_instruction_count),
        DEVICE_TEST(lanes_meet_even_when_a_branch_is_laid_out_after_the_join),
        DEVICE_TEST(functions_pass_values_in_registers),
        DEVICE_TEST(wide_registers_move_whole),
        DEVICE_TEST(the_programs_rounding_mode_does_not_reach_kernels),
        DEVICE_TEST(printf_treats_its_format_as_untrusted),
        DEVICE_TEST(a_failed_assertion_prints_cudas_line_for_each_thread),
        DEVICE_TEST(the_heap_runs_out_and_is_whole_again_once_freed),
        DEVICE_TEST(addresses_reach_across_a_buffer_of_many_gigabytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
