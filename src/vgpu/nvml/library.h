/* The virtual NVML: what all its calls share. */
#pragma once

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include "vgpu/card/file.h"

/* Returns from the calling function unless the expression gives NVML_SUCCESS. */
#define TRY(expression)                                                                            \
    do {                                                                                           \
        nvmlReturn_t try_result = (expression);                                                    \
        if (try_result != NVML_SUCCESS)                                                            \
            return try_result;                                                                     \
    } while (0)

#define REQUIRE(condition) TRY((condition) ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT)

/* A call's turn at one card. */
struct visit {
    const struct card_spec *spec;
    struct card_state state;
    struct card_file *file; /* NULL unless the turn has begun */
};

nvmlReturn_t visit_begin(struct visit *visit, nvmlDevice_t device);
void visit_end(struct visit *visit);

/* Opens a call about a device, and names that `card`. Its state is stored when the call returns. */
#define VISIT(device)                                                                              \
    __attribute__((cleanup(visit_end))) struct visit card = {0};                                   \
    TRY(visit_begin(&card, device))

/* Shows the message, and gives NVML_ERROR_UNKNOWN. */
nvmlReturn_t fail_with(const struct error *error);

nvmlReturn_t answer_text(char *buffer, unsigned length, const char *text);
