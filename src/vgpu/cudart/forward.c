/* The calls that are the driver's under another name: the same arguments, with the same meaning. */
#include "vgpu/cuda/api.h"
#include "vgpu/cudart/state.h"

#define ENTRY(...)
#define PER_THREAD(...)
#include "driver_entries.def"

#define DEFINE(name, prepare, driver_call, symbol)                                                 \
    EXPORTED int name PARAMETERS_##driver_call;                                                    \
    int name PARAMETERS_##driver_call                                                              \
    {                                                                                              \
        extern CUresult behind_##name PARAMETERS_##driver_call __asm__(symbol);                    \
        CHECK(prepare());                                                                          \
        return remember((int)behind_##name ARGUMENTS_##driver_call);                               \
    }

#define NO_CONTEXT(name, driver_call) DEFINE(name, start_driver, driver_call, #driver_call)
#define FORWARD(name, driver_call) DEFINE(name, bind_context, driver_call, #driver_call)
#define STREAM(name, driver_call)                                                                  \
    FORWARD(name, driver_call)                                                                     \
    DEFINE(name##_ptsz, bind_context, driver_call, #driver_call "_ptsz")

#include "vgpu/cudart/forward.def"
