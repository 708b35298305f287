/* Shorthand for the tests of `cushion check`. */
#pragma once

#include "support/test.h"

/* The cost grows with the SMs. */
#define CHECK_ON(sms) "cushion check --virtual=" #sms " --seed 1 --rounds 1 "
#define TO_JSON " --json > check.json"
#define SABOTAGED(kind)                                                                            \
    "SABOTAGE=" kind " ASAN_OPTIONS=verify_asan_link_order=0 "                                     \
    "LD_PRELOAD=$BUILD/programs/libcheck_sabotage.so "

/* A member of the first GPU in the last TO_JSON. */
#define assert_gpu(member, expected)                                                               \
    assert_string_equal(json_at("check.json", "/gpus/0/" member), expected)

static inline const char *mapped_sms(int sm_count)
{
    run_expecting(0, "cushion map --virtual=%d --json > map.json", sm_count);
    return json_at("map.json", "/gpus/0/bad_sms");
}
