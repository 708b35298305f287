/* The virtual card's voltage, power, time and faults, as pure functions. */
#pragma once

#include <stddef.h>

#include "vgpu/card/spec.h"

enum {
    CARD_NOMINAL_MV = 1075,
    CARD_CLOCK_MHZ = 1216, /* both the default and the highest that can be locked */
    CARD_LOWEST_MHZ = 810,
    CARD_MEMORY_MHZ = 3505,
    CARD_STEP_MHZ = 15, /* this much offset... */
    CARD_STEP_MV = 10,  /* ...takes this much off */
    CARD_ROOM_CELSIUS = 20,
};

/* What NVML can change. All zeros are the defaults. */
struct card_settings {
    int offset_mhz;
    unsigned locked_mhz;
    unsigned power_limit_mw;
};

struct card_power_limits {
    unsigned min_mw, default_mw, max_mw;
};
struct card_power_limits card_power_limits(const struct card_spec *spec);
unsigned card_power_limit_mw(const struct card_spec *spec, struct card_settings settings);

/* Where the card runs under load. */
struct card_point {
    double mhz, mv, watts;
    double effective_mv; /* the voltage that would leave the same margin at CARD_CLOCK_MHZ */
};
struct card_point card_point_of(const struct card_spec *spec, struct card_settings settings);

/* How far above the air the card ends up at that power, and where it is after some time. */
double card_steady_warmth(double watts);
double card_warmth_after(double warmth, double watts, double seconds);

/* Work is sound down to the first, and fails only silently down to the second. */
struct card_limits {
    double vmin_mv, safe_min_mv;
};

/* Faults a second. */
struct card_rates {
    double silent, fatal;
};

/* `kernel` is a mangled name, or NULL for products. */
struct card_limits card_limits_of(const struct card_spec *spec, const char *kernel, double celsius);
struct card_rates card_rates_of(const struct card_spec *spec, const char *kernel, double celsius,
                                double effective_mv);
bool card_is_below(double effective_mv, double limit_mv);

/* `multiply_adds` is m n k for one product in fp32. */
double card_product_seconds(const struct card_spec *spec, double mhz, double multiply_adds);
double card_kernel_seconds(const struct card_spec *spec, double mhz, uint64_t thread_instructions);
double card_transfer_seconds(size_t bytes, bool within_card);

/* A seeded number, above 0 and below 1. */
double card_uniform(uint64_t *random);
