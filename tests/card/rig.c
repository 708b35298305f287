#include "card/rig.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/paths.h"

nvmlDevice_t gpu;

void *nvml_symbol(const char *name)
{
    static void *library;
    if (!library) {
        struct path path;
        struct error error;
        assert_true(path_format(&path, &error, "%s/lib/cushion/virtual/libnvidia-ml.so.1",
                                getenv("BUILD")));
        library = dlopen(path.text, RTLD_NOW);
        assert_non_null(library);
    }
    void *symbol = dlsym(library, name);
    assert_non_null(symbol);
    return symbol;
}

void use_card(const char *spec)
{
    NVML(nvmlShutdown)();
    setenv("CUSHION_VIRTUAL_CARD", spec, 1);
    assert_nvml(NVML(nvmlInit_v2)());
    assert_nvml(NVML(nvmlDeviceGetHandleByIndex_v2)(0, &gpu));
}

int leave_card(void **state)
{
    NVML(nvmlShutdown)();
    unsetenv("CUSHION_VIRTUAL_CARD");
    unsetenv("CUSHION_VIRTUAL_GPUS");
    unsetenv("CUDA_VISIBLE_DEVICES");
    return leave_scratch_folder(state);
}

const char *card_path(void)
{
    return "state/virtual/GPU-00001063-7573-6869-6f6e-2d7667707500.card";
}

struct card_state card_now(void)
{
    struct card_state state;
    struct error error;
    assert_true(card_state_read(card_path(), &state, &error));
    return state;
}

void power_cycle(void)
{
    assert_int_equal(unlink(card_path()), 0);
}

nvmlReturn_t set_offset(int mhz)
{
    nvmlClockOffset_t offset = {.version = nvmlClockOffset_v1, .clockOffsetMHz = mhz};
    return NVML(nvmlDeviceSetClockOffsets)(gpu, &offset);
}

int offset_now(void)
{
    nvmlClockOffset_t offset = {.version = nvmlClockOffset_v1};
    assert_nvml(NVML(nvmlDeviceGetClockOffsets)(gpu, &offset));
    return offset.clockOffsetMHz;
}

void undervolt(int offset_mhz)
{
    assert_nvml(NVML(nvmlDeviceSetGpuLockedClocks)(gpu, 1216, 1216));
    assert_nvml(set_offset(offset_mhz));
}

#define AWAIT(file) "for i in {1..6000}; do [ -e " file " ] && break; sleep 0.01; done; "

int start_waiting(const char *steps)
{
    const struct outcome started = run_expecting(
        0,
        "rm -f go waiting done; { " ON_CARD
        "-- sh -c 'echo $$ >pid; exec card_work %s' >output 2>&1; touch done; } & " AWAIT(
            "waiting") "cat waiting pid",
        steps);
    return (int)strtol(started.out, NULL, 10);
}

const char *finish_waiting(void)
{
    return run_expecting(0, "touch go; " AWAIT("done") "cat done output").out;
}
