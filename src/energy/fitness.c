#include "energy/fitness.h"

bool fitness_check_build(struct error *error)
{
    return CUSHION_CARD_CONTROL || nvml_is_virtual() ||
           error_set(error, "this build cannot change a real card; install the release package, or "
                            "build with CUSHION_CARD_CONTROL=ON");
}

bool fitness_check_card(const struct meter *meter, enum route route, struct setting_range *range,
                        struct error *error)
{
    unsigned users;
    if (!meter_setting(meter, route, range, error) || !meter_users(meter, &users, error))
        return false;
    if (route == ROUTE_OFFSET && range->most <= 0)
        return error_set(error,
                         "the card reports no offset range, so an offset cannot undervolt it");
    if (route == ROUTE_POWER_LIMIT && range->least >= range->now)
        return error_set(error, "the card's power limit cannot go any lower");
    if (users > 0)
        return error_set(error, "%u other %s the card", users,
                         users == 1 ? "process uses" : "processes use");

    /* Whoever set it may rely on a lock too, which NVML cannot read and restoring would clear. */
    struct setting_range offset;
    return !meter_setting(meter, ROUTE_OFFSET, &offset, error) || offset.now <= 0 ||
           error_set(error, "the card already has a clock offset of +%d MHz; clear it first",
                     offset.now);
}
