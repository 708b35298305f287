#include "fence/launch.h"

#include "fence/fence.h"
#include "fence/remapping.h"

static unsigned requested_cluster_size(const CUlaunchConfig *config)
{
    unsigned size = 1;
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        const CUlaunchAttributeValue *value = &config->attrs[i].value;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            size = value->clusterDim.x * value->clusterDim.y * value->clusterDim.z;
    }
    return size;
}

struct partition *launch_partition(struct card *card, CUcontext context,
                                   const struct kernel_call *call, struct error *error)
{
    unsigned compiled;
    struct partition *partition = card_partition(card, context, error);
    /* In this order, because examining a kernel loads it. */
    if (!partition || !code_admit(card, call, &compiled, error) ||
        !card_prove(card, partition, error))
        return NULL;
    const unsigned requested = requested_cluster_size(call->config);
    const unsigned size = requested > compiled ? requested : compiled;
    if (size <= partition->largest_cluster)
        return partition;
    error_set(error,
              "a cluster of %u blocks needs more adjacent SMs than are left around bad SM %s", size,
              smset_format(&card->bad).text);
    return NULL;
}

bool launch_fits_at_once(const struct card *card, const struct partition *partition,
                         const struct kernel_call *call, struct error *error)
{
    const CUlaunchConfig *config = call->config;
    int per_sm = 0;
    cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(
        &per_sm, call->function, (int)(config->blockDimX * config->blockDimY * config->blockDimZ),
        config->sharedMemBytes);
    const uint64_t blocks = (uint64_t)config->gridDimX * config->gridDimY * config->gridDimZ;
    const uint64_t needed = per_sm > 0 ? (blocks + (unsigned)per_sm - 1) / (unsigned)per_sm : 0;
    if (needed <= partition->green.sm_count || needed > card->gpu->sm_count)
        return true;
    return error_set(error, "its cooperative grid of %lu blocks needs %lu SMs, and %u are left",
                     blocks, needed, partition->green.sm_count);
}

static CUresult submit(enum launch_call api, const struct kernel_call *call, CUstream stream)
{
    CUlaunchConfig config = *call->config;
    config.hStream = stream;
    switch (api) {
    case LAUNCH_PLAIN:
        return cuda.cuLaunchKernel(call->function, config.gridDimX, config.gridDimY,
                                   config.gridDimZ, config.blockDimX, config.blockDimY,
                                   config.blockDimZ, config.sharedMemBytes, stream, call->arguments,
                                   call->extra);
    case LAUNCH_COOPERATIVE:
        return cuda.cuLaunchCooperativeKernel(
            call->function, config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX,
            config.blockDimY, config.blockDimZ, config.sharedMemBytes, stream, call->arguments);
    case LAUNCH_LEGACY_GRID:
        return cuda.cuLaunchGridAsync(call->function, (int)config.gridDimX, (int)config.gridDimY,
                                      stream);
    case LAUNCH_CONFIGURED:
        break;
    }
    return cuda.cuLaunchKernelEx(&config, call->function, call->arguments, call->extra);
}

static CUresult submit_in(struct partition *partition, enum launch_call api,
                          const struct kernel_call *call, CUstream stream)
{
    if (api != LAUNCH_LEGACY_GRID)
        return submit(api, call, stream);
    /* This call takes only streams of the current context. */
    struct driver_visit visit;
    struct error ignored;
    if (!partition_enter(partition, &visit, &ignored))
        return CUDA_ERROR_INVALID_CONTEXT;
    const CUresult result = submit(api, call, stream);
    partition_leave(partition, &visit);
    return result;
}

/* A cluster that no whole GPU could run is the program's own error, and not a refusal. */
static bool is_invalid_cluster(const struct kernel_call *call, CUstream stream)
{
    CUlaunchConfig config = *call->config;
    config.hStream = stream;
    int clusters = 1;
    const CUresult result = cuda.cuOccupancyMaxActiveClusters(&clusters, call->function, &config);
    return requested_cluster_size(&config) > 1 &&
           (result == CUDA_ERROR_INVALID_CLUSTER_SIZE || clusters == 0);
}

static bool try_remapping(enum launch_call api, struct card *card, const struct origin *origin,
                          const struct kernel_call *call, CUresult *result, struct error *why_not)
{
    if (api == LAUNCH_PLAIN || api == LAUNCH_CONFIGURED)
        return remapping_launch(card, origin, call, result, why_not);
    why_not->message[0] = '\0';
    if (fence_mode_remaps(fence_options.mode))
        error_set(why_not, "%s",
                  api == LAUNCH_COOPERATIVE ? "its grid is cooperative"
                                            : "it is launched by a call from before CUDA 4");
    return false;
}

CUresult fence_launch(enum launch_call api, const struct kernel_call *call, CUstream stream)
{
    struct origin origin;
    struct card *card = NULL;
    CUresult result = work_locate(stream, "a launch", &origin, &card);
    if (result != CUDA_SUCCESS)
        return result;
    if (!card) {
        code_will_use_kernel(call->function, origin.device);
        return fence_after_stream_call(submit(api, call, stream));
    }

    struct error why_not;
    if (try_remapping(api, card, &origin, call, &result, &why_not))
        return result;

    struct error error;
    pthread_mutex_lock(&card->lock);
    struct partition *partition = launch_partition(card, origin.context, call, &error);
    struct hop hop = {.lane = partition ? lane_for(partition, &origin, &error) : NULL,
                      .origin = stream};
    pthread_mutex_unlock(&card->lock);
    if (!hop.lane) {
        remapping_explain(card, &why_not, &error);
        return is_invalid_cluster(call, stream)
                   ? CUDA_ERROR_INVALID_CLUSTER_SIZE
                   : card_refuse(card, code_label(call->function).text, &error);
    }

    result = hop_enter(&hop, card, WORK_LAUNCH);
    if (result == CUDA_SUCCESS)
        result = hop_end(&hop, submit_in(partition, api, call, hop.stream));
    if (result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE &&
        !launch_fits_at_once(card, partition, call, &error))
        fence_refuse(code_label(call->function).text, &error);
    return result;
}

CUresult fence_check_multi_device(const CUDA_LAUNCH_PARAMS *launches, unsigned count)
{
    for (unsigned i = 0; launches && i < count; i++) {
        struct origin origin;
        struct card *card = NULL;
        const CUresult result = work_locate(launches[i].hStream, "a launch", &origin, &card);
        if (result != CUDA_SUCCESS)
            return result;
        if (card)
            return fence_refuse(code_label(launches[i].function).text,
                                &(struct error){"cuLaunchCooperativeKernelMultiDevice ignores "
                                                "green contexts"});
    }
    return CUDA_SUCCESS;
}

CUresult fence_for_query(CUfunction function, CUlaunchConfig *config)
{
    CUcontext context;
    struct card *card = cuda.cuStreamGetCtx(config->hStream, &context) == CUDA_SUCCESS
                            ? card_of_context(context)
                            : NULL;
    if (!card || !card->fenced)
        return CUDA_SUCCESS;
    struct error error;
    pthread_mutex_lock(&card->lock);
    const struct partition *partition = card_partition(card, context, &error);
    pthread_mutex_unlock(&card->lock);
    if (!partition)
        return card_refuse(card, code_label(function).text, &error);
    code_will_use_kernel(function, card->device);
    config->hStream = partition->green.stream;
    return CUDA_SUCCESS;
}
