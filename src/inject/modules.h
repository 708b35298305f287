/* Connects rewritten modules and libraries to the memory in which their faults are counted. */
#pragma once

#include "inject/injector.h"

/* Each has just been loaded with faults in it. */
CUresult inject_add_module(CUmodule module);
CUresult inject_add_library(CUlibrary library);

void inject_forget(const void *module_or_library);

/* Before kernels run in the current context. A library has its own globals in each one. */
CUresult inject_arm_libraries(void);
