/* Sorts, scans and sums from CUB, for PTX as real libraries have it. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

template <typename number> void use_all(void *scratch, size_t size, number *in, number *out, int n)
{
    cub::DeviceRadixSort::SortKeys(scratch, size, in, out, n);
    cub::DeviceScan::InclusiveSum(scratch, size, in, out, n);
    cub::DeviceReduce::Sum(scratch, size, in, out, n);
}

template void use_all(void *, size_t, float *, float *, int);
template void use_all(void *, size_t, double *, double *, int);
