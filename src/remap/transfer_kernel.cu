/* Copies and fills, in a form that can be remapped. The driver's own kernels cannot. */
#include "remap/transfer_shape.h"

static __device__ uint64_t row_start(const transfer_end &end, uint64_t y, uint64_t z)
{
    return end.address + z * end.slice + y * end.pitch;
}

template <typename T> static __device__ T &at(uint64_t address)
{
    return *static_cast<T *>(__cvta_global_to_generic(address));
}

static __device__ uint4 read_chunk(uint64_t from)
{
    if (from % sizeof(uint4) == 0)
        return at<uint4>(from);
    return {at<unsigned>(from), at<unsigned>(from + 4), at<unsigned>(from + 8),
            at<unsigned>(from + 12)};
}

/* Threads take the aligned chunks of the destination that each row touches. */
extern "C" __global__ void cushion_transfer(const __grid_constant__ transfer job)
{
    const uint64_t stride = (uint64_t)gridDim.x * blockDim.x * TRANSFER_CHUNK;
    const uint64_t first = ((uint64_t)blockIdx.x * blockDim.x + threadIdx.x) * TRANSFER_CHUNK;
    const uint4 pattern = {job.pattern, job.pattern, job.pattern, job.pattern};
    for (uint64_t z = blockIdx.z; z < job.depth; z += gridDim.z) {
        for (uint64_t y = blockIdx.y * blockDim.y + threadIdx.y; y < job.height;
             y += (uint64_t)gridDim.y * blockDim.y) {
            const uint64_t start = row_start(job.to, y, z);
            const uint64_t end = start + job.width;
            const uint64_t shift = job.element ? 0 : row_start(job.from, y, z) - start;
            for (uint64_t to = start - start % TRANSFER_CHUNK + first; to < end; to += stride) {
                if (to >= start && to + TRANSFER_CHUNK <= end && shift % sizeof(unsigned) == 0) {
                    at<uint4>(to) = job.element ? pattern : read_chunk(to + shift);
                    continue;
                }
                for (uint64_t byte = max(to, start); byte < min(to + TRANSFER_CHUNK, end); byte++)
                    at<unsigned char>(byte) =
                        job.element ? job.pattern >> byte % 4 * 8 : at<unsigned char>(byte + shift);
            }
        }
    }
}
