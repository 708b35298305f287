/* energy_table PROFILE: GreenMM's savings, as the plans of that profile have them. */
#include <stdio.h>

#include "base/log.h"
#include "energy/plan.h"
#include "energy/profile_file.h"

static struct plan unchecked(const struct terms *terms, double size, unsigned level)
{
    const struct product_shape shape = square_shape(size);
    return plan_price(terms, &shape, level, 0);
}

static struct plan at_vsafe(struct terms terms, enum scheme scheme, double size)
{
    const struct product_shape shape = square_shape(size);
    terms.scheme = scheme;
    return plan_at_level(&terms, &shape, subject_vsafe(terms.products));
}

static void print_saving(const struct terms *terms, const char *name, double size, struct plan plan,
                         const char *paper)
{
    printf("  %-32s n = %.0f: saves %.1f%% (paper: %s), %.3g faults in %u panels\n", name, size,
           100 * (1 - plan.cost.joules / unchecked(terms, size, 0).cost.joules), paper,
           plan.faults.share, plan.panels);
}

/* Shorter trials with the same failures make a higher rate, at the same power and speed. */
static struct plan with_faults(struct terms terms, enum scheme scheme, double size, double faults)
{
    struct subject hurried = *terms.products;
    const double factor = at_vsafe(terms, SCHEME_OFFLINE, size).faults.share / faults;
    for (unsigned level = 0; level < hurried.level_count; level++) {
        hurried.levels[level].spent.seconds *= factor;
        hurried.levels[level].spent.joules *= factor;
    }
    terms.products = &hurried;
    return at_vsafe(terms, scheme, size);
}

int main(int argc, char **argv)
{
    static struct profile profile;
    struct error error = {"usage: energy_table PROFILE, a finished one of fp32 products"};
    struct terms terms = {.profile = &profile};
    if (argc != 2 || !profile_load(argv[1], &profile, &error) ||
        !(terms.products = profile_products(&profile, SUBJECT_FP32))) {
        log_message("%s", error.message);
        return 1;
    }
    const double n = 10000, large = 40000, gigaflops = (2 * n * n * n - n * n) / 1e9;
    print_saving(&terms, "Vmin, unchecked", n, unchecked(&terms, n, subject_vmin(terms.products)),
                 "14%");
    print_saving(&terms, "VsafeMin, offline", n, at_vsafe(terms, SCHEME_OFFLINE, n), "19.8%");
    print_saving(&terms, "VsafeMin, online", large, at_vsafe(terms, SCHEME_ONLINE, large), "18%");
    print_saving(&terms, "VsafeMin, online, paper's faults", large,
                 with_faults(terms, SCHEME_ONLINE, large, 10.2), "18%");
    print_saving(&terms, "VsafeMin, as planned", large, at_vsafe(terms, SCHEME_BEST, large), "18%");

    const double nominal = unchecked(&terms, n, 0).cost.joules;
    printf("  nominal: %.0f J, %.3f GFLOPS/W\n", nominal, gigaflops / nominal);
    for (int faults = 2; faults <= 16; faults *= 2) {
        const double joules = with_faults(terms, SCHEME_BEST, n, faults).cost.joules;
        printf("  %2d faults: %.0f J, %.3f GFLOPS/W, %+.1f%%\n", faults, joules, gigaflops / joules,
               100 * (nominal / joules - 1));
    }
    return 0;
}
