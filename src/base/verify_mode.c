#include "base/verify_mode.h"

#include "base/macros.h"
#include "base/options.h"

#define DEFAULT_MODE VERIFY_OFF

static const char *const names[] = {
    [VERIFY_AUTO] = "auto",
    [VERIFY_ALL] = "all",
    [VERIFY_ONLINE] = "online",
    [VERIFY_OFF] = "off",
};

bool verify_options_read(struct verify_options *options, struct error *error)
{
    static const char *const reactions[] = {"stop", "continue"};
    int mode = DEFAULT_MODE, reaction = 0;
    *options = (struct verify_options){.budget_percent = 2, .expected_faults = 8};
    if (!option_choice(OPTION_VERIFY, names, COUNT_OF(names), &mode, error) ||
        !option_choice(OPTION_ON_FAULT, reactions, COUNT_OF(reactions), &reaction, error) ||
        !option_number(OPTION_VERIFY_BUDGET, 0, 100, &options->budget_percent, error) ||
        !option_number(OPTION_EXPECTED_FAULTS, 0, 1000000, &options->expected_faults, error))
        return false;
    options->mode = (enum verify_mode)mode;
    options->continues_on_fault = reaction;
    return true;
}

const char *verify_mode_name(enum verify_mode mode)
{
    return names[mode];
}
