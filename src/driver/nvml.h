/* NVML, opened at run time. The table has only calls that read; energy/control.c has the rest. */
#pragma once

#include <nvml.h>

#include "base/error.h"

/* A call that this driver lacks returns NVML_ERROR_FUNCTION_NOT_FOUND. */
struct nvml_calls {
#define USE(name) __typeof__(name) *name;
#include "driver/nvml.def"
#undef USE
};
extern struct nvml_calls nvml;

/* Opens and initialises the virtual GPU's NVML under --virtual, and otherwise NVIDIA's. */
bool nvml_load(struct error *error);

/* Never NULL. */
void *nvml_symbol(const char *name);

/* Whether the library that was opened is the virtual GPU's. */
bool nvml_is_virtual(void);

/* True for NVML_SUCCESS; otherwise the error says what could not be done, and why. */
bool nvml_check(nvmlReturn_t result, const char *action, struct error *error);
