#include "cli/profile_view.h"

#include <stdio.h>

#include "base/user_text.h"

static void print_level(const struct profile *profile, const struct subject *subject,
                        unsigned index)
{
    const struct level *level = &subject->levels[index];
    const struct proportion rate = subject_rate(subject, index);
    printf("%-9s", profile_level_text(profile, index).text);
    for (enum ending ending = 0; ending < ENDING_COUNT; ending++)
        printf(" %7u", level->trials[ending]);
    printf(" %6.2f", level_failures(level).share);
    if (level_watts(level) > 0)
        printf(" %6.1f %3d  %.3g (%.3g to %.3g)", level_watts(level), level->celsius,
               60 * rate.share, 60 * rate.low, 60 * rate.high);
    putchar('\n');
}

static void print_limit(const struct profile *profile, const struct subject *subject,
                        const char *name, unsigned level)
{
    printf("%-9s %s%s\n", name, profile_level_text(profile, level).text,
           level + 1 == subject->level_count ? ", where the card's range ends" : "");
}

void profile_view_print(const struct profile *profile, const struct subject *subject)
{
    user_text_print(subject->name, stdout);
    printf(" on %s%s, locked at %u MHz\n\n%-9s", profile->uuid,
           nvml_is_virtual() ? " (a model)" : "", profile->clock_mhz, "Level");
    for (enum ending ending = 0; ending < ENDING_COUNT; ending++)
        printf(" %7s", ending_names[ending]);
    printf(" %6s %6s %3s  %s\n", "Pf", "W", "C", "failures a minute (95%)");
    for (unsigned level = 0; level < subject->level_count; level++)
        print_level(profile, subject, level);
    putchar('\n');
    print_limit(profile, subject, "Vmin", subject_vmin(subject));
    print_limit(profile, subject, "VsafeMin", subject_vsafe(subject));
    const struct time_model time = subject_time_model(subject);
    if (subject->kind != SUBJECT_PROGRAM)
        printf("%-9s T = %.4g n^3 + %.4g s, and %.3g n^2 + %.3g s for the checks\n", "Time", time.a,
               time.b, 3 * time.c, time.d);
}

static json_object *describe_level(const struct profile *profile, const struct subject *subject,
                                   unsigned index)
{
    const struct level *level = &subject->levels[index];
    json_object *object = energy_level_json(profile, index);
    for (enum ending ending = 0; ending < ENDING_COUNT; ending++)
        json_object_object_add(object, ending_names[ending],
                               json_object_new_uint64(level->trials[ending]));
    json_object_object_add(object, "failure_probability",
                           energy_bounds_json(level_failures(level)));
    json_object_object_add(object, "failures_per_second",
                           energy_bounds_json(subject_rate(subject, index)));
    json_put_real(object, "watts", level->spent.joules / level->spent.seconds);
    json_object_object_add(object, "max_celsius", json_object_new_int(level->celsius));
    return object;
}

static json_object *describe_time(const struct subject *subject)
{
    const struct time_model time = subject_time_model(subject);
    json_object *object = json_object_new_object();
    json_put_real(object, "a", time.a);
    json_put_real(object, "b", time.b);
    json_put_real(object, "c", time.c);
    json_put_real(object, "d", time.d);
    return object;
}

json_object *profile_view_json(const struct profile *profile, const struct subject *subject)
{
    json_object *document = energy_document(profile), *levels = json_object_new_array();
    json_object_object_add(document, "subject", user_text_json(subject->name));
    json_object_object_add(document, "vmin", energy_level_json(profile, subject_vmin(subject)));
    json_object_object_add(document, "vsafe_min",
                           energy_level_json(profile, subject_vsafe(subject)));
    json_object_object_add(document, "time_model",
                           subject->kind == SUBJECT_PROGRAM ? NULL : describe_time(subject));
    for (unsigned level = 0; level < subject->level_count; level++)
        json_object_array_add(levels, describe_level(profile, subject, level));
    json_object_object_add(document, "levels", levels);
    return document;
}
