#include "energy/control.h"

#include <unistd.h>

#include "base/log.h"
#include "energy/fitness.h"

enum {
    SETTLE_US = 2000 /* NVML does not say that the regulator has moved when a call returns */
};

static struct {
    __typeof__(nvmlDeviceSetClockOffsets) *set_offset;
    __typeof__(nvmlDeviceSetPowerManagementLimit) *set_power_limit;
    __typeof__(nvmlDeviceSetGpuLockedClocks) *lock_clock;
    __typeof__(nvmlDeviceResetGpuLockedClocks) *unlock_clock;
} setters;

bool control_open(struct control *control, const char *uuid, struct error *error)
{
    *control = (struct control){.uuid = uuid};
    if (!nvml_load(error) || !fitness_check_build(error) ||
        !meter_open(&control->meter, uuid, error))
        return false;
    setters.set_offset = nvml_symbol("nvmlDeviceSetClockOffsets");
    setters.set_power_limit = nvml_symbol("nvmlDeviceSetPowerManagementLimit");
    setters.lock_clock = nvml_symbol("nvmlDeviceSetGpuLockedClocks");
    setters.unlock_clock = nvml_symbol("nvmlDeviceResetGpuLockedClocks");
    return true;
}

static bool write_setting(const struct meter *meter, struct journal wanted, struct error *error)
{
    nvmlClockOffset_t offset = clock_offset_of(wanted.setting);
    const bool written =
        wanted.route == ROUTE_OFFSET
            ? nvml_check(setters.set_offset(meter->device, &offset), "set the clock offset", error)
            : nvml_check(setters.set_power_limit(meter->device, (unsigned)wanted.setting),
                         "set the power limit", error);
    if (written)
        usleep(SETTLE_US);
    return written;
}

bool control_take(struct control *control, enum route route, unsigned clock_mhz, int profiled_mw,
                  struct error *error)
{
    struct setting_range range;
    if (!fitness_check_card(&control->meter, route, profiled_mw, &range, error))
        return false;
    control->original = (struct journal){route, range.now};
    control->setting = range.now;
    if (!journal_save(control->uuid, &control->original, error))
        return false;
    /* Writing the setting that it has shows whether the card would let it be put back. */
    if (write_setting(&control->meter, control->original, error) &&
        nvml_check(setters.lock_clock(control->meter.device, clock_mhz, clock_mhz),
                   "lock the clock", error))
        return true;
    journal_remove(control->uuid, &(struct error){0});
    return false;
}

bool control_set(struct control *control, int setting, struct error *error)
{
    if (setting == control->setting)
        return true;
    control->setting = setting;
    return write_setting(&control->meter, (struct journal){control->original.route, setting},
                         error);
}

static bool write_defaults(const struct meter *meter, struct error *error)
{
    for (enum route route = 0; route < ROUTE_COUNT; route++) {
        struct setting_range range;
        if (!meter_setting(meter, route, &range, error) ||
            (range.now != range.by_default &&
             !write_setting(meter, (struct journal){route, range.by_default}, error)))
            return false;
    }
    return true;
}

bool control_restore(const char *uuid, struct error *error)
{
    struct control control;
    if (!journal_exists(uuid))
        return true;
    if (!control_open(&control, uuid, error))
        return error_wrap(error, "the card is not restored");
    const bool is_known = journal_load(uuid, &control.original, error);
    if (!is_known)
        log_message("%s; the card gets its default settings", error->message);
    /* The lock goes last, since an offset without it is an overclock. */
    if (!(is_known ? write_setting(&control.meter, control.original, error)
                   : write_defaults(&control.meter, error)) ||
        !nvml_check(setters.unlock_clock(control.meter.device), "unlock the clock", error))
        return error_wrap(error, "the card is not restored");
    return journal_remove(uuid, error) ||
           error_wrap(error, "the card is restored, but its journal stays");
}
