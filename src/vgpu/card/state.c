#include "vgpu/card/state.h"

#include <math.h>

enum {
    COUNTER_STEP_NS = 100000000
};

void card_advance(struct card_state *state, double watts, double seconds)
{
    const uint64_t start = state->clock_ns, end = start + (uint64_t)llround(seconds * 1e9);
    const uint64_t last_step = end - end % COUNTER_STEP_NS;
    const double joules_per_ns = watts / 1e9;
    if (last_step > start) {
        const double counted = state->joules + joules_per_ns * (double)(last_step - start);
        state->earlier_joules = last_step - start > COUNTER_STEP_NS
                                    ? counted - joules_per_ns * COUNTER_STEP_NS
                                    : state->counted_joules;
        state->counted_joules = counted;
    }
    state->clock_ns = end;
    state->joules += joules_per_ns * (double)(end - start);
    state->warmth = card_warmth_after(state->warmth, watts, seconds);
}

static bool is_overclock(struct card_settings settings)
{
    return settings.offset_mhz > 0 && !settings.locked_mhz;
}

void card_change(struct card_state *state, const struct card_spec *spec,
                 struct card_settings settings)
{
    const double seconds = 0.01;
    state->changes++;
    state->unsafe_orders += is_overclock(settings) && !is_overclock(state->settings);
    state->settings = settings;
    card_advance(state, spec->fixed_watts, seconds);
}

double card_celsius(const struct card_state *state, const struct card_spec *spec)
{
    return spec->ambient_celsius + state->warmth;
}

double card_recent_watts(const struct card_state *state, const struct card_spec *spec)
{
    if (state->clock_ns < COUNTER_STEP_NS)
        return spec->fixed_watts;
    return (state->counted_joules - state->earlier_joules) * 1e9 / COUNTER_STEP_NS;
}
