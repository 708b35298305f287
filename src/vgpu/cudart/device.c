/* Each thread's device, context and last error. */
#include "vgpu/cudart/runtime.h"
#include "vgpu/shim/unsupported.h"

static _Thread_local int chosen_device;
static _Thread_local cudaError_t last_error;

void set_last_error(int status)
{
    if (status != cudaErrorNotReady)
        last_error = status;
}

int unsupported(const char *what)
{
    log_unsupported(what);
    return remember(cudaErrorNotSupported);
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

static const char *describe(cudaError_t error, bool in_words)
{
    switch ((int)error) {
#define ERROR(name, words)                                                                         \
    case name:                                                                                     \
        return in_words ? (words) : #name;
#include "errors.def"
    }
    return "unrecognized error code";
}

const char *cudaGetErrorName(cudaError_t error)
{
    return describe(error, false);
}

const char *cudaGetErrorString(cudaError_t error)
{
    return describe(error, true);
}

int start_driver(void)
{
    int count;
    return cuDeviceGetCount(&count) == CUDA_SUCCESS ? cudaSuccess : (int)cuInit(0);
}

/* The runtime never lets go of a primary context, so it need not count how often it retains one. */
int primary_context(int device, CUcontext *context)
{
    CHECK(start_driver());
    return remember(cuDevicePrimaryCtxRetain(context, device));
}

cudaError_t cudaSetDevice(int device)
{
    CUcontext context;
    CHECK(primary_context(device, &context));
    CHECK(cuCtxSetCurrent(context));
    chosen_device = device;
    return cudaSuccess;
}

int bind_context(void)
{
    CUdevice device;
    return cuCtxGetDevice(&device) == CUDA_SUCCESS ? cudaSuccess
                                                   : (int)cudaSetDevice(chosen_device);
}

cudaError_t cudaGetDevice(int *device)
{
    REQUIRE(device);
    CHECK(start_driver());
    if (cuCtxGetDevice(device) != CUDA_SUCCESS)
        *device = chosen_device;
    return cudaSuccess;
}

cudaError_t cudaInitDevice(int device, unsigned device_flags, unsigned flags)
{
    CUcontext context;
    CHECK(primary_context(device, &context));
    bool sets_flags = flags & cudaInitDeviceFlagsAreValid;
    return sets_flags ? remember(cuDevicePrimaryCtxSetFlags(device, device_flags)) : cudaSuccess;
}

cudaError_t cudaDeviceReset(void)
{
    CHECK(cudaGetDevice(&chosen_device));
    CHECK(cuDevicePrimaryCtxReset(chosen_device));
    last_error = cudaSuccess;
    return rebind_managed_variables();
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    int device;
    CHECK(cudaGetDevice(&device));
    return remember(cuDevicePrimaryCtxSetFlags(device, flags & ~(unsigned)cudaDeviceMapHost));
}

cudaError_t cudaGetDeviceFlags(unsigned *flags)
{
    int device, active;
    CHECK(cudaGetDevice(&device));
    CHECK(cuDevicePrimaryCtxGetState(device, flags, &active));
    *flags |= cudaDeviceMapHost;
    return cudaSuccess;
}

/* The cards are all alike. */
cudaError_t cudaChooseDevice(int *device, const struct cudaDeviceProp *wanted)
{
    REQUIRE(wanted);
    CHECK(start_driver());
    return remember(cuDeviceGet(device, 0));
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    CUcontext context;
    CHECK(bind_context());
    CHECK(primary_context(peer, &context));
    return remember(cuCtxEnablePeerAccess(context, flags));
}

cudaError_t cudaDeviceDisablePeerAccess(int peer)
{
    CUcontext context;
    CHECK(bind_context());
    CHECK(primary_context(peer, &context));
    return remember(cuCtxDisablePeerAccess(context));
}

cudaError_t cudaDriverGetVersion(int *version)
{
    return remember(cuDriverGetVersion(version));
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    REQUIRE(version);
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}
