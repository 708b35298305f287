/* detection SIZE TRIALS: how often checksums repair an injected error, at a random place in a
 * product of normally distributed matrices. */
#include <initializer_list>

#include "../../tests/gemm/caller.cuh"

enum {
    MOST_TRIALS = 1000,
    TILE = 64
};

struct experiment {
    problem p;
    caller verifier;
    char *healthy;
    cushion_verdict *verdicts;
    int trials;
};

/* `flipped` of 0 stands for new random bits in each trial, within `random_bits`. */
static int percent_repaired(const experiment &e, int side, uint64_t flipped,
                            uint64_t random_bits = 0)
{
    const problem &p = e.p;
    const size_t size = size_of(p.c.type), pitch = p.c.leading * size;
    for (int trial = 0; trial < e.trials; trial++) {
        const uint64_t dice = scramble(scramble(flipped + side) + trial);
        const int row = (int)(dice % (p.m - side)), column = (int)(dice / p.m % (p.n - side));
        const size_t corner = column * pitch + row * size;
        OK(cushion_verify_begin(&e.verifier.gemm, e.verifier.workspace, e.verifier.size, stream));
        inflict(p, {row, column, side, side, 1, 1, 0,
                    flipped ? flipped : (scramble(dice) & random_bits) | 1});
        OK(cushion_verify_end(&e.verifier.gemm, e.verifier.workspace, e.verifier.size,
                              &e.verdicts[trial], stream));
        OK(cudaMemcpy2DAsync(p.c.data + corner, pitch, e.healthy + corner, pitch, side * size, side,
                             cudaMemcpyDeviceToDevice, stream));
    }
    OK(cudaStreamSynchronize(stream));
    int repaired = 0;
    for (int trial = 0; trial < e.trials; trial++)
        repaired += e.verdicts[trial].errors > 0;
    return 100 * repaired / e.trials;
}

int main(int argc, char **argv)
{
    TRUE(argc == 3);
    const int size = (int)strtol(argv[1], nullptr, 10);
    experiment e = {};
    e.trials = (int)strtol(argv[2], nullptr, 10);
    TRUE(size > TILE && e.trials > 0 && e.trials <= MOST_TRIALS);
    start_blas();
    OK(cudaMallocHost(&e.verdicts, e.trials * sizeof *e.verdicts));
    for (const char *name : {"fp64", "fp32", "tf32", "fp16", "bf16", "int8"}) {
        problem &p = e.p = {precision_named(name), size, size, size};
        p.a_operation = CUBLAS_OP_T;
        open_problem(p);
        e.verifier = open_caller(p);
        OK(multiply(p));
        OK(cudaMalloc(&e.healthy, bytes_in(p, p.c)));
        OK(cudaMemcpyAsync(e.healthy, p.c.data, bytes_in(p, p.c), cudaMemcpyDeviceToDevice,
                           stream));
        const int bits = 8 * (int)size_of(p.c.type);
        const uint64_t sign = 1ULL << (bits - 1);
        const int fraction_bits = bits == 64               ? 52
                                  : bits == 32             ? 23
                                  : p.c.type == CUDA_R_16F ? 10
                                                           : 7;
        printf("  %s, one bit, from bit 0 up:", name);
        for (int bit = 0; bit < bits; bit++)
            printf(" %d", percent_repaired(e, 1, 1ULL << bit));
        printf("\n    random bits: %d; random bits of the fraction: %d",
               percent_repaired(e, 1, 0, ~0ULL),
               percent_repaired(e, 1, 0, (1ULL << fraction_bits) - 1));
        printf("; a tile's bit 0: %d; its top bit of the fraction: %d; its sign: %d\n",
               percent_repaired(e, TILE, 1), percent_repaired(e, TILE, 1ULL << (fraction_bits - 1)),
               percent_repaired(e, TILE, sign));
        OK(cudaFree(e.healthy));
        OK(cudaFree(e.verifier.workspace));
        close_problem(p);
    }
    return 0;
}
