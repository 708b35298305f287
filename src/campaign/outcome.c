#include "campaign/outcome.h"

#include <string.h>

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

const char *observation_cause(const struct observation *seen)
{
    static const char ours[] = "cushion: ";
    const char *message = seen->last_message;
    return !*message ? "it gave no message"
                     : message + (strncmp(message, ours, strlen(ours)) == 0 ? strlen(ours) : 0);
}

bool outcome_check_golden(const struct observation *seen, const struct compared *compared,
                          struct error *error)
{
    if (seen->timed_out)
        return error_set(error, "without faults, the program takes longer than --timeout");
    if (seen->status >= TRIAL_REFUSED || !seen->has_report || (seen->status != 0 && seen->symptoms))
        return error_set(error, "the run without faults failed with status %d: %s", seen->status,
                         observation_cause(seen));
    if (!seen->used_cuda)
        return error_set(error, "the program ended with status %d and never used CUDA%s%s",
                         seen->status, *seen->last_message ? ": " : "", seen->last_message);
    for (unsigned i = 0; i < compared->count; i++)
        if (seen->files[i].size == DIGEST_ABSENT)
            return error_set(error, "--compare: the program did not write %s", compared->paths[i]);
    return true;
}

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
