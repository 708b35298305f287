/* What a check concludes. The values are the command's exit status. */
#pragma once

enum verdict {
    VERDICT_HEALTHY = 0,
    VERDICT_FAULTY = 1,
    VERDICT_INCOMPLETE = 2,
};

const char *verdict_name(enum verdict verdict);
