/* What trials at ever lower voltages have shown of one card. NVML cannot read a voltage, so a level
 * is a number of steps of the route's setting, and level 0 is the card as it was found. */
#pragma once

#include <stdint.h>

#include "base/proportion.h"
#include "energy/meter.h"

enum {
    LEVEL_LIMIT = 64,
    SUBJECT_LIMIT = 64,
    TIMING_LIMIT = 16,
};

/* How a trial ended. Checksums can do nothing about those after ENDING_CORRUPT. */
enum ending {
    ENDING_RIGHT,
    ENDING_CORRUPT,
    ENDING_ERROR,
    ENDING_CRASH,
    ENDING_HANG,
    ENDING_COUNT
};
extern const char *const ending_names[ENDING_COUNT];

struct level {
    unsigned trials[ENDING_COUNT];
    struct reading spent; /* by the trials that ran to their end */
    int celsius;          /* the most */
};

enum subject_kind {
    SUBJECT_FP32,
    SUBJECT_FP64,
    SUBJECT_PROGRAM,
    SUBJECT_KIND_COUNT
};
extern const char *const subject_kind_names[SUBJECT_KIND_COUNT];

/* Of one square product at level 0. */
struct timing {
    unsigned size;
    double seconds, checked_seconds;
};

/* What was tried: cuBLAS's products in one precision, or a program. */
struct subject {
    enum subject_kind kind;
    char name[256];
    uint64_t fingerprint;   /* of a program */
    uint64_t outputs;       /* a bit for each of its arguments that names a file that it writes */
    unsigned size, repeats; /* of the products in one trial */
    unsigned timing_count;
    struct timing timings[TIMING_LIMIT];
    unsigned runs; /* the trials that settle a level */
    unsigned level_count;
    struct level levels[LEVEL_LIMIT];
};

struct profile {
    char uuid[GPU_UUID_SIZE];
    char driver[DRIVER_VERSION_SIZE];
    enum route route;
    unsigned clock_mhz;
    int power_limit_mw;   /* at level 0; it is 0 for a card that has none */
    int origin, step;     /* level N > 0 is the setting origin + N * step */
    unsigned level_limit; /* of the levels that the card allows */
    double switch_seconds;
    unsigned subject_count;
    struct subject subjects[SUBJECT_LIMIT];
};

static inline int profile_setting(const struct profile *profile, unsigned level)
{
    return profile->origin + (int)level * profile->step;
}

/* "nominal", "+165 MHz" or "114.2 W". Returned by value, to serve as an argument. */
struct level_text {
    char text[24];
};
struct level_text profile_level_text(const struct profile *profile, unsigned level);

/* The finished profile of products of that kind, or NULL. */
const struct subject *profile_products(const struct profile *profile, enum subject_kind kind);

unsigned level_trials(const struct level *level);
struct proportion level_failures(const struct level *level);

/* Means over the trials that ran to their end; 0 if none did. */
double level_seconds(const struct level *level);
double level_watts(const struct level *level);

/* Failures a second, from R(t) = exp(-rate * t), with 95% bounds. It is infinite where every trial
 * failed. */
struct proportion subject_rate(const struct subject *subject, unsigned level);

/* The deepest level down to which no trial failed; and down to which none did worse than silent
 * corruption. */
unsigned subject_vmin(const struct subject *subject);
unsigned subject_vsafe(const struct subject *subject);

/* The trials to make next. None when the profile is finished. */
struct errand {
    unsigned level, trials;
};
struct errand subject_next_errand(const struct subject *subject, unsigned level_limit);

/* T = a * m * n * k + b, and the checks take c for each element that they touch, plus d. */
struct time_model {
    double a, b, c, d;
};
struct time_model subject_time_model(const struct subject *subject);
