#include "base/fence_mode.h"

#include "base/macros.h"
#include "base/options.h"

static const char *const names[] = {
    [FENCE_AUTO] = "auto",
    [FENCE_PARTITION] = "partition",
    [FENCE_OFF] = "off",
};

bool fence_mode_option(enum fence_mode *mode, struct error *error)
{
    int choice = FENCE_AUTO;
    const bool known = option_choice(OPTION_FENCE, names, COUNT_OF(names), &choice, error);
    *mode = (enum fence_mode)choice;
    return known;
}

const char *fence_mode_name(enum fence_mode mode)
{
    return names[mode];
}
