#include "energy/fitness.h"

#include <sys/stat.h>

#define HOST_PID_NAMESPACE 0xeffffffc /* Linux's fixed inode */

/* NVIDIA's driver lists only the processes of the caller's namespace. */
static bool sees_all_processes(void)
{
    struct stat space;
    return nvml_is_virtual() ||
           (stat("/proc/self/ns/pid", &space) == 0 && space.st_ino == HOST_PID_NAMESPACE);
}

bool fitness_check_build(struct error *error)
{
    return CUSHION_CARD_CONTROL || nvml_is_virtual() ||
           error_set(error, "this build cannot change a real card; install the release package, or "
                            "build with CUSHION_CARD_CONTROL=ON");
}

bool fitness_check_card(const struct meter *meter, enum route route, int profiled_mw,
                        struct setting_range *range, struct error *error)
{
    unsigned users;
    if (!sees_all_processes())
        return error_set(error,
                         "the card's other users cannot be seen from this container; give it "
                         "the host's pids, as `docker run --pid=host` does");
    if (!meter_setting(meter, route, range, error) || !meter_users(meter, &users, error))
        return false;
    if (route == ROUTE_OFFSET && range->most <= 0)
        return error_set(error,
                         "the card reports no offset range, so an offset cannot undervolt it");
    if (route == ROUTE_POWER_LIMIT && range->least >= range->now)
        return error_set(error, "the card's power limit cannot go any lower");
    /* With the clock locked, a lower limit would undervolt all work. */
    const int limit_mw = meter_power_limit_mw(meter);
    if (limit_mw < profiled_mw)
        return error_set(error,
                         "the profile is stale: it was made under a power limit of %g W, and the "
                         "card has %g W; raise the limit, or delete the profile and make another",
                         profiled_mw / 1e3, limit_mw / 1e3);
    if (users > 0)
        return error_set(error, "%u other %s the card", users,
                         users == 1 ? "process uses" : "processes use");

    /* Whoever set it may rely on a lock too, which NVML cannot read and restoring would clear. */
    struct setting_range offset;
    return !meter_setting(meter, ROUTE_OFFSET, &offset, error) || offset.now <= 0 ||
           error_set(error, "the card already has a clock offset of +%d MHz; clear it first",
                     offset.now);
}
