#include "faultmap/units.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS ", \t\r\n"

const char *const sm_unit_names[SM_UNIT_COUNT] = {
    [SM_INT] = "int",         [SM_FP16] = "fp16",         [SM_BF16] = "bf16",
    [SM_FP32] = "fp32",       [SM_FP64] = "fp64",         [SM_SFU] = "sfu",
    [SM_TENSOR] = "tensor",   [SM_REGISTER] = "register", [SM_SHARED] = "shared",
    [SM_LOAD] = "load",       [SM_STORE] = "store",       [SM_ATOMIC] = "atomic",
    [SM_SHUFFLE] = "shuffle", [SM_BRANCH] = "branch",
};

static unit_set named(const char *name, size_t length)
{
    for (enum sm_unit unit = 0; unit < SM_UNIT_COUNT; unit++)
        if (strlen(sm_unit_names[unit]) == length &&
            strncasecmp(name, sm_unit_names[unit], length) == 0)
            return UNIT_BIT(unit);
    return UNITS_UNKNOWN;
}

bool units_parse(unit_set *units, const char *text, struct error *error)
{
    *units = 0;
    for (const char *at = text; *(at += strspn(at, SEPARATORS));) {
        const size_t length = strcspn(at, SEPARATORS);
        *units |= named(at, length);
        if (*units == UNITS_UNKNOWN)
            return error_set(error, "unknown unit \"%.*s\"; the units are %s",
                             (int)(length < 40 ? length : 40), at, units_format(UNITS_ALL).text);
        at += length;
    }
    return *units != 0 ||
           error_set(error, "no unit is named; the units are %s", units_format(UNITS_ALL).text);
}

struct units_text units_format(unit_set units)
{
    struct units_text list = {""};
    size_t length = 0;
    for (enum sm_unit unit = 0; unit < SM_UNIT_COUNT; unit++)
        if (units & UNIT_BIT(unit))
            length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s%s",
                                       length ? "," : "", sm_unit_names[unit]);
    return list;
}

json_object *units_to_json(unit_set units)
{
    json_object *array = json_object_new_array();
    for (enum sm_unit unit = 0; unit < SM_UNIT_COUNT; unit++)
        if (units & UNIT_BIT(unit))
            json_object_array_add(array, json_object_new_string(sm_unit_names[unit]));
    return array;
}

unit_set units_from_json(const json_object *array)
{
    if (!json_object_is_type(array, json_type_array))
        return UNITS_UNKNOWN;
    unit_set units = 0;
    for (size_t i = 0; i < json_object_array_length(array); i++) {
        json_object *name = json_object_array_get_idx(array, i);
        units |= json_object_is_type(name, json_type_string)
                     ? named(json_object_get_string(name), (size_t)json_object_get_string_len(name))
                     : UNITS_UNKNOWN;
    }
    return units ? units : UNITS_UNKNOWN;
}
