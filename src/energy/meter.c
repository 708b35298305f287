#include "energy/meter.h"

#include <stddef.h>

bool meter_open(struct meter *meter, const char *uuid, struct error *error)
{
    return nvml_load(error) && nvml_check(nvml.nvmlDeviceGetHandleByUUID(uuid, &meter->device),
                                          "find the card through NVML", error);
}

bool meter_read(const struct meter *meter, struct reading *reading, struct error *error)
{
    nvmlFieldValue_t field = {.fieldId = NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION};
    const nvmlReturn_t result = nvml.nvmlDeviceGetFieldValues(meter->device, 1, &field);
    *reading = (struct reading){(double)field.timestamp / 1e6, (double)field.value.ullVal / 1e3};
    return nvml_check(result ? result : field.nvmlReturn, "read the card's energy counter", error);
}

bool meter_read_since(const struct meter *meter, struct reading start, struct reading *spent,
                      struct error *error)
{
    if (!meter_read(meter, spent, error))
        return false;
    spent->seconds -= start.seconds;
    spent->joules -= start.joules;
    return (spent->seconds >= 0 && spent->joules >= 0) ||
           error_set(error, "the card's energy counter or the system's clock went back");
}

bool meter_celsius(const struct meter *meter, int *celsius, struct error *error)
{
    nvmlTemperature_t sensor = {.version = nvmlTemperature_v1, .sensorType = NVML_TEMPERATURE_GPU};
    const nvmlReturn_t result = nvml.nvmlDeviceGetTemperatureV(meter->device, &sensor);
    *celsius = sensor.temperature;
    return nvml_check(result, "read the card's temperature", error);
}

bool meter_clock(const struct meter *meter, unsigned *mhz, struct error *error)
{
    return nvml_check(nvml.nvmlDeviceGetClockInfo(meter->device, NVML_CLOCK_GRAPHICS, mhz),
                      "read the card's clock", error);
}

bool meter_setting(const struct meter *meter, enum route route, struct setting_range *range,
                   struct error *error)
{
    nvmlDevice_t device = meter->device;
    if (route == ROUTE_OFFSET) {
        nvmlClockOffset_t offset = clock_offset_of(0);
        const nvmlReturn_t result = nvml.nvmlDeviceGetClockOffsets(device, &offset);
        *range = (struct setting_range){offset.clockOffsetMHz, offset.minClockOffsetMHz,
                                        offset.maxClockOffsetMHz, 0};
        return nvml_check(result, "read the card's offset range", error);
    }
    unsigned now = 0, least = 0, most = 0, by_default = 0;
    const nvmlReturn_t result =
        nvml.nvmlDeviceGetPowerManagementLimit(device, &now)
            ?: nvml.nvmlDeviceGetPowerManagementLimitConstraints(device, &least, &most)
            ?: nvml.nvmlDeviceGetPowerManagementDefaultLimit(device, &by_default);
    *range = (struct setting_range){(int)now, (int)least, (int)most, (int)by_default};
    return nvml_check(result, "read the card's power limit", error);
}

int meter_power_limit_mw(const struct meter *meter)
{
    struct setting_range range;
    return meter_setting(meter, ROUTE_POWER_LIMIT, &range, &(struct error){0}) ? range.now : 0;
}

/* With no room for the list, NVML gives its length. */
static nvmlReturn_t length_only(nvmlReturn_t result)
{
    return result == NVML_ERROR_INSUFFICIENT_SIZE ? NVML_SUCCESS : result;
}

bool meter_users(const struct meter *meter, unsigned *count, struct error *error)
{
    unsigned computing = 0, drawing = 0;
    const nvmlReturn_t result =
        length_only(nvml.nvmlDeviceGetComputeRunningProcesses_v3(meter->device, &computing, NULL))
            ?: length_only(
                   nvml.nvmlDeviceGetGraphicsRunningProcesses_v3(meter->device, &drawing, NULL));
    *count = computing + drawing;
    return nvml_check(result, "list the card's processes", error);
}

bool meter_driver_version(char version[DRIVER_VERSION_SIZE], struct error *error)
{
    return nvml_check(nvml.nvmlSystemGetDriverVersion(version, DRIVER_VERSION_SIZE),
                      "read the driver's version", error);
}
