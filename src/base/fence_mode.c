#include "base/fence_mode.h"

#include "base/macros.h"
#include "base/options.h"
#include "base/quantity.h"

#define NS_PER_MINUTE 60000000000ULL

static const char *const names[] = {
    [FENCE_AUTO] = "auto", [FENCE_PARTITION] = "partition",   [FENCE_SLEEP] = "sleep",
    [FENCE_WAIT] = "wait", [FENCE_SMART_WAIT] = "smart-wait", [FENCE_HANDOFF] = "handoff",
    [FENCE_OFF] = "off",
};

static bool read_time(enum option_id id, uint64_t longest, uint64_t *time, struct error *error)
{
    const char *text = option_get(id);
    if (!text)
        return true;
    if (!quantity_duration(text, time, error))
        return error_wrap(error, "--%s", option_table[id].flag);
    return (*time > 0 && *time <= longest) ||
           error_set(error, "--%s must be above zero and at most %s", option_table[id].flag,
                     quantity_format_duration((double)longest * 1e-9).text);
}

bool fence_options_read(struct fence_options *options, struct error *error)
{
    int choice = FENCE_AUTO;
    if (!option_choice(OPTION_FENCE, names, COUNT_OF(names), &choice, error))
        return false;
    *options =
        (struct fence_options){.mode = (enum fence_mode)choice, .hold_ns = 10 * NS_PER_MINUTE};
    return read_time(OPTION_SLEEP_TIME, NS_PER_MINUTE, &options->sleep_ns, error) &&
           read_time(OPTION_HOLD_LIMIT, NS_PER_MINUTE * 60 * 24 * 7, &options->hold_ns, error);
}

const char *fence_mode_name(enum fence_mode mode)
{
    return names[mode];
}
