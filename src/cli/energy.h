/* What the commands of `cushion energy` share. */
#pragma once

#include "cli/command.h"
#include "energy/plan.h"
#include "energy/profile_file.h"

extern const struct command energy_measure_command;
extern const struct command energy_plan_command;
extern const struct command energy_profile_command;
extern const struct command energy_restore_command;
extern const struct command energy_run_command;

/* The options that all of them take. */
extern const struct command energy_common;

/* The card that a command is about. */
struct energy_card {
    struct gpu gpu;
    struct meter meter;
    enum route route;
    bool applies; /* --apply was given */
    struct path profile_path;
    struct profile profile;
};

/* Gives the virtual GPU a modelled card, and returns whether --apply was given. */
bool energy_begin(bool *applies, struct error *error);

/* That, and finds the GPU of --gpu, or the only one. */
bool energy_open_card(struct energy_card *card, struct error *error);

/* Fails if there is none, or it is stale. */
bool energy_load_profile(struct energy_card *card, struct error *error);

/* Makes the checks that --apply would make, and says what it would first restore. */
bool energy_preview(const struct energy_card *card, struct error *error);

bool energy_read_precision(enum subject_kind *kind, struct error *error);

/* From --verify. */
bool energy_read_scheme(enum scheme *scheme, struct error *error);

/* The level's number, and its setting unless it is 0. */
json_object *energy_level_json(const struct profile *profile, unsigned level);
json_object *energy_bounds_json(struct proportion bounds);

/* A document that says which card it is about, and whether that is a model. */
json_object *energy_document(const struct profile *profile);
void energy_print_json(json_object *document);
