#include "cli/check_evidence.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/options.h"
#include "launch/launch.h"

void check_evidence(const char *path, struct error *error)
{
    struct path program;
    if (option_is_on(OPTION_JSON) || option_get(OPTION_METRICS)) {
        error_set(error, "--evidence prints one line, and has no --json or --metrics");
        return;
    }
    /* The SMs in the fault map are the very ones to try. */
    setenv(option_table[OPTION_BAD_SM].variable, "", 1);
    if (!option_set(OPTION_FENCE, "off", error) || !option_set(OPTION_VERIFY, "off", error) ||
        !path_of_library(&program, "cushion-retry", error) || !launch_prepare_environment(error))
        return;
    execv(program.text, (char *[]){program.text, (char *)path, NULL});
    error_set(error, "cannot start %.900s: %s", program.text, strerror(errno));
}
