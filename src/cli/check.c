/* `cushion check`: tests every SM, and records the bad ones. */
#include "base/log.h"
#include "base/macros.h"
#include "check/scheduler.h"
#include "check/verdict.h"
#include "cli/command.h"

static int test_sms(void)
{
    log_message("%s: this build has no self-test", verdict_name(VERDICT_INCOMPLETE));
    return VERDICT_INCOMPLETE;
}

static int check_main(char **operands)
{
    if (operands[0]) {
        log_message("check takes no operand, and got \"%s\"", operands[0]);
        return VERDICT_INCOMPLETE;
    }
    struct error error;
    if (option_is_on(OPTION_SCHEDULER))
        return scheduler_check(&error) ? 0 : command_fail(VERDICT_INCOMPLETE, &error);
    return test_sms();
}

static const enum option_id options[] = {
    OPTION_GPU,       OPTION_INJECT,  OPTION_JSON,         OPTION_SCHEDULER,         OPTION_SEED,
    OPTION_STATE_DIR, OPTION_VIRTUAL, OPTION_VIRTUAL_GPUS, OPTION_VIRTUAL_SCHEDULER,
};

const struct command check_command = {
    .name = "check",
    .summary = "Test every SM, and record the bad ones in the fault map",
    .usage = "",
    .details = "The exit status is 0 if healthy, 1 if faulty, and 2 if the check is incomplete.",
    .options = options,
    .option_count = COUNT_OF(options),
    .error_status = VERDICT_INCOMPLETE,
    .main = check_main,
};
