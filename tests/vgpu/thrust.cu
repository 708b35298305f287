/* Thrust's sort and scan, whose kernels wait for one another's blocks, against the host's. */
#include <algorithm>

#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include "cases.cuh"

static thrust::host_vector<int> random_ints(void)
{
    unsigned seed = 1;
    thrust::host_vector<int> ints(100003);
    for (int &value : ints)
        value = rand_r(&seed) % 20001 - 10000;
    return ints;
}

static void sort_matches_the_host(void)
{
    thrust::host_vector<int> expected = random_ints();
    thrust::device_vector<int> ints = expected;
    thrust::sort(ints.begin(), ints.end());
    std::sort(expected.begin(), expected.end());
    TRUE(thrust::host_vector<int>(ints) == expected);
}

static void scan_matches_the_host(void)
{
    thrust::host_vector<int> expected = random_ints();
    thrust::device_vector<int> ints = expected;
    thrust::inclusive_scan(ints.begin(), ints.end(), ints.begin());
    thrust::inclusive_scan(expected.begin(), expected.end(), expected.begin());
    TRUE(thrust::host_vector<int>(ints) == expected);
}

MAIN(CASE(sort_matches_the_host, ANY_GPU), CASE(scan_matches_the_host, ANY_GPU))
