#include "launch/launch.h"

#include "base/options.h"
#include "passes/fault_spec.h"

/* A fault on an SM that is not there would pass for one that was fenced. */
bool launch_check_faults(const struct gpu_list *gpus, struct error *error)
{
    const char *text = option_get(OPTION_INJECT);
    struct fault_list list = {0};
    if (text && (!faults_parse(&list, text, error) ||
                 (!option_get(OPTION_VIRTUAL) && !faults_suit_real_card(&list, error))))
        return false;
    unsigned most = 0;
    for (unsigned i = 0; i < gpus->count; i++)
        most = gpus->gpus[i].sm_count > most ? gpus->gpus[i].sm_count : most;
    const struct smset existing = smset_first(most);
    for (unsigned i = 0; i < list.count; i++) {
        const struct smset absent = smset_difference(&list.faults[i].sms, &existing);
        if (!fault_is_on_every_sm(&list.faults[i]) && !smset_is_empty(&absent))
            return error_set(error, "--inject: SM %s does not exist; the GPU has SMs 0-%u",
                             smset_format(&absent).text, most - 1);
    }
    return true;
}
