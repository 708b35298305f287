#include "cli/accusation.h"

#include "base/log.h"
#include "base/options.h"
#include "base/paths.h"
#include "check/node.h"
#include "rollback/conviction.h"

enum {
    ROUNDS = 2,
    TIMEOUT_SECONDS = 5,
};

static bool is_in_map(const struct accusation *accusation)
{
    struct path state;
    struct fault_maps maps;
    struct error ignored;
    if (!path_of_state(&state, &ignored) ||
        !fault_maps_load(&maps, state.text, accusation->uuid, &ignored))
        return false;
    const bool is_listed = accusation->sm < SM_LIMIT && smset_has(&maps.bad_sms, accusation->sm);
    fault_maps_free(&maps);
    return is_listed;
}

static void test_accused(const struct accusation *accusation)
{
    struct node_report report = {.plan = {.rounds = ROUNDS, .timeout = TIMEOUT_SECONDS}};
    log_message("%s: testing SM %u, on which a block kept failing", accusation->uuid,
                accusation->sm);
    if (option_set(OPTION_GPU, accusation->uuid, &report.gap) &&
        option_set(OPTION_CHECKPOINT, "off", &report.gap))
        node_check(&report);
    if (is_in_map(accusation))
        log_message("SM %u is faulty, and is in the fault map", accusation->sm);
    else if (node_verdict(&report, false) == VERDICT_INCOMPLETE)
        log_message("the test is incomplete, so run `cushion check`: %s",
                    (report.count ? &report.findings->gap : &report.gap)->message);
    else
        log_message(
            "SM %u passed, and is not fenced; suspect the kernel's assertion, or a race in it",
            accusation->sm);
    node_report_free(&report);
}

void accusation_try(const struct accusation *accusation)
{
    if (smset_is_empty(&accusation->guilty))
        test_accused(accusation);
    else
        record_conviction(&accusation->gpu, &accusation->guilty);
}
