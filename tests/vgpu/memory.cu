/* Allocations, copies, memsets and variables. */
#include "digits.cuh"

static size_t below(size_t limit)
{
    static unsigned seed = 1;
    return (size_t)rand_r(&seed) % limit;
}

enum {
    SIDE = 48,
    PITCH = 128,
    BOX = PITCH * SIDE * SIDE
};

static size_t offset_of(cudaPos start, size_t y, size_t z)
{
    return ((start.z + z) * SIDE + start.y + y) * PITCH + start.x;
}

static cudaPos place_for(cudaExtent extent)
{
    return {below(PITCH - extent.width + 1), below(SIDE - extent.height + 1),
            below(SIDE - extent.depth + 1)};
}

/* Random boxes between pageable, pinned and two device volumes, against the same on the host. */
static void boxes_are_copied_and_set(void)
{
    static char model[4][BOX], pageable[BOX], seen[BOX];
    char *volumes[] = {pageable, (char *)shared_ints(BOX / 4), (char *)device_ints(BOX / 4),
                       (char *)device_ints(BOX / 4)};
    for (size_t i = 0; i < BOX; i++)
        pageable[i] = model[0][i] = (char)below(256);
    for (int round = 0; round < 200; round++) {
        size_t from = below(4), to = 1 + (from + below(2)) % 3;
        cudaMemcpy3DParms copy = {};
        copy.extent = {1 + below(PITCH), 1 + below(SIDE), 1 + below(SIDE)};
        copy.srcPtr = {volumes[from], PITCH, PITCH, SIDE};
        copy.dstPtr = {volumes[to], PITCH, PITCH, SIDE};
        copy.srcPos = place_for(copy.extent);
        copy.dstPos = place_for(copy.extent);
        copy.kind = cudaMemcpyDefault;
        bool sets = round % 5 == 0 && to > 1;
        cudaPitchedPtr corner = {volumes[to] + offset_of(copy.dstPos, 0, 0), PITCH, PITCH, SIDE};
        if (sets)
            OK(cudaMemset3D(corner, round, copy.extent));
        else
            OK(round % 2 ? cudaMemcpy3D(&copy) : cudaMemcpy3DAsync(&copy));
        for (size_t row = 0; row < copy.extent.height * copy.extent.depth; row++) {
            size_t y = row % copy.extent.height, z = row / copy.extent.height;
            char *target = &model[to][offset_of(copy.dstPos, y, z)];
            memcpy(target, &model[from][offset_of(copy.srcPos, y, z)], copy.extent.width);
            if (sets)
                memset(target, round, copy.extent.width);
        }
        OK(cudaDeviceSynchronize());
        OK(cudaMemcpy(seen, volumes[to], BOX, cudaMemcpyDefault));
        OK(memcmp(seen, model[to], BOX));
    }
}

static void wide_memsets_respect_the_pitch(void)
{
    unsigned short *rows, seen[3][5];
    size_t pitch;
    OK(cudaMallocPitch(&rows, &pitch, sizeof seen[0], 3));
    OK(cuMemsetD32((CUdeviceptr)rows, 0x00010001, 3 * pitch / 4));
    OK(cuMemsetD2D16((CUdeviceptr)(rows + 1), pitch, 0xabcd, 3, 2));
    OK(cudaMemcpy2D(seen, sizeof seen[0], rows, pitch, sizeof seen[0], 3, cudaMemcpyDeviceToHost));
    for (int i = 0; i < 15; i++)
        EQUAL(seen[i / 5][i % 5], i / 5 < 2 && i % 5 >= 1 && i % 5 <= 3 ? 0xabcd : 1);
    EQUAL(cuMemsetD32((CUdeviceptr)(rows + 1), 0, 1), CUDA_ERROR_INVALID_VALUE);
}

static void pageable_source_may_be_reused_at_once(void)
{
    int *target = device_ints(1), *pinned = shared_ints(1), pageable = 1;
    int *gate = close_gate(0);
    OK(cudaMemcpyAsync(target, &pageable, sizeof pageable, cudaMemcpyHostToDevice));
    pageable = 2;
    OK(cudaMemcpyAsync(pinned, target, sizeof pageable, cudaMemcpyDeviceToHost));
    EQUAL(*pinned, 0);
    open_gate(gate);
    OK(cudaStreamSynchronize(0));
    EQUAL(*pinned, 1);
}

static void set_after_a_while(void *flag)
{
    open_gate((int *)flag);
}

static void device_work_does_not_block_the_host(void)
{
    int *ints = device_ints(2);
    OK(cudaMemcpy(ints + 1, ints, sizeof *ints, cudaMemcpyDeviceToDevice));
    int *gate = close_gate(0);
    OK(cudaMemset(ints, 1, sizeof *ints));
    OK(cudaMemcpy(ints + 1, ints, sizeof *ints, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpyPeer(ints + 1, 0, ints, 0, sizeof *ints));
    EQUAL(cudaStreamQuery(0), cudaErrorNotReady);
    open_gate(gate);
    EQUAL(read_int(ints + 1), 0x01010101);

    unsigned synchronous = 1;
    OK(cuPointerSetAttribute(&synchronous, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, (CUdeviceptr)ints));
    int *done = shared_ints(1);
    OK(cudaLaunchHostFunc(0, set_after_a_while, done));
    OK(cudaMemset(ints, 0, sizeof *ints));
    EQUAL(*done, 1);
}

static void bad_requests_are_refused(void)
{
    int *ints = device_ints(4), host[8] = {};
    void *memory;
    EQUAL(cudaMemcpy(ints, host, sizeof host, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    EQUAL(cudaMemcpy(host, host + 4, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    EQUAL(cudaMemset(ints + 1, 0, 16), cudaErrorInvalidValue);
    EQUAL(cudaMemcpy2D(ints, 2, host, 8, 4, 2, cudaMemcpyHostToDevice), cudaErrorInvalidPitchValue);
    EQUAL(cudaMalloc(&memory, (size_t)1 << 50), cudaErrorMemoryAllocation);
    EQUAL(cudaFree(ints + 1), cudaErrorInvalidValue);
    OK(cudaFree(ints));
    EQUAL(cudaFree(ints), cudaErrorInvalidValue);
    EQUAL(cudaGetLastError(), cudaErrorInvalidValue);
    OK(cudaGetLastError());
}

static cudaMemoryType type_of(const void *pointer)
{
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
}

static void pointers_are_told_apart(void)
{
    int *own = (int *)aligned_alloc(4096, 4096), *mapped;
    *own = 4;
    EQUAL(type_of(device_ints(4) + 3), cudaMemoryTypeDevice);
    EQUAL(type_of(shared_ints(1)), cudaMemoryTypeHost);
    EQUAL(type_of(own), cudaMemoryTypeUnregistered);
    OK(cudaHostRegister(own, 4096, cudaHostRegisterMapped));
    EQUAL(cudaHostRegister(own, 4096, 0), cudaErrorHostMemoryAlreadyRegistered);
    EQUAL(type_of(own), cudaMemoryTypeHost);
    OK(cudaHostGetDevicePointer(&mapped, own, 0));
    append<<<1, 1>>>(mapped, 2);
    OK(cudaDeviceSynchronize());
    OK(cudaHostUnregister(own));
    EQUAL(*own, 42);
    EQUAL(cudaHostUnregister(own), cudaErrorHostMemoryNotRegistered);
    free(own);
}

__constant__ int table[3] = {1, 2, 3};
__device__ int total;

static __global__ void add_table(void)
{
    total += table[0] + table[1] + table[2];
}

static void variables_are_reached_by_symbol(void)
{
    int value = 10;
    size_t size;
    OK(cudaMemcpyToSymbol(table, &value, sizeof value, sizeof value));
    EQUAL(cudaMemcpyToSymbol(table, &value, sizeof value, sizeof table), cudaErrorInvalidValue);
    EQUAL(cudaGetSymbolSize(&size, value), cudaErrorInvalidSymbol);
    add_table<<<1, 1>>>();
    OK(cudaMemcpyFromSymbol(&value, total, sizeof value));
    EQUAL(value, 14);
    OK(cudaDeviceReset());
    add_table<<<1, 1>>>();
    OK(cudaMemcpyFromSymbol(&value, total, sizeof value));
    EQUAL(value, 6);
}

static uint64_t used_in_default_pool(void)
{
    cudaMemPool_t pool;
    uint64_t used;
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    return used;
}

static void free_takes_effect_in_stream_order(void)
{
    int *result = new_number(), *scratch;
    cudaStream_t stream = new_stream();
    OK(cudaMallocAsync(&scratch, 1 << 20, stream));
    EQUAL(used_in_default_pool(), 1 << 20);
    int *gate = close_gate(stream);
    OK(cudaMemsetAsync(scratch, 0, 1 << 20, stream));
    append<<<1, 1, 0, stream>>>(scratch, 7);
    OK(cudaMemcpyAsync(result, scratch, sizeof *result, cudaMemcpyDeviceToHost, stream));
    OK(cudaFreeAsync(scratch, stream));
    open_gate(gate);
    OK(cudaStreamSynchronize(stream));
    EQUAL(*result, 7);
    EQUAL(used_in_default_pool(), 0);
}

static void batches_are_copied(void)
{
    int *from = shared_ints(2), *to = device_ints(2);
    from[0] = 5, from[1] = 6;
    void *targets[] = {to + 1, to};
    const void *sources[] = {from, from + 1};
    size_t sizes[] = {sizeof *to, sizeof *to}, first = 0;
    cudaMemcpyAttributes attributes = {};
    attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    OK(cudaMemcpyBatchAsync(targets, sources, sizes, 2, &attributes, &first, 1,
                            new_stream(cudaStreamDefault)));
    EQUAL(read_int(to) * 10 + read_int(to + 1), 65);
}

static void driver_copies_rectangles(void)
{
    int *from = shared_ints(6), *middle = device_ints(4), *to = shared_ints(4);
    for (int i = 0; i < 6; i++)
        from[i] = i;
    CUDA_MEMCPY2D flat = {};
    flat.srcMemoryType = CU_MEMORYTYPE_HOST;
    flat.srcHost = from;
    flat.srcXInBytes = sizeof(int);
    flat.srcPitch = 3 * sizeof(int);
    flat.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    flat.dstDevice = (CUdeviceptr)middle;
    flat.dstPitch = flat.WidthInBytes = 2 * sizeof(int);
    flat.Height = 2;
    OK(cuMemcpy2DUnaligned(&flat));

    cudaMemcpy3DBatchOp column = {};
    column.src.type = column.dst.type = cudaMemcpyOperandTypePointer;
    column.src.op.ptr.ptr = middle + 1;
    column.src.op.ptr.rowLength = 2 * sizeof(int);
    column.dst.op.ptr.ptr = to;
    column.extent = {sizeof(int), 2, 1};
    column.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    OK(cudaMemcpy3DBatchAsync(1, &column, 0, new_stream(cudaStreamDefault)));
    OK(cudaDeviceSynchronize());
    TRUE(to[0] == 2 && to[1] == 5 && to[2] == 0);
}

static void pool_outlives_its_destruction(void)
{
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    cudaMemPool_t pool, of_pointer;
    int *number;
    OK(cudaMemPoolCreate(&pool, &properties));
    OK(cudaDeviceSetMemPool(0, pool));
    OK(cudaMallocAsync(&number, sizeof *number, 0));
    OK(cuPointerGetAttribute(&of_pointer, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
                             (CUdeviceptr)number));
    TRUE(of_pointer == pool);
    EQUAL(used_in_default_pool(), 0);
    OK(cudaMemPoolDestroy(pool));
    OK(cudaMemset(number, 1, sizeof *number));
    EQUAL(read_int(number), 0x01010101);
    OK(cudaFreeAsync(number, 0));
    OK(cudaDeviceSynchronize());
}

MAIN(CASE(boxes_are_copied_and_set, ANY_GPU), CASE(wide_memsets_respect_the_pitch, ANY_GPU),
     CASE(pageable_source_may_be_reused_at_once, ANY_GPU),
     CASE(device_work_does_not_block_the_host, ANY_GPU), CASE(bad_requests_are_refused, ANY_GPU),
     CASE(pointers_are_told_apart, ANY_GPU), CASE(variables_are_reached_by_symbol, ANY_GPU),
     CASE(free_takes_effect_in_stream_order, ANY_GPU), CASE(batches_are_copied, ANY_GPU),
     CASE(driver_copies_rectangles, ANY_GPU), CASE(pool_outlives_its_destruction, ANY_GPU))
