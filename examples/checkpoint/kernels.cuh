/* Four kernels with checkpoints. Each cuts its main loop into `parts`, with a checkpoint between
 * them. It is included where <cushion/checkpoint.h> already is. */

constexpr int TILE = 128, TILE_DEPTH = 8, PATCH = 8;

/* C = A B, for row-major matrices whose side is a multiple of TILE. A block of 256 threads makes a
 * tile of C, and each thread four squares of 4 x 4 in it. */
__global__ void __launch_bounds__(256, 2)
    sgemm(const float *a, const float *b, float *c, int n, int parts)
{
    __shared__ __align__(16) float as[TILE_DEPTH][TILE + 4], bs[TILE_DEPTH][TILE];
    const int thread = (int)threadIdx.x, row = thread / 16 * 4, column = thread % 16 * 4;
    const float *own_a = a + (size_t)(blockIdx.y * TILE + thread / 2) * n + thread % 2 * 4;
    const float *own_b = b + (size_t)(thread / 32) * n + blockIdx.x * TILE + thread % 32 * 4;
    float sums[PATCH][PATCH] = {};
    for (int part = 1, k = 0;; part++) {
        for (const int end = n / TILE_DEPTH * part / parts * TILE_DEPTH; k < end; k += TILE_DEPTH) {
            const float4 from_a = *(const float4 *)(own_a + k);
            const float4 from_b = *(const float4 *)(own_b + (size_t)k * n);
            __syncthreads();
            as[thread % 2 * 4][thread / 2] = from_a.x;
            as[thread % 2 * 4 + 1][thread / 2] = from_a.y;
            as[thread % 2 * 4 + 2][thread / 2] = from_a.z;
            as[thread % 2 * 4 + 3][thread / 2] = from_a.w;
            *(float4 *)&bs[thread / 32][thread % 32 * 4] = from_b;
            __syncthreads();
#pragma unroll
            for (int depth = 0; depth < TILE_DEPTH; depth++) {
                __align__(16) float left[PATCH], right[PATCH];
#pragma unroll
                for (int half = 0; half < 2; half++) {
                    *(float4 *)&left[4 * half] = *(float4 *)&as[depth][row + 64 * half];
                    *(float4 *)&right[4 * half] = *(float4 *)&bs[depth][column + 64 * half];
                }
#pragma unroll
                for (int i = 0; i < PATCH * PATCH; i++)
                    sums[i / PATCH][i % PATCH] =
                        fmaf(left[i / PATCH], right[i % PATCH], sums[i / PATCH][i % PATCH]);
            }
        }
        if (part >= parts)
            break;
        cushion_checkpoint();
    }
#pragma unroll
    for (int i = 0; i < PATCH; i++) {
        float *line = c + (size_t)(blockIdx.y * TILE + row + i / 4 * 64 + i % 4) * n +
                      blockIdx.x * TILE + column;
        *(float4 *)line = make_float4(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
        *(float4 *)(line + 64) = make_float4(sums[i][4], sums[i][5], sums[i][6], sums[i][7]);
    }
}

/* One Jacobi step of a 7-point stencil. A thread climbs one column; those on the edge leave. */
__global__ void stencil(const float *__restrict__ in, float *__restrict__ out, int nx, int ny,
                        int nz, int parts)
{
    const int x = (int)(blockIdx.x * blockDim.x + threadIdx.x),
              y = (int)(blockIdx.y * blockDim.y + threadIdx.y);
    if (x < 1 || x >= nx - 1 || y < 1 || y >= ny - 1)
        return;
    const int plane = nx * ny;
    int at = plane + y * nx + x;
    float below = in[at - plane], here = in[at];
    for (int part = 1, z = 1;; part++) {
        for (const int end = 1 + (nz - 2) * part / parts; z < end; z++, at += plane) {
            const float above = in[at + plane];
            const float around =
                below + above + in[at - 1] + in[at + 1] + in[at - nx] + in[at + nx];
            out[at] = fmaf(around, 0.125f, 0.25f * here);
            below = here;
            here = above;
        }
        if (part >= parts)
            break;
        cushion_checkpoint();
    }
}

constexpr int FEATURES = 34;

/* The assignment step of k-means: each point's nearest centre, and the distance to it. */
__global__ void kmeans(const double *__restrict__ points, const double *__restrict__ centres,
                       int2 *nearest, int count, int k, int parts)
{
    const int point = (int)(blockIdx.x * blockDim.x + threadIdx.x);
    if (point >= count)
        return;
    double least = INFINITY;
    int best = 0;
    double own[FEATURES];
#pragma unroll
    for (int f = 0; f < FEATURES; f++)
        own[f] = points[(size_t)f * count + point];
    for (int part = 1, centre = 0;; part++) {
        for (const int end = k * part / parts; centre < end; centre++) {
            double distance = 0;
#pragma unroll
            for (int f = 0; f < FEATURES; f++) {
                const double difference = own[f] - centres[centre * FEATURES + f];
                distance = fma(difference, difference, distance);
            }
            best = distance < least ? centre : best;
            least = fmin(distance, least);
        }
        if (part >= parts)
            break;
        cushion_checkpoint();
    }
    nearest[point] = make_int2(best, __float_as_int((float)least));
}

/* A running average down each column, in place. Running it twice would average twice, so its stores
 * need the undo log. */
__global__ void smooth(float *image, int width, int height, int parts)
{
    const int x = (int)(blockIdx.x * blockDim.x + threadIdx.x);
    float average = 0;
    for (int part = 1, y = 0;; part++) {
        for (const int end = height * part / parts; y < end; y++) {
            average = fmaf(average, 0.75f, 0.25f * image[(size_t)y * width + x]);
            image[(size_t)y * width + x] = average;
        }
        if (part >= parts)
            break;
        cushion_checkpoint();
    }
}
