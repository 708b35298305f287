/* What a virtual card remembers between power cycles. All zeros are a card just switched on. */
#pragma once

#include "vgpu/card/model.h"

struct card_state {
    struct card_settings settings;
    bool lost; /* off the bus */

    uint64_t clock_ns;
    double joules;
    double counted_joules, earlier_joules; /* at the energy counter's last two steps */
    double warmth;                         /* degrees above the air */
    uint64_t draws;                        /* the position in the stream of faults */

    uint64_t changes;        /* calls that set something, even to the value that it had */
    uint64_t unsafe_orders;  /* times that it came to have an offset and no lock */
    uint64_t product_faults; /* silent, as the next */
    uint64_t kernel_faults;
    uint64_t fatal_faults;
    uint64_t kernels_below_vmin; /* launches other than products, below their own Vmin */
};

/* Lets modelled time pass at that power. */
void card_advance(struct card_state *state, double watts, double seconds);

/* Changes the settings, which takes time. */
void card_change(struct card_state *state, const struct card_spec *spec,
                 struct card_settings settings);

double card_celsius(const struct card_state *state, const struct card_spec *spec);

/* The mean power between the energy counter's last two steps. */
double card_recent_watts(const struct card_state *state, const struct card_spec *spec);
