/* What a card says of itself. */
#include <math.h>

#include "vgpu/nvml/library.h"

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length)
{
    VISIT(device);
    return answer_text(uuid, length, card.file->uuid.text);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length)
{
    VISIT(device);
    return answer_text(name, length, CARD_NAME);
}

static unsigned long long millijoules(const struct card_state *state)
{
    return (unsigned long long)llround(state->counted_joules * 1e3);
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *energy)
{
    VISIT(device);
    REQUIRE(energy);
    *energy = millijoules(&card.state);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount,
                                      nvmlFieldValue_t *values)
{
    VISIT(device);
    REQUIRE(values && valuesCount >= 0);
    for (nvmlFieldValue_t *field = values; field < values + valuesCount; field++) {
        const bool known = field->fieldId == NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION;
        field->nvmlReturn = known ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        field->timestamp = (long long)(card.state.clock_ns / 1000);
        field->latencyUsec = 0;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
        field->value.ullVal = known ? millijoules(&card.state) : 0;
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned int *power)
{
    VISIT(device);
    REQUIRE(power);
    *power = (unsigned)lround(card_recent_watts(&card.state, card.spec) * 1e3);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *temperature)
{
    VISIT(device);
    REQUIRE(temperature);
    if (temperature->version != nvmlTemperature_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    REQUIRE(temperature->sensorType == NVML_TEMPERATURE_GPU);
    temperature->temperature = (int)lround(card_celsius(&card.state, card.spec));
    return NVML_SUCCESS;
}

static nvmlReturn_t answer_clock(nvmlClockType_t type, unsigned *clock, double graphics_mhz)
{
    REQUIRE(clock && type < NVML_CLOCK_COUNT);
    if (type == NVML_CLOCK_VIDEO)
        return NVML_ERROR_NOT_SUPPORTED;
    *clock = type == NVML_CLOCK_MEM ? CARD_MEMORY_MHZ : (unsigned)lround(graphics_mhz);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned int *clock)
{
    VISIT(device);
    return answer_clock(type, clock, card_point_of(card.spec, card.state.settings).mhz);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type,
                                       unsigned int *clock)
{
    VISIT(device);
    return answer_clock(type, clock, CARD_CLOCK_MHZ);
}

nvmlReturn_t nvmlDeviceGetDefaultApplicationsClock(nvmlDevice_t device, nvmlClockType_t clockType,
                                                   unsigned int *clockMHz)
{
    VISIT(device);
    return answer_clock(clockType, clockMHz, CARD_CLOCK_MHZ);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *infoCount,
                                                     nvmlProcessInfo_t *infos)
{
    VISIT(device);
    REQUIRE(infoCount && (infos || *infoCount == 0));
    const unsigned room = *infoCount, no_instance = UINT32_MAX;
    struct error error;
    pid_t pid = 0;
    for (*infoCount = 0; card_file_next_user(card.file, &pid, &error); ++*infoCount) {
        if (!pid)
            return *infoCount > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
        if (*infoCount < room)
            infos[*infoCount] =
                (nvmlProcessInfo_t){(unsigned)pid, (unsigned long long)NVML_VALUE_NOT_AVAILABLE,
                                    no_instance, no_instance};
    }
    return fail_with(&error);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned int *infoCount,
                                                      nvmlProcessInfo_t *infos)
{
    VISIT(device);
    REQUIRE(infoCount && (infos || *infoCount == 0));
    *infoCount = 0;
    return NVML_SUCCESS;
}
