/* The virtual NVML's answers and errors, and the life of a card's file. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/random.h"
#include "card/rig.h"

#define assert_invalid(call) assert_int_equal(call, NVML_ERROR_INVALID_ARGUMENT)

static unsigned graphics_clock(void)
{
    unsigned mhz;
    assert_nvml(NVML(nvmlDeviceGetClockInfo)(gpu, NVML_CLOCK_GRAPHICS, &mhz));
    return mhz;
}

static void starts_are_counted(void **state)
{
    (void)state;
    unsigned count;
    assert_int_equal(NVML(nvmlDeviceGetCount_v2)(&count), NVML_ERROR_UNINITIALIZED);
    setenv("CUSHION_VIRTUAL_CARD", "gtx981", 1);
    assert_int_equal(NVML(nvmlInit_v2)(), NVML_ERROR_UNKNOWN);
    use_card("gtx980");
    assert_nvml(NVML(nvmlInit_v2)());
    assert_nvml(NVML(nvmlShutdown)());
    assert_nvml(set_offset(0));
    assert_nvml(NVML(nvmlShutdown)());
    assert_int_equal(set_offset(0), NVML_ERROR_UNINITIALIZED);
    assert_string_equal(NVML(nvmlErrorString)(NVML_ERROR_UNINITIALIZED), "Uninitialized");
}

static void cards_are_the_drivers_whatever_is_visible(void **state)
{
    (void)state;
    setenv("CUSHION_VIRTUAL_GPUS", "3", 1);
    setenv("CUDA_VISIBLE_DEVICES", "2", 1);
    use_card("gtx980,driver=575.57.08");
    unsigned count;
    char text[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    nvmlDevice_t third, found;
    assert_nvml(NVML(nvmlDeviceGetCount_v2)(&count));
    assert_int_equal(count, 3);
    assert_nvml(NVML(nvmlSystemGetDriverVersion)(text, sizeof text));
    assert_string_equal(text, "575.57.08");
    assert_nvml(NVML(nvmlDeviceGetName)(gpu, text, sizeof text));
    assert_string_equal(text, "Cushion Virtual GPU");
    assert_nvml(NVML(nvmlDeviceGetHandleByIndex_v2)(2, &third));
    assert_nvml(NVML(nvmlDeviceGetUUID)(third, text, sizeof text));
    assert_nvml(NVML(nvmlDeviceGetHandleByUUID)(text, &found));
    assert_ptr_equal(found, third);

    undervolt(450); /* the first card, which the program does not see */
    run_expecting(0, "CUDA_VISIBLE_DEVICES=%s " WORK "fp32:8", text);
    unsigned long long millijoules;
    assert_nvml(NVML(nvmlDeviceGetTotalEnergyConsumption)(third, &millijoules));
    assert_near(millijoules, 0.2 * 133e3, 10);
}

static void bad_arguments_change_nothing(void **state)
{
    (void)state;
    use_card("gtx980");
    char text[8];
    unsigned low, high;
    nvmlDevice_t other;
    assert_invalid(NVML(nvmlDeviceGetHandleByIndex_v2)(1, &other));
    assert_int_equal(NVML(nvmlDeviceGetHandleByUUID)("GPU-0", &other), NVML_ERROR_NOT_FOUND);
    assert_int_equal(NVML(nvmlDeviceGetUUID)(gpu, text, sizeof text), NVML_ERROR_INSUFFICIENT_SIZE);
    assert_invalid(NVML(nvmlDeviceGetName)((nvmlDevice_t)text, text, sizeof text));
    assert_invalid(NVML(nvmlDeviceGetPowerUsage)(gpu, NULL));
    assert_invalid(NVML(nvmlDeviceGetMaxClockInfo)(gpu, NVML_CLOCK_COUNT, &low));
    assert_invalid(set_offset(451));
    assert_invalid(set_offset(-1));
    assert_invalid(NVML(nvmlDeviceSetGpuLockedClocks)(gpu, 1200, 1100));
    assert_invalid(NVML(nvmlDeviceSetGpuLockedClocks)(gpu, 1200, NVML_CLOCK_LIMIT_ID_TDP));
    assert_nvml(NVML(nvmlDeviceGetPowerManagementLimitConstraints)(gpu, &low, &high));
    assert_invalid(NVML(nvmlDeviceSetPowerManagementLimit)(gpu, low - 1));
    assert_invalid(NVML(nvmlDeviceSetPowerManagementLimit)(gpu, high + 1));

    nvmlClockOffset_t offset = {.type = NVML_CLOCK_MEM};
    assert_int_equal(NVML(nvmlDeviceSetClockOffsets)(gpu, &offset),
                     NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    offset.version = nvmlClockOffset_v1;
    assert_int_equal(NVML(nvmlDeviceSetClockOffsets)(gpu, &offset), NVML_ERROR_NOT_SUPPORTED);
    nvmlFieldValue_t field = {.fieldId = NVML_FI_DEV_MEMORY_TEMP};
    assert_nvml(NVML(nvmlDeviceGetFieldValues)(gpu, 1, &field));
    assert_int_equal(field.nvmlReturn, NVML_ERROR_NOT_SUPPORTED);
    assert_int_equal(card_now().changes, 0);
}

static void a_card_may_refuse_changes(void **state)
{
    (void)state;
    use_card("gtx980,offsets=none");
    nvmlClockOffset_t offset = {.version = nvmlClockOffset_v1, .maxClockOffsetMHz = 1};
    assert_nvml(NVML(nvmlDeviceGetClockOffsets)(gpu, &offset));
    assert_true(offset.minClockOffsetMHz == 0 && offset.maxClockOffsetMHz == 0);
    assert_invalid(set_offset(15));
    use_card("gtx980,permission=denied");
    const nvmlReturn_t refusals[] = {
        set_offset(15),
        NVML(nvmlDeviceSetGpuLockedClocks)(gpu, 1216, 1216),
        NVML(nvmlDeviceResetGpuLockedClocks)(gpu),
        NVML(nvmlDeviceSetPowerManagementLimit)(gpu, 120000),
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        assert_int_equal(refusals[i], NVML_ERROR_NO_PERMISSION);
    assert_int_equal(offset_now(), 0);
    assert_int_equal(card_now().changes, 0);
}

static void settings_last_until_a_power_cycle(void **state)
{
    (void)state;
    use_card("gtx980");
    const pid_t child = fork();
    if (child == 0)
        _exit(NVML(nvmlDeviceSetGpuLockedClocks)(gpu, 1100, 1100) || set_offset(45) ||
              NVML(nvmlDeviceSetPowerManagementLimit)(gpu, 150000));
    int status;
    assert_true(waitpid(child, &status, 0) == child && status == 0);
    use_card("gtx980");
    unsigned limit, default_limit, default_mhz;
    assert_nvml(NVML(nvmlDeviceGetPowerManagementLimit)(gpu, &limit));
    assert_true(offset_now() == 45 && graphics_clock() == 1100 && limit == 150000);
    power_cycle();
    assert_nvml(NVML(nvmlDeviceGetPowerManagementLimit)(gpu, &limit));
    assert_nvml(NVML(nvmlDeviceGetPowerManagementDefaultLimit)(gpu, &default_limit));
    assert_nvml(NVML(nvmlDeviceGetDefaultApplicationsClock)(gpu, NVML_CLOCK_SM, &default_mhz));
    assert_true(offset_now() == 0 && graphics_clock() == default_mhz && limit == default_limit);
}

static void an_offset_without_a_lock_is_counted(void **state)
{
    (void)state;
    use_card("gtx980");
    undervolt(60);
    assert_nvml(set_offset(0));
    assert_nvml(NVML(nvmlDeviceResetGpuLockedClocks)(gpu));
    assert_int_equal(card_now().unsafe_orders, 0);
    undervolt(60);
    assert_nvml(NVML(nvmlDeviceResetGpuLockedClocks)(gpu));
    assert_int_equal(graphics_clock(), 1216 + 60);
    assert_nvml(set_offset(0));
    assert_nvml(set_offset(15));
    assert_int_equal(card_now().unsafe_orders, 2);
    assert_int_equal(card_now().changes, 9);
}

static unsigned user_count(void)
{
    unsigned count = 0;
    const nvmlReturn_t result = NVML(nvmlDeviceGetComputeRunningProcesses_v3)(gpu, &count, NULL);
    assert_int_equal(result, count ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS);
    return count;
}

static void processes_are_listed_while_they_hold_a_context(void **state)
{
    (void)state;
    use_card("gtx980");
    start_waiting("context reset pause");
    assert_int_equal(user_count(), 0);
    finish_waiting();

    const int pids[] = {start_waiting("context fork pause"), start_waiting("context pause")};
    nvmlProcessInfo_t users[4];
    unsigned count = COUNT_OF(users);
    assert_int_equal(user_count(), 2);
    assert_nvml(NVML(nvmlDeviceGetComputeRunningProcesses_v3)(gpu, &count, users));
    assert_int_equal(count, 2);
    assert_int_equal(users[pids[0] > pids[1]].pid, pids[0]);
    assert_int_equal(users[pids[0] < pids[1]].pid, pids[1]);
    assert_nvml(NVML(nvmlDeviceGetGraphicsRunningProcesses_v3)(gpu, &count, users));
    assert_int_equal(count, 0);

    for (unsigned i = 0; i < COUNT_OF(pids); i++) {
        run_expecting(0, "kill -9 %d && timeout 60 tail -s 0.01 --pid %d -f /dev/null", pids[i],
                      pids[i]);
        assert_int_equal(user_count(), 1 - i);
    }
    run_expecting(0, "touch go; sleep 0.1"); /* for the forked child */
}

/* Each change sets the offset, the count and the clock together, so a torn state would show. */
static void kills_neither_wedge_nor_tear_the_file(void **state)
{
    (void)state;
    use_card("gtx980");
    uint64_t random = 1, changes = 0;
    for (int round = 0; round < 200; round++) {
        if (round % 4 == 0)
            unlink(card_path());
        pid_t children[2];
        for (size_t i = 0; i < COUNT_OF(children); i++) {
            children[i] = fork();
            assert_true(children[i] >= 0);
            for (int turn = 0; children[i] == 0; turn++)
                if (set_offset(turn % 450) != NVML_SUCCESS || turn == 10000000)
                    _exit(1);
        }
        usleep((unsigned)(random_next(&random) % 3000));
        for (size_t i = 0; i < COUNT_OF(children); i++) {
            int status;
            kill(children[i], SIGKILL);
            assert_true(waitpid(children[i], &status, 0) == children[i] && WIFSIGNALED(status));
        }
        assert_nvml(set_offset(0));
        const struct card_state card = card_now();
        assert_int_equal(card.clock_ns, card.changes * 10000000);
        assert_near(card.joules / (double)card.changes, 0.371, 1e-9);
        changes += card.changes;
    }
    assert_true(changes > 2000);
}

static void a_foreign_file_is_named_and_kept(void **state)
{
    (void)state;
    use_card("gtx980");
    run_expecting(0, "echo notes >%s", card_path());
    assert_int_equal(set_offset(0), NVML_ERROR_UNKNOWN);
    assert_contains(run_expecting(3, WORK "context").err, "is not a virtual card's file");
    assert_string_equal(run("cat %s", card_path()).out, "notes\n");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CARD_TEST(starts_are_counted),
        CARD_TEST(cards_are_the_drivers_whatever_is_visible),
        CARD_TEST(bad_arguments_change_nothing),
        CARD_TEST(a_card_may_refuse_changes),
        CARD_TEST(settings_last_until_a_power_cycle),
        CARD_TEST(an_offset_without_a_lock_is_counted),
        CARD_TEST(processes_are_listed_while_they_hold_a_context),
        CARD_TEST(kills_neither_wedge_nor_tear_the_file),
        CARD_TEST(a_foreign_file_is_named_and_kept),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
