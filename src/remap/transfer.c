#include "remap/transfer.h"

#include <stdlib.h>

#include "driver/memory.h"
#include "passes/rewrite.h"

enum {
    CHUNKS_PER_THREAD = 4,
    MOST_BLOCKS_PER_AXIS = 32768,
    OLDEST_ARCHITECTURE = 75,
};

extern const unsigned char transfer_image[];

struct transfer transfer_fill(CUdeviceptr to, size_t pitch, unsigned value, unsigned element,
                              size_t width, size_t height)
{
    const uint32_t pattern = element == 1   ? (uint8_t)value * 0x01010101U
                             : element == 2 ? (uint16_t)value * 0x00010001U
                                            : value;
    struct transfer fill = {.to = {.address = to, .pitch = pitch},
                            .height = height,
                            .depth = 1,
                            .element = element,
                            .pattern = pattern};
    fill.has_shape = !__builtin_mul_overflow(width, element, &fill.width);
    return fill;
}

struct transfer transfer_copy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return (struct transfer){{.address = to}, {.address = from}, size, 1, 1, .has_shape = true};
}

#define END_OF(copy, end, z, rows)                                                                 \
    end_at((copy)->end##MemoryType, (copy)->end##Host, (copy)->end##Device,                        \
           (struct transfer_end){(copy)->end##XInBytes, (copy)->end##Pitch,                        \
                                 (copy)->end##Pitch * (rows)},                                     \
           (copy)->end##Y, z)

static struct transfer_end end_at(CUmemorytype type, const void *host, CUdeviceptr device,
                                  struct transfer_end end, size_t y, size_t z)
{
    const CUdeviceptr base = type == CU_MEMORYTYPE_HOST ? (CUdeviceptr)host : device;
    if (type == CU_MEMORYTYPE_ARRAY || !base)
        return (struct transfer_end){0};
    end.address += base + y * end.pitch + z * end.slice;
    return end;
}

struct transfer transfer_copy_2d(const CUDA_MEMCPY2D *copy)
{
    if (!copy)
        return (struct transfer){0};
    return (struct transfer){
        END_OF(copy, dst, 0, 0), END_OF(copy, src, 0, 0), copy->WidthInBytes, copy->Height, 1,
        .has_shape = true};
}

struct transfer transfer_copy_3d(const CUDA_MEMCPY3D *copy)
{
    if (!copy)
        return (struct transfer){0};
    return (struct transfer){END_OF(copy, dst, copy->dstZ, copy->dstHeight),
                             END_OF(copy, src, copy->srcZ, copy->srcHeight),
                             copy->WidthInBytes,
                             copy->Height,
                             copy->Depth,
                             .has_shape = true};
}

/* The driver would give an error where a kernel would write over something else. */
static bool is_within(const struct transfer *transfer, const struct transfer_end *end,
                      const struct memory *memory, CUdevice device)
{
    const unsigned __int128 plane =
        (unsigned __int128)(transfer->height - 1) * end->pitch + transfer->width;
    const unsigned __int128 skipped = (unsigned __int128)(transfer->depth - 1) * end->slice;
    const uint64_t room = memory->start + memory->size - end->address;
    return memory->type == CU_MEMORYTYPE_DEVICE && memory->device == device &&
           (transfer->height == 1 || end->pitch >= transfer->width) &&
           (transfer->depth == 1 || end->slice >= plane) && plane <= room &&
           skipped <= room - plane;
}

static bool is_on_host(const struct transfer_end *end, const struct memory *memory)
{
    return end->address && (memory->type == 0 || memory->type == CU_MEMORYTYPE_HOST);
}

enum transfer_path transfer_path(const struct transfer *transfer, CUdevice device)
{
    if (!transfer->has_shape)
        return TRANSFER_BY_DRIVER;
    if (!transfer->width || !transfer->height || !transfer->depth)
        return TRANSFER_NEEDS_NO_SM;
    const struct memory to = memory_describe(transfer->to.address);
    const bool can_write = is_within(transfer, &transfer->to, &to, device);
    if (transfer->element) {
        const uint64_t pitch = transfer->height > 1 ? transfer->to.pitch : 0;
        const bool is_aligned = (transfer->to.address | pitch) % transfer->element == 0;
        return can_write && is_aligned ? TRANSFER_BY_KERNEL : TRANSFER_BY_DRIVER;
    }
    const struct memory from = memory_describe(transfer->from.address);
    if (can_write && is_within(transfer, &transfer->from, &from, device))
        return TRANSFER_BY_KERNEL;
    const bool is_plain =
        transfer->to.address && transfer->from.address && !to.managed && !from.managed;
    return is_plain && (is_on_host(&transfer->to, &to) || is_on_host(&transfer->from, &from))
               ? TRANSFER_NEEDS_NO_SM
               : TRANSFER_BY_DRIVER;
}

CUfunction transfer_kernel_open(struct transfer_kernel *kernel, struct error *error)
{
    const struct rewrite_options options = {.architecture = OLDEST_ARCHITECTURE, .remaps = true};
    struct image_ptx ptx;
    const bool opened =
        rewrite_module(transfer_image, IMAGE_SIZE_UNKNOWN, &options, &ptx, error) == PASS_CHANGED &&
        DRIVER_CALL(error, cuModuleLoadData, &kernel->module, ptx.text) &&
        DRIVER_CALL(error, cuModuleGetFunction, &kernel->function, kernel->module,
                    "cushion_transfer");
    free(ptx.text);
    if (!opened)
        transfer_kernel_close(kernel);
    return kernel->function;
}

void transfer_kernel_close(struct transfer_kernel *kernel)
{
    if (kernel->module)
        cuda.cuModuleUnload(kernel->module);
    *kernel = (struct transfer_kernel){0};
}

static unsigned blocks_for(uint64_t items, uint64_t per_block)
{
    const uint64_t blocks = (items + per_block - 1) / per_block;
    return blocks < MOST_BLOCKS_PER_AXIS ? (unsigned)blocks : MOST_BLOCKS_PER_AXIS;
}

CUlaunchConfig transfer_grid(const struct transfer *transfer)
{
    const uint64_t chunks = transfer->width / TRANSFER_CHUNK + 1;
    unsigned across = 1; /* a block takes several short rows */
    while (across < chunks && across < TRANSFER_THREADS)
        across *= 2;
    const unsigned down = TRANSFER_THREADS / across;
    return (CUlaunchConfig){.gridDimX = blocks_for(chunks, (uint64_t)across * CHUNKS_PER_THREAD),
                            .gridDimY = blocks_for(transfer->height, down),
                            .gridDimZ = blocks_for(transfer->depth, 1),
                            .blockDimX = across,
                            .blockDimY = down,
                            .blockDimZ = 1};
}
