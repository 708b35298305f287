/* The program that a profile tries the card with: cuBLAS's square products, back to back.
 *
 *   gemm-load UUID fp32|fp64 time COUNT      times that many sizes, or with 0 as many as are needed
 *   gemm-load UUID fp32|fp64 SIZE REPEATS    makes a trial, and prints a digest of its result
 *
 * Its last argument names the file for its figures. */
#pragma once

#include "energy/profile.h"

#define LOAD_PROGRAM "gemm-load"

struct load_figures {
    unsigned timing_count;
    struct timing timings[TIMING_LIMIT];

    /* Of a trial, while the card was under load. */
    struct reading spent;
    int celsius;
    unsigned clock_mhz;
    double switch_seconds;
};
