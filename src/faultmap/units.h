/* The parts of an SM that a fault can lie in, and sets of them. */
#pragma once

#include <json-c/json.h>
#include <stdint.h>

#include "base/error.h"

enum sm_unit {
    SM_INT,
    SM_FP16,
    SM_BF16,
    SM_FP32,
    SM_FP64,
    SM_SFU,
    SM_TENSOR,
    SM_REGISTER,
    SM_SHARED,
    SM_LOAD,
    SM_STORE,
    SM_ATOMIC,
    SM_SHUFFLE,
    SM_BRANCH,
    SM_UNIT_COUNT
};
extern const char *const sm_unit_names[SM_UNIT_COUNT];

/* A bit for each unit. UNITS_UNKNOWN has every bit, so a union with it stays unknown. */
typedef uint32_t unit_set;
#define UNIT_BIT(unit) ((unit_set)1 << (unit))
#define UNITS_ALL (UNIT_BIT(SM_UNIT_COUNT) - 1)
#define UNITS_UNKNOWN UINT32_MAX

/* Reads names separated by commas or white space. It must name a unit. */
bool units_parse(unit_set *units, const char *text, struct error *error);

/* "fp32,tensor". Returned by value, to serve as an argument. */
struct units_text {
    char text[128];
};
struct units_text units_format(unit_set units);

/* An array of names. Anything but a non-empty array of known names reads as UNITS_UNKNOWN. */
json_object *units_to_json(unit_set units);
unit_set units_from_json(const json_object *array);
