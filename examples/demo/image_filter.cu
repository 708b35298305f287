/* An ordinary CUDA program that knows nothing of Cushion. It takes the grain out of a picture with
 * a few passes of a bilateral filter, and writes the result to stdout in the PPM format.
 *
 *   nvcc -cudart shared image_filter.cu landscape.c -o image_filter
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "landscape.h"

enum {
    WIDTH = 384,
    HEIGHT = 288,
    TILE = 16, /* a block filters TILE x TILE pixels */
    TILES_ACROSS = WIDTH / TILE,
    TILES = TILES_ACROSS * (HEIGHT / TILE),
    RADIUS = 1,
    PASSES = 6,
    TILE_STRIDE = 173, /* neighbouring blocks get tiles far apart; it has no factor of TILES */
};

/* Each pixel becomes a mean of those around it, in which unlike colours count for little. */
__global__ void smooth(const colour *in, colour *out, int first_tile)
{
    const int tile = (first_tile + (int)blockIdx.x * TILE_STRIDE) % TILES;
    const int x = tile % TILES_ACROSS * TILE + (int)threadIdx.x;
    const int y = tile / TILES_ACROSS * TILE + (int)threadIdx.y;
    const colour centre = in[y * WIDTH + x];
    colour sum = {0, 0, 0};
    float total = 0;
    for (int down = -RADIUS; down <= RADIUS; down++) {
        for (int right = -RADIUS; right <= RADIUS; right++) {
            const int row = min(max(y + down, 0), HEIGHT - 1);
            const colour other = in[row * WIDTH + min(max(x + right, 0), WIDTH - 1)];
            const float red = other.red - centre.red;
            const float green = other.green - centre.green;
            const float blue = other.blue - centre.blue;
            const float weight = __expf(-70 * (red * red + green * green + blue * blue));
            sum.red += weight * other.red;
            sum.green += weight * other.green;
            sum.blue += weight * other.blue;
            total += weight;
        }
    }
    out[y * WIDTH + x] = {sum.red / total, sum.green / total, sum.blue / total};
}

static void check(cudaError_t status)
{
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "image_filter: %s\n", cudaGetErrorString(status));
    exit(1);
}

static void put_channel(float value)
{
    putchar((int)lroundf(255 * fminf(fmaxf(value, 0), 1)));
}

int main(void)
{
    static colour picture[WIDTH * HEIGHT];
    paint_landscape(picture, WIDTH, HEIGHT);

    colour *buffers[2];
    check(cudaMalloc(&buffers[0], sizeof picture));
    check(cudaMalloc(&buffers[1], sizeof picture));
    check(cudaMemcpy(buffers[0], picture, sizeof picture, cudaMemcpyHostToDevice));
    for (int pass = 0; pass < PASSES; pass++) {
        smooth<<<TILES, dim3(TILE, TILE)>>>(buffers[pass % 2], buffers[1 - pass % 2], 67 * pass);
        check(cudaGetLastError());
    }
    check(cudaMemcpy(picture, buffers[PASSES % 2], sizeof picture, cudaMemcpyDeviceToHost));

    printf("P6\n%d %d\n255\n", WIDTH, HEIGHT);
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        put_channel(picture[i].red);
        put_channel(picture[i].green);
        put_channel(picture[i].blue);
    }
    return fflush(stdout) != 0 || ferror(stdout);
}
