#include "remap/twin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static CUfunction sibling(CUmodule module, const char *name, int rank)
{
    char *full = NULL;
    CUfunction found = NULL;
    if (asprintf(&full, "%s" TWIN_SUFFIX "%d", name, rank) < 0)
        return NULL;
    const bool exists = cuda.cuModuleGetFunction(&found, module, full) == CUDA_SUCCESS;
    free(full);
    return exists ? found : NULL;
}

static struct twin look_up(CUfunction handle)
{
    struct twin twin = {.holders = 1, .original = handle};
    const char *name;
    CUmodule module;
    if (cuda.cuKernelGetName(&name, (CUkernel)handle) == CUDA_SUCCESS &&
        cuda.cuKernelGetFunction(&twin.original, (CUkernel)handle) != CUDA_SUCCESS)
        return twin;
    if (cuda.cuFuncGetName(&name, twin.original) != CUDA_SUCCESS ||
        cuda.cuFuncGetModule(&module, twin.original) != CUDA_SUCCESS)
        return twin;
    while (twin.rank <= HIGHEST_RANK && !(twin.function = sibling(module, name, twin.rank)))
        twin.rank++;

    size_t offset;
    size_t size;
    unsigned count = 0;
    while (twin.function &&
           cuda.cuFuncGetParamInfo(twin.function, count, &offset, &size) == CUDA_SUCCESS)
        count++;
    if (count == 0)
        twin.function = NULL;
    else
        twin.parameter_count = count - 1;
    return twin;
}

struct twin *twin_add(struct pointer_map *twins, CUfunction handle, unsigned sm_count)
{
    const struct twin found = look_up(handle);
    struct twin *twin = malloc(sizeof *twin + found.parameter_count * sizeof *twin->parameters);
    if (!twin)
        return NULL;
    *twin = found;
    cuda.cuCtxGetCurrent(&twin->context);
    for (unsigned i = 0; i < twin->parameter_count; i++)
        cuda.cuFuncGetParamInfo(twin->function, i, &twin->parameters[i].offset,
                                &twin->parameters[i].size);
    if (twin->function) {
        cuda.cuFuncGetAttribute(&twin->shared_limit,
                                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, twin->function);
        twin->suspects = calloc(sm_count * MOST_BLOCKS_PER_SM / 64 + 1, sizeof *twin->suspects);
    }
    if ((twin->suspects || !twin->function) && pointer_map_add(twins, handle, twin))
        return twin;
    twin_release(twin);
    return NULL;
}

void twin_release(void *twin)
{
    struct twin *held = twin;
    if (--held->holders > 0)
        return;
    free((void *)held->suspects);
    free(held);
}

/* The program raises this limit on its own kernel. */
static void follow_shared_limit(struct twin *twin, unsigned asked, unsigned needed)
{
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int allowed = 0;
    cuda.cuFuncGetAttribute(&allowed, limit, twin->original);
    if (asked <= (unsigned)allowed &&
        cuda.cuFuncSetAttribute(twin->function, limit, (int)needed) == CUDA_SUCCESS)
        twin->shared_limit = (int)needed;
}

unsigned twin_fit(struct twin *twin, CUlaunchConfig *config)
{
    const unsigned threads = config->blockDimX * config->blockDimY * config->blockDimZ;
    const unsigned asked = config->sharedMemBytes;
    const unsigned shared = asked > REMAP_MAILBOX_BYTES ? asked : REMAP_MAILBOX_BYTES;
    config->sharedMemBytes = shared;
    if (twin->last_fit.blocks_per_sm && threads == twin->last_fit.threads &&
        shared == twin->last_fit.shared)
        return twin->last_fit.blocks_per_sm;

    /* A graph may be instantiated while another context is current, or none. */
    struct driver_visit visit;
    struct error ignored;
    int blocks = 0;
    if (driver_enter(&visit, twin->context, &ignored)) {
        if (shared > (unsigned)twin->shared_limit)
            follow_shared_limit(twin, asked, shared);
        cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, twin->function, (int)threads,
                                                         shared);
        driver_leave(&visit);
    }
    if (blocks <= 0)
        return 1;
    if (shared <= (unsigned)twin->shared_limit) /* or else the program may raise it and try again */
        twin->last_fit = (__typeof__(twin->last_fit)){threads, shared, (unsigned)blocks};
    return (unsigned)blocks;
}

static bool unpack_buffer(const struct twin *twin, void *const *extra, void **arguments)
{
    char *buffer = NULL;
    const size_t *size = NULL;
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            return false;
    }
    for (unsigned i = 0; i < twin->parameter_count; i++) {
        if (!buffer || !size || twin->parameters[i].offset + twin->parameters[i].size > *size)
            return false;
        arguments[i] = buffer + twin->parameters[i].offset;
    }
    return true;
}

bool twin_arguments(const struct twin *twin, const struct kernel_call *call,
                    struct remap_launch *launch, void **arguments)
{
    arguments[twin->parameter_count] = launch;
    if (!call->arguments)
        return unpack_buffer(twin, call->extra, arguments);
    memcpy((void *)arguments, (const void *)call->arguments,
           twin->parameter_count * sizeof(void *));
    return true;
}
