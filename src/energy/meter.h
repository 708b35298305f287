/* Reading a card through NVML. Nothing here changes it. */
#pragma once

#include "driver/nvml.h"
#include "faultmap/journal.h"

/* The counter moves about ten times a second, so anything shorter can be 5% off. */
#define METER_LEAST_SECONDS 2.0

struct meter {
    nvmlDevice_t device;
};

/* Also the difference of two readings. */
struct reading {
    double seconds, joules;
};

struct setting_range {
    int now, least, most, by_default;
};

enum {
    DRIVER_VERSION_SIZE = NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE
};

bool meter_open(struct meter *meter, const char *uuid, struct error *error);

/* The energy counter, and the time at which NVML read it. */
bool meter_read(const struct meter *meter, struct reading *reading, struct error *error);
bool meter_read_since(const struct meter *meter, struct reading start, struct reading *spent,
                      struct error *error);

bool meter_celsius(const struct meter *meter, int *celsius, struct error *error);
bool meter_clock(const struct meter *meter, unsigned *mhz, struct error *error);
bool meter_setting(const struct meter *meter, enum route route, struct setting_range *range,
                   struct error *error);

/* 0 if the card does not say. */
int meter_power_limit_mw(const struct meter *meter);

/* How many processes compute or draw on the card. */
bool meter_users(const struct meter *meter, unsigned *count, struct error *error);

bool meter_driver_version(char version[DRIVER_VERSION_SIZE], struct error *error);

/* The graphics clock's offset in the performance state that CUDA's work runs in. */
static inline nvmlClockOffset_t clock_offset_of(int mhz)
{
    return (nvmlClockOffset_t){.version = nvmlClockOffset_v1,
                               .type = NVML_CLOCK_GRAPHICS,
                               .pstate = NVML_PSTATE_0,
                               .clockOffsetMHz = mhz};
}
