/* The computations of the seven programs, written from their descriptions. */
#pragma once

enum {
    THREADS = 128,
    CHUNK = 1024, /* samples or atoms in constant memory at a time */
    BINS = 32,
    MACROBLOCK = 16,
};

__constant__ float4 chunk[CHUNK];

static __device__ unsigned thread_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

/* MRI: adds each k-space sample's wave to each voxel. FHD turns it by the sample's own phase. */
__global__ void add_waves(float2 *voxels, const float4 *places, int samples, bool turned)
{
    const float4 place = places[thread_index()];
    float2 sum = voxels[thread_index()];
    for (int i = 0; i < samples; i++) {
        const float4 k = chunk[i];
        float sine, cosine;
        sincospif(2 * (k.x * place.x + k.y * place.y + k.z * place.z), &sine, &cosine);
        sum.x += k.w * cosine - (turned ? k.x * sine : 0);
        sum.y += k.w * sine + (turned ? k.x * cosine : 0);
    }
    voxels[thread_index()] = sum;
}

/* The coulombic potential of some atoms on a square grid. */
__global__ void add_potential(float *grid, int side, int atoms)
{
    const unsigned row = thread_index() / side, column = thread_index() % side;
    const float x = (float)column / (float)side, y = (float)row / (float)side;
    float sum = 0;
    for (int i = 0; i < atoms; i++) {
        const float4 atom = chunk[i];
        sum += atom.w * rnorm3df(x - atom.x, y - atom.y, atom.z + 1);
    }
    grid[thread_index()] += sum;
}

/* For each macroblock, the least sum of absolute differences within a search range. */
__global__ void search_motion(unsigned *best, const unsigned char *frame,
                              const unsigned char *reference, int side, int range)
{
    const int blocks = side / MACROBLOCK, block = (int)blockIdx.x;
    const int left = block % blocks * MACROBLOCK, top = block / blocks * MACROBLOCK;
    for (int move = (int)threadIdx.x; move < range * range; move += THREADS) {
        unsigned sum = 0;
        for (int y = top; y < top + MACROBLOCK; y++)
            for (int x = left; x < left + MACROBLOCK; x++)
                sum = __usad(
                    frame[y * side + x],
                    reference[(y + move / range) % side * side + (x + move % range) % side], sum);
        atomicMin(&best[blockIdx.x], sum << 16 | move);
    }
}

/* A histogram of the angles between the stars of two sets. */
__global__ void count_angles(unsigned *bins, const float4 *one, const float4 *other, int stars)
{
    __shared__ unsigned counts[BINS];
    if (threadIdx.x < BINS)
        counts[threadIdx.x] = 0;
    __syncthreads();
    const float4 a = one[thread_index()];
    for (int i = 0; i < stars; i++) {
        const float dot = a.x * other[i].x + a.y * other[i].y + a.z * other[i].z;
        atomicAdd(&counts[(int)(dot / 3 * BINS) % BINS], 1);
    }
    __syncthreads();
    if (threadIdx.x < BINS)
        atomicAdd(&bins[threadIdx.x], counts[threadIdx.x]);
}

/* Each thread fires a ring of places at random; a block reports the fullest that one became. */
__global__ void fire_net(unsigned *fullest, unsigned seed, int steps)
{
    unsigned state = seed * 2654435761u + thread_index(), tokens[4] = {8, 8, 8, 8}, most = 0;
    for (int step = 0; step < steps; step++)
        for (int place = 0; place < 4; place++) {
            state = state * 1664525 + 1013904223;
            const unsigned fired = tokens[place] && state >> 31;
            tokens[place] -= fired;
            most = max(most, tokens[(place + 1) % 4] += fired);
        }
    atomicMax(&fullest[blockIdx.x], most);
}

/* Repulsion integrals between pairs of Gaussians, by the Rys quadrature of one root. */
__global__ void add_integrals(float *sums, const float4 *shells, int first, int count)
{
    const float4 a = shells[thread_index()];
    float sum = 0;
    for (int i = first; i < first + count; i++) {
        const float4 b = shells[i];
        const float root =
            sqrtf(a.w * b.w / (a.w + b.w + 1)) * norm3df(a.x - b.x, a.y - b.y, a.z - b.z) + 1e-3f;
        sum += erff(root) / root;
    }
    sums[thread_index()] += sum;
}
