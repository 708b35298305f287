/* The least that a program can do, built in ways that the virtual GPU cannot run. */
#include "digits.cuh"

int main(void)
{
    int *number = shared_ints(1);
    append<<<1, 1>>>(number, 1);
    OK(cudaGetLastError());
    return read_int(number) != 1;
}
