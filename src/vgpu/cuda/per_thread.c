/* The _ptsz and _ptds form of each call: the plain form, with another meaning for stream 0. */
#include "vgpu/cuda/api.h"

typedef unsigned GLuint; /* the one graphics type that the table names */

_Thread_local bool in_per_thread_call;

#define ENTRY(...)
#define PER_THREAD(symbol, call, since, plain)                                                     \
    EXPORTED CUresult symbol PARAMETERS_##plain;                                                   \
    CUresult symbol PARAMETERS_##plain                                                             \
    {                                                                                              \
        extern CUresult plain_##symbol PARAMETERS_##plain __asm__(#plain);                         \
        in_per_thread_call = true;                                                                 \
        CUresult result = plain_##symbol ARGUMENTS_##plain;                                        \
        in_per_thread_call = false;                                                                \
        return result;                                                                             \
    }
#include "entries.def"
