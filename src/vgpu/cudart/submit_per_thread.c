/* The _ptds and _ptsz variants of the launches, copies and memsets. */
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "vgpu/cudart/submit.c" // NOLINT(bugprone-suspicious-include)
