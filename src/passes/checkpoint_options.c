#include "base/macros.h"
#include "base/options.h"
#include "passes/checkpoint.h"

enum {
    DEFAULT_SPILL_MIB = 512,
    MOST_SPILL_MIB = 1 << 20,
};

const char *const detector_names[DETECT_BY_KERNEL] = {"assert", "duplicate", "reported"};

bool checkpointing_read(struct checkpointing *options, struct error *error)
{
    static const char *const scopes[] = {
        [CHECKPOINT_OFF] = "off", [CHECKPOINT_MARKED] = "marked", [CHECKPOINT_AUTO] = "auto"};
    int scope = CHECKPOINT_MARKED;
    int detector = DETECT_BY_KERNEL;
    long spill = DEFAULT_SPILL_MIB;
    const bool read =
        option_choice(OPTION_CHECKPOINT, scopes, COUNT_OF(scopes), &scope, error) &&
        option_choice(OPTION_DETECT, detector_names, DETECT_BY_KERNEL, &detector, error) &&
        option_number(OPTION_LOG_SPILL, 0, MOST_SPILL_MIB, &spill, error);
    *options = (struct checkpointing){(enum checkpoint_scope)scope, (enum detector)detector,
                                      (uint64_t)spill << 20};
    return read;
}
