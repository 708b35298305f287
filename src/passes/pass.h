/* What every pass answers. */
#pragma once

enum pass_result {
    PASS_CHANGED,
    PASS_NOTHING_TO_DO, /* `error` says why */
    PASS_FAILED,
};
