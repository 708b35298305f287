/* Prints the name of the GPU that the CUDA runtime finds. */
#include <cstdio>

int main()
{
    cudaDeviceProp properties;
    if (cudaGetDeviceProperties(&properties, 0) != cudaSuccess)
        return 1;
    printf("%s, %d SMs\n", properties.name, properties.multiProcessorCount);
    return 0;
}
