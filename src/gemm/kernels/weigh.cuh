/* Adds up each column of a matrix, with a weight for each row. This is all that a healthy product
 * pays for, so it runs at the speed of memory for aligned real matrices. */
#pragma once

#include "gemm/kernels/numbers.cuh"

/* Between 1 and 2 in size, exact in every type, and with a sign that looks random. So no element is
 * hidden, equal errors do not cancel, and rounding errors that are all alike do not add up. */
static __device__ __forceinline__ float weight_of(int64_t index)
{
    unsigned bits = ((unsigned)index + 1) * 0x9E3779B1U;
    bits = (bits ^ bits >> 15) * 0x85EBCA77U;
    bits = (bits ^ bits >> 13) * 0xC2B2AE3DU;
    return __uint_as_float((bits & 0x807F8000U) | 0x3F800000U);
}

/* A part of one member of a batch. */
struct tile {
    const char *first;
    int64_t pitch;     /* bytes from line to line */
    int length, lines; /* elements, and lines */
    int64_t first_row;
    const sum *weights; /* of its rows, or NULL for weight_of */
    sum *totals;        /* of its columns */
};

static __device__ __forceinline__ sum weight_in(const tile &tile, int row)
{
    if (tile.weights)
        return tile.weights[row];
    const float weight = weight_of(tile.first_row + row);
    return {weight, 0, weight * weight};
}

static __device__ __noinline__ void weigh_slowly(const tile tile, const matrix &of)
{
    const int rows = of.by_rows ? tile.lines : tile.length;
    const int columns = of.by_rows ? tile.length : tile.lines;
    const int64_t row_step = of.by_rows ? tile.pitch : of.size;
    const int64_t column_step = of.by_rows ? of.size : tile.pitch;
    const int width = of.by_rows ? 1 : 32; /* threads that share a column, so that loads coalesce */
    for (int column = threadIdx.x / width; column < columns; column += CHECK_THREADS / width) {
        sum total = {};
        for (int row = threadIdx.x % width; row < rows; row += width) {
            const sum weight = weight_in(tile, row);
            number value = load(tile.first + row * row_step + column * column_step, of.type);
            value.y = of.conjugated ? -value.y : value.y;
            add_term(total, {weight.real, weight.imaginary}, weight.squares, value);
        }
        if (of.by_rows)
            add_atomically(&tile.totals[column], total);
        else
            add_warp(&tile.totals[column], total);
    }
}

/* The elements of one load, widened to the type in which they are added. */
template <cudaDataType TYPE> struct pack {
    typedef float real;
    enum {
        SIZE = TYPE == CUDA_R_32F ? 4 : 2,
        COUNT = 16 / SIZE
    };
    static __device__ __forceinline__ void widen(uint4 bits, float *values)
    {
        const unsigned words[] = {bits.x, bits.y, bits.z, bits.w};
#pragma unroll
        for (int i = 0; i < 4; i++) {
            if constexpr (TYPE == CUDA_R_32F) {
                values[i] = __uint_as_float(words[i]);
            } else if constexpr (TYPE == CUDA_R_16BF) {
                values[2 * i] = __uint_as_float(words[i] << 16);
                values[2 * i + 1] = __uint_as_float(words[i] & 0xFFFF0000U);
            } else {
                values[2 * i] = __half2float(__ushort_as_half((uint16_t)words[i]));
                values[2 * i + 1] = __half2float(__ushort_as_half((uint16_t)(words[i] >> 16)));
            }
        }
    }
};

template <> struct pack<CUDA_R_64F> {
    typedef double real;
    enum {
        SIZE = 8,
        COUNT = 2
    };
    static __device__ __forceinline__ void widen(uint4 bits, double *values)
    {
        values[0] = __hiloint2double((int)bits.y, (int)bits.x);
        values[1] = __hiloint2double((int)bits.w, (int)bits.z);
    }
};

/* Doubles keep the sums of integers exact. */
template <> struct pack<CUDA_R_32I> {
    typedef double real;
    enum {
        SIZE = 4,
        COUNT = 4
    };
    static __device__ __forceinline__ void widen(uint4 bits, double *values)
    {
        const unsigned words[] = {bits.x, bits.y, bits.z, bits.w};
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            values[i] = (int)words[i];
    }
};

template <> struct pack<CUDA_R_8I> {
    typedef double real;
    enum {
        SIZE = 1,
        COUNT = 4
    };
    static __device__ __forceinline__ void widen(uint4 bits, double *values)
    {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            values[i] = (int8_t)(bits.x >> 8 * i);
    }
};

/* A tile whose squares leave the range of a float is weighed again, in doubles. */
static __device__ __forceinline__ bool is_in_range(float total, float squares)
{
    return (squares > 1e-30F && squares < 1e37F) || (squares == 0 && total == 0);
}

static __device__ __forceinline__ bool is_in_range(double, double)
{
    return true;
}

template <typename real> struct __align__(2 * sizeof(real)) pair
{
    real plain, squared;
};

/* The weights of one pack. The gap keeps the lanes of a warp in different banks. */
template <typename real, int COUNT> struct __align__(16) pack_weights
{
    pair<real> of[COUNT];
    char gap[16];
};

template <typename real>
static __device__ __forceinline__ pair<real> weight_as(const tile &tile, int row, int rows)
{
    if (row >= rows)
        return {};
    if (tile.weights)
        return {(real)tile.weights[row].real, (real)tile.weights[row].squares};
    const real weight = weight_of(tile.first_row + row);
    return {weight, weight * weight};
}

/* A tile is read in two rounds. This starts the second's way from memory along with the first. */
static __device__ __forceinline__ void prefetch(const tile &tile, int line, int offset, int size)
{
    if (line < tile.lines && offset < tile.length * size)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(tile.first + line * tile.pitch + offset));
}

template <typename real>
static __device__ __forceinline__ void add_term(pair<real> &total, pair<real> weight, real value)
{
    total.plain += weight.plain * value;
    total.squared += weight.squared * (value * value);
}

template <cudaDataType TYPE>
static __device__ __forceinline__ uint4 load_pack(const tile &tile, int line, int index)
{
    const char *start = tile.first + line * tile.pitch;
    if (line >= tile.lines || index * pack<TYPE>::COUNT >= tile.length)
        return {0, 0, 0, 0};
    return pack<TYPE>::SIZE == 1 ? uint4{__ldg((const unsigned *)start + index), 0, 0, 0}
                                 : __ldg((const uint4 *)start + index);
}

enum {
    WARPS = CHECK_THREADS / 32,
    PACKS_IN_FLIGHT = 8,
    STAGE_BYTES = (ACROSS_TILE_LINES * 2 + WARPS * 32 * 8) * 8,
};

/* Lines are columns: each warp has a few, and adds along them. */
template <cudaDataType TYPE>
static __device__ __forceinline__ bool weigh_down(const tile &tile, void *stage)
{
    typedef typename pack<TYPE>::real real;
    constexpr int COUNT = pack<TYPE>::COUNT, LINES = DOWN_TILE_LINES / WARPS;
    constexpr int STEPS = PACKS_IN_FLIGHT / LINES, ROUND = 32 * STEPS, SIZE = pack<TYPE>::SIZE;
    const int end = tile.length > ROUND * COUNT ? DOWN_TILE_PACKS : ROUND;
    pack_weights<real, COUNT> *weights = (pack_weights<real, COUNT> *)stage;
    const int lane = threadIdx.x % 32, first_line = threadIdx.x / 32 * LINES;
    pair<real> totals[LINES] = {};
#pragma unroll 1
    for (int start = 0; start < end; start += ROUND) {
        uint4 packs[STEPS][LINES];
#pragma unroll
        for (int i = 0; i < STEPS * LINES; i++)
            packs[i / LINES][i % LINES] =
                load_pack<TYPE>(tile, first_line + i % LINES, start + i / LINES * 32 + lane);
        if (start == 0) { /* while the first loads are under way */
            prefetch(tile, first_line + lane / 8, (ROUND + lane % 8 * 8) * COUNT * SIZE, SIZE);
#pragma unroll
            for (int first = 0; first < DOWN_TILE_PACKS * COUNT; first += CHECK_THREADS) {
                const unsigned row = first + threadIdx.x;
                weights[row / COUNT].of[row % COUNT] = weight_as<real>(tile, row, tile.length);
            }
            __syncthreads();
        }
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            const pack_weights<real, COUNT> own = weights[start + step * 32 + lane];
#pragma unroll
            for (int line = 0; line < LINES; line++) {
                real values[COUNT];
                pack<TYPE>::widen(packs[step][line], values);
#pragma unroll
                for (int i = 0; i < COUNT; i++)
                    add_term(totals[line], own.of[i], values[i]);
            }
        }
    }
    pair<real> own = {};
#pragma unroll
    for (int line = 0; line < LINES; line++) {
        const pair<real> total = {warp_total(totals[line].plain), warp_total(totals[line].squared)};
        own = lane == line ? total : own;
    }
    if (__syncthreads_or(!is_in_range(own.plain, own.squared)))
        return false;
    if (lane < LINES && first_line + lane < tile.lines)
        add_atomically(&tile.totals[first_line + lane], {own.plain, 0, own.squared});
    return true;
}

/* Lines are rows: each lane has a few columns, and the warps' parts meet in shared memory. */
template <cudaDataType TYPE>
static __device__ __forceinline__ bool weigh_across(const tile &tile, void *stage)
{
    typedef typename pack<TYPE>::real real;
    constexpr int COUNT = pack<TYPE>::COUNT;
    pair<real> *weights = (pair<real> *)stage, *parts = weights + ACROSS_TILE_LINES;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    pair<real> totals[COUNT] = {};
#pragma unroll 1
    for (int start = 0; start < tile.lines; start += WARPS * PACKS_IN_FLIGHT) {
        uint4 packs[PACKS_IN_FLIGHT];
#pragma unroll
        for (int step = 0; step < PACKS_IN_FLIGHT; step++)
            packs[step] = load_pack<TYPE>(tile, start + step * WARPS + warp, lane);
        if (start == 0) {
            prefetch(tile, ACROSS_TILE_LINES / 2 + threadIdx.x / 4, threadIdx.x % 4 * 128,
                     pack<TYPE>::SIZE);
            if (threadIdx.x < ACROSS_TILE_LINES)
                weights[threadIdx.x] = weight_as<real>(tile, threadIdx.x, tile.lines);
            __syncthreads();
        }
#pragma unroll
        for (int step = 0; step < PACKS_IN_FLIGHT; step++) {
            real values[COUNT];
            pack<TYPE>::widen(packs[step], values);
            const pair<real> weight = weights[start + step * WARPS + warp];
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                add_term(totals[i], weight, values[i]);
        }
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        parts[(warp * COUNT + i) * 32 + lane] = totals[i];
    __syncthreads();
    pair<real> own = {};
    for (int from = 0; warp < COUNT && from < WARPS; from++) {
        const pair<real> part = parts[(from * COUNT + warp) * 32 + lane];
        own = {own.plain + part.plain, own.squared + part.squared};
    }
    if (__syncthreads_or(!is_in_range(own.plain, own.squared)))
        return false;
    if (warp < COUNT && lane * COUNT < tile.length)
        add_atomically(&tile.totals[lane * COUNT + warp], {own.plain, 0, own.squared});
    return true;
}

template <cudaDataType TYPE>
static __device__ __forceinline__ bool weigh_packs(const tile &tile, bool by_rows, void *stage)
{
    return by_rows ? weigh_across<TYPE>(tile, stage) : weigh_down<TYPE>(tile, stage);
}

static __device__ __forceinline__ bool weigh_quickly(const tile &tile, const matrix &of)
{
    __shared__ __align__(16) char stage[STAGE_BYTES];
    if (((uintptr_t)tile.first | (uint64_t)tile.pitch | (unsigned)(tile.length * of.size)) &
        (pack_bytes(of.size) - 1))
        return false;
    switch (of.type) {
    case CUDA_R_8I:
        return weigh_packs<CUDA_R_8I>(tile, of.by_rows, stage);
    case CUDA_R_32I:
        return weigh_packs<CUDA_R_32I>(tile, of.by_rows, stage);
    case CUDA_R_16F:
        return weigh_packs<CUDA_R_16F>(tile, of.by_rows, stage);
    case CUDA_R_16BF:
        return weigh_packs<CUDA_R_16BF>(tile, of.by_rows, stage);
    case CUDA_R_32F:
        return weigh_packs<CUDA_R_32F>(tile, of.by_rows, stage);
    case CUDA_R_64F:
        return weigh_packs<CUDA_R_64F>(tile, of.by_rows, stage);
    default:
        return false;
    }
}

/* `weights` and `totals` have a part for each member. */
static __device__ __forceinline__ void weigh(const matrix &of, const tiling &tiling, unsigned index,
                                             const sum *weights, sum *totals)
{
    const unsigned band = index / tiling.along;
    const int64_t member = band / tiling.across;
    const int64_t start = (int64_t)(index % tiling.along) * tiling.length;
    const int64_t line = (int64_t)(band % tiling.across) * tiling.lines;
    const int64_t row = of.by_rows ? line : start, column = of.by_rows ? start : line;
    const tile tile = {matrix_member(&of, member) + matrix_offset(&of, row, column),
                       of.leading * of.size,
                       (int)min((int64_t)tiling.length, matrix_line_length(&of) - start),
                       (int)min((int64_t)tiling.lines, matrix_line_count(&of) - line),
                       row,
                       weights ? weights + member * of.rows + row : nullptr,
                       totals + member * of.columns + column};
    if (!weigh_quickly(tile, of))
        weigh_slowly(tile, of);
}

/* For a kernel that weighs in more than one place. */
static __device__ __noinline__ void weigh_by_call(const matrix &of, const tiling &tiling,
                                                  unsigned index, const sum *weights, sum *totals)
{
    weigh(of, tiling, index, weights, totals);
}
