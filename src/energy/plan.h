/* The level and the checks that give one product the least energy. */
#pragma once

#include "energy/profile.h"

struct product_shape {
    double m, n, k, batch;
    unsigned most_panels;
    bool reads_c;
};

enum scheme {
    SCHEME_BEST,
    SCHEME_OFFLINE,
    SCHEME_ONLINE, /* with a panel for every two faults, as GreenMM has it */
};

struct terms {
    const struct profile *profile;
    const struct subject *products;
    enum scheme scheme;
    unsigned base;    /* the level of all other work */
    unsigned deepest; /* the lowest level to consider */
};

struct plan {
    unsigned level;
    unsigned panels; /* 1 is the offline scheme; 0 leaves the product unchecked at the base level */
    double exposed_seconds;
    struct proportion faults; /* F = rate * T, with its bounds */
    struct reading cost;      /* with the checks, the repairs and the switches */
};

struct product_shape square_shape(double size);

/* Of the inner dimension. */
unsigned plan_panel_size(const struct plan *plan, const struct product_shape *shape);

/* What that choice would come to. */
struct plan plan_price(const struct terms *terms, const struct product_shape *shape, unsigned level,
                       unsigned panels);

/* The cheapest way to check it at that level. */
struct plan plan_at_level(const struct terms *terms, const struct product_shape *shape,
                          unsigned level);

struct plan plan_choose(const struct terms *terms, const struct product_shape *shape);

/* The least m * n * k for which a square product is worth lowering; infinite if none is. */
double plan_least_work(const struct terms *terms);
