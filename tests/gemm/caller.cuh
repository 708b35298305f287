/* A problem as the public API takes it, and damage by hand. */
#pragma once

#include <cushion/verify.h>

#include "problem.cuh"

struct caller {
    cushion_gemm gemm;
    void *workspace;
    size_t size;
};

static inline caller open_caller(const problem &p)
{
    const bool is_listed = p.through == ENTRY_LISTED;
    const auto data = [&](const operand &x) { return is_listed ? (void *)x.list : x.data; };
    caller caller = {};
    caller.gemm = {sizeof caller.gemm,
                   p.a_operation,
                   p.b_operation,
                   p.m,
                   p.n,
                   p.k,
                   scalar_in(p, 0),
                   data(p.a),
                   data(p.b),
                   scalar_in(p, 1),
                   data(p.c),
                   p.a.type,
                   p.b.type,
                   p.c.type,
                   p.a.leading,
                   p.b.leading,
                   p.c.leading,
                   p.types->compute,
                   CUBLAS_DEFAULT_MATH,
                   (cublasPointerMode_t)p.scalars_on_device,
                   p.batch,
                   (int64_t)p.a.stride,
                   (int64_t)p.b.stride,
                   (int64_t)p.c.stride,
                   is_listed};
    OK(cushion_verify_workspace(&caller.gemm, &caller.size));
    OK(cudaMalloc(&caller.workspace, caller.size));
    return caller;
}

/* A rectangle of C, with gaps. Each element gets `added`, and then the bits of `flipped`. */
struct damage {
    int row, column;
    int rows = 1, columns = 1;
    int row_step = 1, column_step = 1;
    double added = 0;
    uint64_t flipped = 0;
    int member = 0;
};

static __global__ void damage_elements(operand c, damage damage)
{
    for (int i = (int)threadIdx.x; i < damage.rows * damage.columns; i += (int)blockDim.x) {
        const size_t row = damage.row + i % damage.rows * damage.row_step;
        const size_t column = damage.column + i / damage.rows * damage.column_step;
        char *at = c.data + (damage.member * c.stride + column * c.leading + row) * size_of(c.type);
        if (damage.added != 0)
            put(at, c.type, 0, get(at, c.type, 0) + damage.added);
        for (size_t byte = 0; byte < size_of(c.type) / parts_in(c.type); byte++)
            at[byte] = (char)(at[byte] ^ (char)(damage.flipped >> 8 * byte));
    }
}

static inline void inflict(const problem &p, const damage &damage)
{
    damage_elements<<<1, 128, 0, stream>>>(p.c, damage);
}
