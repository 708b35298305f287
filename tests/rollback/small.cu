/* One kernel with a checkpoint, for the other ways to build a program. */
#include <cushion/checkpoint.h>

#include "../../examples/checkpoint/support.cuh"

static __device__ float twice(float x)
{
    return 2 * x;
}

__global__ void doubles(float *data)
{
    for (int round = 0; round < 2; round++) {
        data[threadIdx.x] = twice(data[threadIdx.x]);
        cushion_checkpoint();
    }
}

int main()
{
    array<float> data(64, 1);
    doubles<<<1, 64>>>(data.values);
    check(cudaGetLastError());
    printf("%016llx\n", data.digest());
    return 0;
}
