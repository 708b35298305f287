/* `cushion energy run`: a run during which a watcher sets the card by its profile. */
#include <stdio.h>

#include "base/log.h"
#include "base/macros.h"
#include "cli/energy.h"
#include "cli/measurement.h"
#include "cli/run.h"
#include "energy/fingerprint.h"
#include "energy/fitness.h"
#include "energy/governor.h"
#include "energy/hold.h"
#include "launch/launch.h"

static struct energy_card card;
static struct hold hold;
static struct request orders = {.kind = REQUEST_GOVERN};

static bool prepare(struct error *error)
{
    const struct request take = request_to_take(&card.profile);
    return (hold_ask(&hold, &take, error) && hold_ask(&hold, &orders, error) &&
            measurement_start(error)) ||
           error_wrap(error, "%s", card.gpu.uuid);
}

static bool conclude(const struct ledger *ledger)
{
    struct error error, unrestored;
    const bool is_measured = measurement_stop(&error);
    const bool is_restored = hold_release(&hold, &unrestored);
    const bool is_shown = is_measured && measurement_show(ledger, true, &error);
    if (!is_shown)
        log_message("%s", error.message);
    if (!is_restored)
        log_message("%s: %s", card.gpu.uuid, unrestored.message);
    return is_shown && is_restored;
}

static void preview_products(const struct subject *products)
{
    static const unsigned sizes[] = {1000, 4000, 10000, 40000};
    const struct terms terms = {&card.profile, products, orders.scheme, .deepest = LEVEL_LIMIT};
    printf("Would run %s, checked, by their size:", products->name);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const struct product_shape shape = square_shape(sizes[i]);
        printf("%s n = %u at %s", i ? "," : "", sizes[i],
               profile_level_text(&card.profile, plan_choose(&terms, &shape).level).text);
    }
    puts(".");
}

static bool preview(struct error *error)
{
    const struct profile *profile = &card.profile;
    if (!energy_preview(&card, error))
        return error_wrap(error, "%s", card.gpu.uuid);
    printf("Would journal %s, and lock its clock at %u MHz.\n", card.gpu.uuid, profile->clock_mhz);
    for (enum subject_kind kind = 0; kind < SUBJECT_PROGRAM; kind++)
        if (profile_products(profile, kind))
            preview_products(profile_products(profile, kind));
    if (orders.program < 0)
        puts("Would run all other work at nominal voltage, as this program has no profile with "
             "these protections.");
    else
        printf("Would run all other work at %s, by this program's profile.\n",
               profile_level_text(
                   profile, governor_margin_level(profile, &profile->subjects[orders.program]))
                   .text);
    puts("The program was not started, and nothing was changed. Give --apply to do so.");
    return command_flush(error);
}

static bool find_orders(const struct path *program, char **operands, struct error *error)
{
    uint64_t protections;
    if (!energy_read_scheme(&orders.scheme, error) || !energy_open_card(&card, error) ||
        !energy_load_profile(&card, error) ||
        !fingerprint_protections(&card.gpu, &protections, error))
        return false;
    orders.program = fingerprint_find(&card.profile, program->text, operands, protections);
    return orders.program >= 0 || profile_products(&card.profile, SUBJECT_FP32) ||
           profile_products(&card.profile, SUBJECT_FP64) ||
           error_set(error,
                     "%s has no finished profile of products or of this program; `cushion energy "
                     "profile --apply` makes one",
                     card.gpu.uuid);
}

static int run_main(char **operands)
{
    struct error error = {"no program to run; write: cushion energy run --apply -- PROGRAM "
                          "[ARGUMENT...]"};
    struct path program;
    const enum launch_status found =
        operands[0] ? launch_find_program(operands[0], &program, &error) : LAUNCH_REFUSED;
    if (found != LAUNCH_OK)
        return command_fail((int)found, &error);
    if (!find_orders(&program, operands, &error))
        return command_fail(LAUNCH_REFUSED, &error);
    if (!card.applies)
        return preview(&error) ? 0 : command_fail(LAUNCH_REFUSED, &error);
    if (!fitness_check_build(&error) || !measurement_open(&card.gpu, &error) ||
        !hold_start(&hold, card.gpu.uuid, &error))
        return command_fail(LAUNCH_REFUSED, &error);
    const int status = run_program(operands, &(struct run_extension){prepare, conclude, true});
    return hold_release(&hold, &error) ? status : command_fail(LAUNCH_REFUSED, &error);
}

static const enum option_id options[] = {OPTION_APPLY, OPTION_ROUTE};

const struct command energy_run_command = {
    .name = "run",
    .summary = "Run a program with its large products undervolted, checked and repaired",
    .usage = "[--] PROGRAM [ARGUMENT...]",
    .details = "It needs a profile, root, and the card to itself. A watcher restores the card "
               "however the run ends. The exit status is as for `cushion run`.",
    .options = options,
    .option_count = COUNT_OF(options),
    .extends = &energy_measure_command,
    .runs_program = true,
    .error_status = LAUNCH_REFUSED,
    .main = run_main,
};
