/* The names and descriptions of the driver's results. */
#include <stddef.h>

#include "vgpu/cuda/api.h"

static CUresult describe(CUresult error, bool in_words, const char **text)
{
    REQUIRE(text);
    switch (error) {
#define ERROR(name, words)                                                                         \
    case name:                                                                                     \
        *text = in_words ? (words) : #name;                                                        \
        return CUDA_SUCCESS;
#include "errors.def"
    }
    *text = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    return describe(error, false, pStr);
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    return describe(error, true, pStr);
}
