/* What the user sees of the virtual GPU: its cards, its exports, and what it says of bad input. */
#include <string.h>

#include "support/test.h"

#define VIRTUAL "cushion run --virtual -- "
#define LIBRARIES "$BUILD/lib/cushion/virtual/"

/* The settings come after the tool, which would otherwise check some of them first. */
static struct outcome cards_with(const char *environment)
{
    return run_expecting(0, VIRTUAL "env %s vgpu_virtual_only list_cards", environment);
}

static void cards_keep_their_identity(void **state)
{
    (void)state;
    assert_string_equal(cards_with("").out, "bus 1, 16 SMs, uuid 00001063\n");
    assert_string_equal(cards_with("CUSHION_VIRTUAL=7 CUSHION_VIRTUAL_GPUS=2").out,
                        "bus 1, 7 SMs, uuid 00000763\nbus 2, 7 SMs, uuid 01000763\n");
}

static void visible_devices_choose_and_order_cards(void **state)
{
    (void)state;
#define THREE "CUSHION_VIRTUAL_GPUS=3 CUDA_VISIBLE_DEVICES="
    const char *last_then_first = "bus 3, 16 SMs, uuid 02001063\nbus 1, 16 SMs, uuid 00001063\n";
    assert_string_equal(cards_with(THREE "2,0").out, last_then_first);
    assert_string_equal(cards_with(THREE "'2, 0,7,1'").out, last_then_first);
    assert_string_equal(cards_with(THREE "GPU-02001063-7573,GPU-00").out, last_then_first);
    assert_string_equal(cards_with(THREE "").out, "cudaErrorNoDevice\n");
    assert_string_equal(cards_with(THREE "GPU-0").out, "cudaErrorNoDevice\n");
    assert_string_equal(cards_with(THREE "1,1").out, "cudaErrorInvalidDevice\n");
}

static void settings_are_read_as_typed_or_named(void **state)
{
    (void)state;
    assert_contains(cards_with("CUSHION_VIRTUAL_SCHEDULER=' Random : 7 '").out, "16 SMs");
    assert_contains(cards_with("CUSHION_VIRTUAL_SCHEDULER=random:x").err, "not \"random:x\"");
    assert_contains(cards_with("CUSHION_VIRTUAL_QUIRKS='no-green-contexts, MPS'").out, "MPS");
    assert_contains(cards_with("CUSHION_VIRTUAL_QUIRKS=mps,slow").err, "not \"slow\"");
}

static void cards_fail_alone(void **state)
{
    (void)state;
    run_expecting(0, "cushion run --virtual --virtual-gpus 2 -- vgpu_virtual_only "
                     "cards_share_memory_but_not_faults");
}

static void faults_are_explained(void **state)
{
    (void)state;
    const char *message =
        run_expecting(0, VIRTUAL "vgpu_virtual_only fault_sticks_until_a_reset").err;
    assert_contains(message, "append");
    assert_contains(message, "thread");
    assert_contains(message, "line");
    assert_contains(run_expecting(0, VIRTUAL "vgpu_virtual_only deadlock").err, "deadlock");
}

static void kernels_print_when_the_host_waits(void **state)
{
    (void)state;
    struct outcome outcome = run_expecting(0, VIRTUAL "vgpu_virtual_only print_and_assert");
    assert_string_equal(outcome.out, "host\nkernel 1\nkernel 2\n");
    assert_contains(outcome.err, "Assertion `claim == 1` failed");
}

static void missing_calls_are_named(void **state)
{
    (void)state;
    const char *message = run_expecting(125, VIRTUAL "vgpu_virtual_only call_what_is_missing").err;
    assert_contains(message, "does not support cudaMallocArray");
    assert_contains(message, "does not support cuIpcGetMemHandle");
    assert_null(strstr(message, ", not "));
    assert_contains(
        run_expecting(125, VIRTUAL "vgpu_virtual_only ignore_a_missing_instruction").err,
        "does not support the instruction tex.1d");
}

static void wrong_builds_are_told_the_flag(void **state)
{
    (void)state;
    assert_contains(run_expecting(125, VIRTUAL "vgpu_no_ptx").err, "-arch=");
    const char *message = run_expecting(1, VIRTUAL "env vgpu_static_runtime").err;
    assert_contains(message, "vgpu_static_runtime");
    assert_contains(message, "-cudart shared");
}

static void every_function_of_nvidias_is_exported(void **state)
{
    (void)state;
    static const char *const libraries[][2] = {{"stubs/libcuda.so", "libcuda.so"},
                                               {"libcudart.so", "libcudart.so"},
                                               {"libcublas.so", "libcublas.so"},
                                               {"libcublasLt.so", "libcublasLt.so"}};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        struct outcome missing = run_expecting(
            0,
            "set -eo pipefail; names() { nm -D --defined-only $1 | awk '{print $3}' | sort; }; "
            "names " TOOLKIT_LIBRARIES "/%s > real; names " LIBRARIES
            "%s > ours; comm -23 real ours",
            libraries[i][0], libraries[i][1]);
        assert_string_equal(missing.out, "");
    }
}

static void nothing_starts_before_the_first_call(void **state)
{
    (void)state;
    const char *status = run_expecting(0, VIRTUAL "cat /proc/self/status /proc/self/maps").out;
    assert_contains(status, "virtual/libcublas.so");
    assert_contains(status, "Threads:\t1\n");
    assert_null(strstr(status, "openblas"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(cards_keep_their_identity),
        SCRATCH_TEST(visible_devices_choose_and_order_cards),
        SCRATCH_TEST(settings_are_read_as_typed_or_named),
        SCRATCH_TEST(cards_fail_alone),
        SCRATCH_TEST(faults_are_explained),
        SCRATCH_TEST(kernels_print_when_the_host_waits),
        SCRATCH_TEST(missing_calls_are_named),
        SCRATCH_TEST(wrong_builds_are_told_the_flag),
        SCRATCH_TEST(every_function_of_nvidias_is_exported),
        SCRATCH_TEST(nothing_starts_before_the_first_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
