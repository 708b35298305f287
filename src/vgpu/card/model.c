#include "vgpu/card/model.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/random.h"

static const double mv_per_mhz = (double)CARD_STEP_MV / CARD_STEP_MHZ;

static double load_watts(const struct card_spec *spec)
{
    return spec->fixed_watts + spec->dynamic_watts;
}

struct card_power_limits card_power_limits(const struct card_spec *spec)
{
    const double lowest = spec->fixed_watts + spec->dynamic_watts / 2;
    return (struct card_power_limits){1000 * (unsigned)lround(lowest),
                                      1000 * (unsigned)lround(1.35 * load_watts(spec)),
                                      1000 * (unsigned)lround(1.69 * load_watts(spec))};
}

unsigned card_power_limit_mw(const struct card_spec *spec, struct card_settings settings)
{
    return settings.power_limit_mw ? settings.power_limit_mw : card_power_limits(spec).default_mw;
}

/* The voltage that the maker gives that clock. */
static double curve_mv(double mhz)
{
    return CARD_NOMINAL_MV + (mhz - CARD_CLOCK_MHZ) * mv_per_mhz;
}

static struct card_point point_at(const struct card_spec *spec, double mhz, double mv)
{
    const double share = mhz / CARD_CLOCK_MHZ * pow(mv / CARD_NOMINAL_MV, 2);
    return (struct card_point){mhz, mv, spec->fixed_watts + spec->dynamic_watts * share,
                               CARD_NOMINAL_MV - (curve_mv(mhz) - mv)};
}

/* An offset shifts the curve. Under a lock that lowers the voltage; without one it raises the
 * clock, and leaves as little margin. */
struct card_point card_point_of(const struct card_spec *spec, struct card_settings settings)
{
    const int offset = settings.offset_mhz;
    const double limit = card_power_limit_mw(spec, settings) / 1e3;
    const double mhz = settings.locked_mhz ? (int)settings.locked_mhz : CARD_CLOCK_MHZ + offset;
    struct card_point point = point_at(spec, mhz, curve_mv(mhz - offset));
    if (settings.locked_mhz && point.watts > limit) {
        const double share = fmax(0, limit - spec->fixed_watts) / (point.watts - spec->fixed_watts);
        return point_at(spec, mhz, point.mv * sqrt(share));
    }
    while (point.watts > limit && point.mhz - CARD_STEP_MHZ >= CARD_LOWEST_MHZ)
        point = point_at(spec, point.mhz - CARD_STEP_MHZ, point.mv - CARD_STEP_MV);
    return point;
}

double card_steady_warmth(double watts)
{
    const double celsius_per_watt = 0.44; /* 11 C between nominal and the GTX 980's VsafeMin */
    return celsius_per_watt * watts;
}

double card_warmth_after(double warmth, double watts, double seconds)
{
    const double time_constant = 30, steady = card_steady_warmth(watts);
    return steady + (warmth - steady) * exp(-seconds / time_constant);
}

double card_uniform(uint64_t *random)
{
    return ((double)(random_next(random) >> 12) + 0.5) * 0x1p-52;
}

struct card_limits card_limits_of(const struct card_spec *spec, const char *kernel, double celsius)
{
    struct card_limits limits = {spec->vmin_mv, spec->safe_min_mv};
    if (kernel) {
        uint64_t random = hash_bytes(kernel, strlen(kernel)) ^ spec->silicon;
        const double share_of_margin = 0.49 + 0.34 * card_uniform(&random);
        limits.vmin_mv = CARD_NOMINAL_MV - share_of_margin * (CARD_NOMINAL_MV - spec->vmin_mv);
        limits.safe_min_mv = limits.vmin_mv - 25 - 10 * card_uniform(&random);
    }
    const double normal_celsius = CARD_ROOM_CELSIUS + card_steady_warmth(load_watts(spec));
    const double raised = spec->aged_mv + fmax(0, celsius - normal_celsius) * 20 / 30;
    return (struct card_limits){limits.vmin_mv + raised, limits.safe_min_mv + raised};
}

bool card_is_below(double effective_mv, double limit_mv)
{
    const double rounding_mv = 0.01; /* of a power limit to milliwatts */
    return effective_mv < limit_mv - rounding_mv;
}

/* A product's silent faults grow tenfold from one step below Vmin to VsafeMin. Other kernels last
 * microseconds, so theirs grow tenfold with each step. */
struct card_rates card_rates_of(const struct card_spec *spec, const char *kernel, double celsius,
                                double effective_mv)
{
    const struct card_limits limits = card_limits_of(spec, kernel, celsius);
    if (!card_is_below(effective_mv, limits.vmin_mv))
        return (struct card_rates){0, 0};
    const double steps = (limits.vmin_mv - effective_mv) / CARD_STEP_MV;
    const double safe_steps = (limits.vmin_mv - limits.safe_min_mv) / CARD_STEP_MV;
    const double product_growth = pow(10, (steps - safe_steps) / (safe_steps - 1));
    const double silent = kernel ? 300 * pow(10, steps) : spec->faults_per_second * product_growth;
    const double fatal = kernel ? silent : 4 * pow(2, steps - safe_steps);
    return (struct card_rates){
        spec->rate_factor * silent,
        card_is_below(effective_mv, limits.safe_min_mv) ? spec->rate_factor * fatal : 0};
}

double card_product_seconds(const struct card_spec *spec, double mhz, double multiply_adds)
{
    return (spec->seconds_per_multiply_add * multiply_adds + spec->seconds_per_product) *
           CARD_CLOCK_MHZ / mhz;
}

double card_kernel_seconds(const struct card_spec *spec, double mhz, uint64_t thread_instructions)
{
    const double launch_seconds = 10e-6;
    /* Makes the checksums of a product of n = 10,000 cost the paper's 139 ms. */
    const double multiply_adds_per_instruction = 2.7;
    const double multiply_adds = multiply_adds_per_instruction * (double)thread_instructions;
    return launch_seconds + spec->seconds_per_multiply_add * multiply_adds * CARD_CLOCK_MHZ / mhz;
}

double card_transfer_seconds(size_t bytes, bool within_card)
{
    const double start_seconds = 5e-6, bytes_per_second = within_card ? 100e9 : 12e9;
    return start_seconds + (double)bytes / bytes_per_second;
}
