/* The smallest useful kernel, for tests that care about its container. */
__global__ void scale(float *data, float factor)
{
    data[threadIdx.x] *= factor;
}
