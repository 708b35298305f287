/* clang-tidy reads this before each C file. Its analyser sees one file at a time, so it has to be
 * told that these two return false. */
#pragma once

#include "base/error.h"

static inline bool error_is_false(bool result)
{
    (void)result;
    return false;
}

#define error_set(...) error_is_false(error_set(__VA_ARGS__))
#define error_wrap(...) error_is_false(error_wrap(__VA_ARGS__))
