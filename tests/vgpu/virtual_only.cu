/* What is never tried on a real GPU: faults, managed memory, several cards and missing features. */
#undef NDEBUG
#include <assert.h>

#include "digits.cuh"

static void list_cards(void)
{
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status)
        puts(cudaGetErrorName(status));
    for (int device = 0; device < count; device++) {
        cudaDeviceProp card;
        OK(cudaGetDeviceProperties(&card, device));
        printf("bus %d, %d SMs, uuid ", card.pciBusID, card.multiProcessorCount);
        for (int i = 0; i < 4; i++)
            printf("%02x", (unsigned char)card.uuid.bytes[i]);
        puts(card.mpsEnabled ? ", MPS" : "");
    }
}

static void cards_share_memory_but_not_faults(void)
{
    int *first = device_ints(1);
    append<<<1, 1>>>(first, 1);
    OK(cudaSetDevice(1));
    int *second = device_ints(1);
    OK(cudaMemcpyPeer(second, 1, first, 0, sizeof *first));
    OK(cudaDeviceEnablePeerAccess(0, 0));
    EQUAL(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
    append<<<1, 1>>>(second, 2);
    append<<<1, 1>>>(first, 3);
    EQUAL(read_int(second), 12);
    append<<<1, 1>>>(NULL, 1);
    EQUAL(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    OK(cudaSetDevice(0));
    EQUAL(read_int(first), 13);
}

__managed__ int managed_number = 4;

static __global__ void double_managed(void)
{
    managed_number *= 2;
}

static void managed_memory_is_shared_with_the_host(void)
{
    int *number;
    OK(cudaMallocManaged(&number, sizeof *number));
    *number = 1;
    OK(cudaMemPrefetchAsync(number, sizeof *number, {cudaMemLocationTypeDevice, 0}, 0));
    append<<<1, 1>>>(number, 2);
    managed_number++;
    double_managed<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
    EQUAL(*number, 12);
    EQUAL(managed_number, 10);
    OK(cudaDeviceReset());
    EQUAL(managed_number, 4);
}

static void note_status(cudaStream_t, cudaError_t status, void *noted)
{
    *(cudaError_t *)noted = status;
}

static void fault_sticks_until_a_reset(void)
{
    int *number = new_number();
    cudaError_t noted = cudaSuccess;
    void *memory;
    int *gate = close_gate(0);
    append<<<1, 1>>>(number + (1 << 28), 1);
    append<<<1, 1>>>(number, 2);
    OK(cudaStreamAddCallback(0, note_status, &noted, 0));
    open_gate(gate);
    EQUAL(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    EQUAL(noted, cudaErrorIllegalAddress);
    EQUAL(*number, 0);
    EQUAL(cudaMalloc(&memory, 1), cudaErrorIllegalAddress);
    OK(cudaDeviceReset());
    number = new_number();
    append<<<1, 1>>>(number, 3);
    EQUAL(read_int(number), 3);
}

static __global__ void wait_for_nobody(volatile int *flag)
{
    while (!*flag) {
    }
}

static void deadlock(void)
{
    wait_for_nobody<<<1, 1>>>(device_ints(1));
    TRUE(cudaDeviceSynchronize() != cudaSuccess);
}

static __global__ void speak(int claim)
{
    printf("kernel %d\n", claim);
    assert(claim == 1);
}

static void print_and_assert(void)
{
    speak<<<1, 1>>>(1);
    usleep(50000);
    puts("host");
    OK(cudaDeviceSynchronize());
    speak<<<1, 1>>>(2);
    EQUAL(cudaDeviceSynchronize(), cudaErrorAssert);
}

static void call_what_is_missing(void)
{
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    EQUAL(format.x, 32);
    CUipcMemHandle handle;
    EQUAL(cudaMallocArray(&array, &format, 1), cudaErrorNotSupported);
    EQUAL(cudaGetLastError(), cudaErrorNotSupported);
    EQUAL(cuIpcGetMemHandle(&handle, 0), CUDA_ERROR_NOT_SUPPORTED);
}

static __global__ void fetch_texel(int *out)
{
    *out = tex1Dfetch<int>(0, 0);
}

static void ignore_a_missing_instruction(void)
{
    fetch_texel<<<1, 1>>>(device_ints(1));
    cudaDeviceSynchronize();
}

MAIN(CASE(managed_memory_is_shared_with_the_host, VIRTUAL_ONLY), CASE(list_cards, NAMED_ONLY),
     CASE(cards_share_memory_but_not_faults, NAMED_ONLY),
     CASE(fault_sticks_until_a_reset, NAMED_ONLY), CASE(deadlock, NAMED_ONLY),
     CASE(print_and_assert, NAMED_ONLY), CASE(call_what_is_missing, NAMED_ONLY),
     CASE(ignore_a_missing_instruction, NAMED_ONLY))
