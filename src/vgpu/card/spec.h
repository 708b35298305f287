/* What a virtual card is like, read from --virtual-card. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct card_spec {
    uint64_t silicon; /* chooses the limits of each kernel */
    uint64_t seed;    /* of the faults */

    /* Products, on a card that is neither hot nor aged. */
    double vmin_mv, safe_min_mv;
    double faults_per_second; /* at safe_min_mv */

    double seconds_per_multiply_add, seconds_per_product; /* a and b of T = a m n k + b */
    double fixed_watts, dynamic_watts;                    /* the second under load, at nominal */

    double ambient_celsius;
    double rate_factor;
    double aged_mv;
    int max_offset_mhz;
    bool falls_off_bus;
    bool denies_permission;
    char driver[80];
};

/* "gtx980" or "random:SEED", then changes such as ",seed=3". */
bool card_spec_parse(struct card_spec *spec, const char *text, struct error *error);

/* The spec in --virtual-card, or gtx980 if there is none. */
bool card_spec_from_option(struct card_spec *spec, struct error *error);
