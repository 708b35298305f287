#include "gemm/confine.h"

#include "base/random.h"
#include "fence/code.h"
#include "steer/lane.h"

_Thread_local struct confinement *confinement;

static bool fits(const struct kernel_call *call, const struct partition *partition)
{
    CUlaunchConfig config = *call->config;
    config.hStream = partition->green.stream;
    for (unsigned i = 0; config.attrs && i < config.numAttrs; i++) {
        const CUlaunchAttributeValue *value = &config.attrs[i].value;
        int clusters = 0;
        if (config.attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
            value->clusterDim.x * value->clusterDim.y * value->clusterDim.z > 2 &&
            (cuda.cuOccupancyMaxActiveClusters(&clusters, call->function, &config) !=
                 CUDA_SUCCESS ||
             clusters == 0))
            return false;
    }
    return true;
}

/* Loading code can widen a partition, so on a GPU with bad SMs it needs the fence's proof too. */
static bool is_off_bad_sms(struct partition *partition, CUfunction function)
{
    struct card *card = card_of_device(partition->device);
    if (!card || !card->fenced)
        return true;
    struct error ignored;
    code_will_use_kernel(function, card->device);
    pthread_mutex_lock(&card->lock);
    const bool is_proven =
        card_partition(card, partition->primary, &ignored) && card_prove(card, partition, &ignored);
    pthread_mutex_unlock(&card->lock);
    return is_proven;
}

static bool hop_into(struct partition *partition, const struct kernel_call *call, CUstream stream)
{
    struct error ignored;
    struct origin origin = {.device = partition->device, .stream = stream};
    if (cuda.cuStreamGetCtx(stream, &origin.context) != CUDA_SUCCESS ||
        origin.context != partition->primary || !is_off_bad_sms(partition, call->function) ||
        !fits(call, partition))
        return false;
    pthread_mutex_lock(confinement->lock);
    struct hop hop = {.lane = lane_for(partition, &origin, &ignored), .origin = stream};
    pthread_mutex_unlock(confinement->lock);
    lanes_note_addition(); /* with the fence down, nobody else reports them */
    if (!hop.lane || lane_enter(&hop) != CUDA_SUCCESS)
        return false;
    CUlaunchConfig config = *call->config;
    config.hStream = hop.stream;
    const CUresult result =
        cuda.cuLaunchKernelEx(&config, call->function, call->arguments, call->extra);
    lane_leave(&hop);
    return result == CUDA_SUCCESS;
}

bool confine_launch(const struct kernel_call *call, bool is_movable, CUstream stream)
{
    const CUlaunchConfig *config = call->config;
    const uint64_t facts[] = {(uintptr_t)call->function, config->gridDimX, config->gridDimY,
                              config->gridDimZ};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        confinement->kernels = random_mix(confinement->kernels ^ facts[i]);
    if (!confinement->partition)
        return false;
    const bool has_hopped = is_movable && hop_into(confinement->partition, call, stream);
    confinement->has_escaped |= !has_hopped;
    return has_hopped;
}

struct pairs pairs_without(const struct smset *bad, unsigned sm_count)
{
    struct pairs pairs = {0};
    for (unsigned sm = 0; sm + 1 < sm_count; sm += 2)
        if (!smset_has(bad, sm) && !smset_has(bad, sm + 1))
            pairs.first_sms[pairs.count++] = sm;
    return pairs;
}

struct smset pairs_sms(const struct pairs *pairs, unsigned from, unsigned to)
{
    struct smset sms = {0};
    for (unsigned i = from; i < to; i++) {
        smset_add(&sms, pairs->first_sms[i]);
        smset_add(&sms, pairs->first_sms[i] + 1);
    }
    return sms;
}

struct smset fenced_sms_of(CUdevice device)
{
    struct smset bad = {0};
    struct card *card = card_of_device(device);
    if (card) {
        pthread_mutex_lock(&card->lock);
        bad = card->bad;
        pthread_mutex_unlock(&card->lock);
    }
    return bad;
}

bool can_be_steered(CUcontext context, CUdevice device, const struct gpu *gpu, struct error *error)
{
    int is_under_mps = 0, is_active = 0;
    unsigned flags;
    CUcontext primary = NULL;
    cuda.cuDeviceGetAttribute(&is_under_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, device);
    if (!card_has_true_sm_ids(&(struct card){.gpu = gpu, .is_under_mps = is_under_mps}, error))
        return false;
    if (!green_suits_device(device))
        return error_set(error, "this GPU has no green contexts");
    if (cuda.cuDevicePrimaryCtxGetState(device, &flags, &is_active) == CUDA_SUCCESS && is_active &&
        cuda.cuDevicePrimaryCtxRetain(&primary, device) == CUDA_SUCCESS)
        cuda.cuDevicePrimaryCtxRelease_v2(device);
    return context == primary || error_set(error, "the program does not use the primary context");
}
