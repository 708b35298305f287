/* Turns a table row's (type, name)(type, name)... into a parameter list and an argument list, so
 * that neither is written twice. Two macros take turns, since one cannot expand itself. */
#pragma once

#include "driver/symbols.h"

#define PARAMETERS(pairs) JOIN_PAIRS(PARAMETER_A pairs)
#define PARAMETER_A(type, name) , type name PARAMETER_B
#define PARAMETER_B(type, name) , type name PARAMETER_A
#define PARAMETER_A_END
#define PARAMETER_B_END

#define ARGUMENTS(pairs) JOIN_PAIRS(ARGUMENT_A pairs)
#define ARGUMENT_A(type, name) , name ARGUMENT_B
#define ARGUMENT_B(type, name) , name ARGUMENT_A
#define ARGUMENT_A_END
#define ARGUMENT_B_END

/* Statements that copy each parameter to the member of `into_` with its name. */
#define STORE_ARGUMENTS(pairs) JOIN_PAIRS(, STORE_A pairs)
#define STORE_A(type, name)                                                                        \
    into_.name = name;                                                                             \
    STORE_B
#define STORE_B(type, name)                                                                        \
    into_.name = name;                                                                             \
    STORE_A
#define STORE_A_END
#define STORE_B_END

#define JOIN_PAIRS(...) JOIN_EXPANDED_PAIRS(__VA_ARGS__)
#define JOIN_EXPANDED_PAIRS(nothing, ...) __VA_ARGS__##_END

/* ROUTE(name, forward, (KIND, details)) is ROUTE_KIND(name, forward, details). */
#define ROUTE(name, forward, route) ROUTE_SPREAD(name, forward, ROUTE_UNWRAP route)
#define ROUTE_UNWRAP(...) __VA_ARGS__
#define ROUTE_SPREAD(...) ROUTE_PICK(__VA_ARGS__, )
#define ROUTE_PICK(name, forward, kind, ...) ROUTE_##kind(name, forward, __VA_ARGS__)

/* For a hook whose library is not loaded under NVIDIA's name: a renamed or static copy, or a stub
 * that is about to load it. */
#define FORWARD_UNHOOKED(name, pairs, otherwise)                                                   \
    ({                                                                                             \
        __typeof__(name) *behind_ = symbol_behind_ours(#name, __builtin_return_address(0));        \
        behind_ ? behind_(ARGUMENTS(pairs)) : (otherwise);                                         \
    })
