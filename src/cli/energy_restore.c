/* `cushion energy restore`: has a watcher undo each journal. */
#include <stdio.h>

#include "base/log.h"
#include "base/macros.h"
#include "cli/energy.h"
#include "energy/hold.h"
#include "faultmap/gpu_choice.h"
#include "inventory/inventory.h"

/* CUDA may not start on a card that needs restoring, so only an index asks it. */
static bool list_journals(struct gpu_list *journals, struct error *error)
{
    const char *choice = option_get(OPTION_GPU);
    struct gpu_list present;
    if (!journal_list(journals, error))
        return false;
    if (!choice || journals->count == 0)
        return true;
    const struct gpu *chosen =
        gpu_choice_is_index(choice) ? NULL : gpu_choice_find(choice, journals, error);
    if (!chosen &&
        (!inventory_query(&present, error) || !(chosen = gpu_choice_find(choice, &present, error))))
        return false;
    journals->gpus[0] = *chosen;
    journals->count = journal_exists(journals->gpus[0].uuid);
    return true;
}

static void preview(const char *uuid)
{
    struct journal journal;
    printf("%s: would ", uuid);
    if (!journal_load(uuid, &journal, &(struct error){0}))
        printf("set the default offset and power limit, as the journal is damaged");
    else if (journal.route == ROUTE_OFFSET)
        printf("set the clock offset to %d MHz", journal.setting);
    else
        printf("set the power limit to %g W", journal.setting / 1e3);
    printf(", and then clear the clock lock. Give --apply to do so.\n");
}

static bool restore(const char *uuid, struct error *error)
{
    return hold_restore(uuid, error) || error_wrap(error, "%s", uuid);
}

static int restore_main(char **operands)
{
    struct error error = {"restore takes no operands"};
    struct gpu_list journals;
    bool applies;
    if (operands[0] || !energy_begin(&applies, &error) || !list_journals(&journals, &error))
        return command_fail(EXIT_ERROR, &error);
    struct path state;
    if (journals.count == 0 && path_of_state(&state, &error))
        printf("There is nothing to undo in %s.\n", state.text);
    int status = 0;
    for (unsigned i = 0; i < journals.count; i++) {
        if (!applies)
            preview(journals.gpus[i].uuid);
        else if (!restore(journals.gpus[i].uuid, &error))
            status = command_fail(EXIT_ERROR, &error);
    }
    return status;
}

static const enum option_id options[] = {OPTION_APPLY};

const struct command energy_restore_command = {
    .name = "restore",
    .summary = "Undo the changes of a command that was cut off",
    .details = "Run it as root, with the state folder of that command. NVML cannot read a clock "
               "lock, so restoring clears any. The exit status is 0, also "
               "when there is nothing to undo, or 2 after an error.",
    .options = options,
    .option_count = COUNT_OF(options),
    .extends = &energy_common,
    .error_status = EXIT_ERROR,
    .main = restore_main,
};
