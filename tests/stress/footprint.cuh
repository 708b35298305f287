/* What a process holds, and whether that grows with its work. */
#pragma once

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "../../examples/checkpoint/support.cuh"

enum resource {
    HEAP,
    RESIDENT,
    ADDRESSES,
    GPU_MEMORY,
    DESCRIPTORS,
    RESOURCE_COUNT
};

enum {
    LAPS = 10, /* after one to warm up */
};

/* The driver's objects are on the heap. */
static const struct {
    const char *name;
    long noise; /* in a lap */
} resources[RESOURCE_COUNT] = {
    {"heap", 2048}, {"resident", 256 << 10}, {"addresses", 256 << 10}, {"gpu", 0}, {"files", 0}};

struct footprint {
    long held[RESOURCE_COUNT];
};

static long count_descriptors()
{
    long count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static footprint measure_footprint()
{
    usleep(50000); /* verification reads its verdicts, and releases their buffers, every 20 ms */
    size_t free_bytes, total_bytes;
    check(cudaMemGetInfo(&free_bytes, &total_bytes));
    long pages, resident_pages;
    FILE *file = fopen("/proc/self/statm", "re");
    // NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers
    if (!file || fscanf(file, "%ld %ld", &pages, &resident_pages) != 2)
        check(cudaErrorOperatingSystem);
    fclose(file);
    const struct mallinfo2 heap = mallinfo2();
    return {{(long)(heap.uordblks + heap.hblkhd), resident_pages * getpagesize(),
             pages * getpagesize(), (long)(total_bytes - free_bytes), count_descriptors()}};
}

/* A pool grows now and then to a new high, but a leak grows lap after lap. */
static bool grows_steadily(const footprint (&after)[LAPS + 1], int resource)
{
    int growing = 0;
    for (int lap = 1; lap <= LAPS; lap++)
        growing +=
            after[lap].held[resource] - after[lap - 1].held[resource] > resources[resource].noise;
    return growing >= LAPS - 1;
}
