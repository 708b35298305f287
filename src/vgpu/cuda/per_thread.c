/* The _ptsz and _ptds form of each call: the plain form, with another meaning for stream 0. */
#include "vgpu/cuda/api.h"

typedef unsigned GLuint; /* the one graphics type that the table names */

_Thread_local bool in_per_thread_call;

#define ENTRY(...)
#define PER_THREAD(symbol, call, since, plain, parameters, names)                                  \
    EXPORTED CUresult symbol parameters;                                                           \
    CUresult symbol parameters                                                                     \
    {                                                                                              \
        extern CUresult plain_##symbol parameters __asm__(#plain);                                 \
        in_per_thread_call = true;                                                                 \
        CUresult result = plain_##symbol names;                                                    \
        in_per_thread_call = false;                                                                \
        return result;                                                                             \
    }
#include "entries.def"
