#include "campaign/outcome.h"

enum {
    UNTRUSTWORTHY = 75, /* how `cushion run` ends after a fault that it could not repair */
    SIGNALLED = 128
};

/* The colours are Okabe and Ito's, which colour-blind readers can tell apart. */
const struct outcome_info outcome_table[OUTCOME_COUNT] = {
    [OUTCOME_MASKED] = {"masked", "masked", 0x009e73},
    [OUTCOME_REPAIRED] = {"repaired", "repaired", 0x56b4e9},
    [OUTCOME_DETECTED] = {"detected", "detected", 0x0072b2},
    [OUTCOME_CRASHED] = {"crashed", "crashed", 0xe69f00},
    [OUTCOME_HUNG] = {"hung", "hung", 0xcc79a7},
    [OUTCOME_SILENTLY_WRONG] = {"silently wrong", "silently_wrong", 0xd55e00},
    [OUTCOME_NOT_FIRED] = {"not fired", "not_fired", 0x999999},
};

const char *outcome_difference(const struct observation *golden, const struct observation *seen,
                               const struct compared *compared)
{
    if (seen->status != golden->status)
        return "the exit status";
    if (!digest_equal(seen->output, golden->output))
        return "stdout";
    for (unsigned i = 0; i < compared->count; i++)
        if (!digest_equal(seen->files[i], golden->files[i]))
            return compared->paths[i];
    return NULL;
}

enum run_outcome outcome_of(const struct observation *golden, const struct observation *seen,
                            const struct compared *compared)
{
    const unsigned symptoms = seen->symptoms & ~golden->symptoms;
    const bool failed = seen->status != golden->status && seen->status != 0;
    const bool is_right = !outcome_difference(golden, seen, compared);
    if (seen->timed_out)
        return OUTCOME_HUNG;
    if (is_right && seen->repairs > golden->repairs)
        return OUTCOME_REPAIRED;
    if (failed && seen->status == UNTRUSTWORTHY)
        return OUTCOME_DETECTED;
    if (symptoms & SYMPTOM_DEADLOCK)
        return OUTCOME_HUNG;
    if (symptoms || (failed && seen->status > SIGNALLED && seen->status < SIGNALLED + NSIG))
        return OUTCOME_CRASHED;
    return failed ? OUTCOME_DETECTED : is_right ? OUTCOME_MASKED : OUTCOME_SILENTLY_WRONG;
}
