#include "fence/contexts.h"

#include "fence/fence.h"
#include "fence/remapping.h"

#define SHARED "on a fenced GPU the program's own contexts are all the primary one, "

static struct card *lock_card(CUdevice device)
{
    fence_is_up();
    struct card *card = card_of_device(device);
    if (card)
        pthread_mutex_lock(&card->lock);
    return card;
}

/* Any GPU can have lanes for it, since copies go to the GPU that owns the memory. */
void context_forget(CUcontext context)
{
    struct card *card;
    for (CUdevice device = 0; context && (card = lock_card(device)); device++) {
        card_forget_context(card, context);
        pthread_mutex_unlock(&card->lock);
    }
}

void context_forget_green(CUgreenCtx green)
{
    CUcontext context;
    if (fence_is_up() && cuda.cuCtxFromGreenCtx(&context, green) == CUDA_SUCCESS)
        context_forget(context);
}

static void count_retain(CUdevice device, CUcontext context, bool is_new_user)
{
    struct card *card = lock_card(device);
    if (!card)
        return;
    card->primary = context;
    card->retains++;
    card->has_primary_user |= is_new_user;
    pthread_mutex_unlock(&card->lock);
}

void primary_retained(CUdevice device, CUcontext context)
{
    /* The runtime retains an alias that it finds current, where it would just have used the
     * original. */
    count_retain(device, context, !context_is_alias(NULL));
}

static void close_primary(CUdevice device)
{
    struct card *card = lock_card(device);
    if (!card)
        return;
    card_close(card);
    card->has_primary_user = false;
    pthread_mutex_unlock(&card->lock);
    context_forget(card->primary);
}

void primary_will_release(CUdevice device)
{
    struct card *card = lock_card(device);
    if (!card)
        return;
    const bool is_last = card->retains == 1;
    card->retains -= card->retains > 0;
    pthread_mutex_unlock(&card->lock);
    if (is_last)
        close_primary(device);
}

CUresult primary_will_reset(CUdevice device)
{
    const struct card *card = fence_is_up() ? card_of_device(device) : NULL;
    if (card && card->aliases > 0)
        return fence_refuse("cuDevicePrimaryCtxReset",
                            &(struct error){SHARED "and a reset would end them too"});
    close_primary(device);
    return CUDA_SUCCESS;
}

bool context_needs_alias(CUdevice device)
{
    const struct card *card = fence_is_up() ? card_of_device(device) : NULL;
    return card && card->fenced;
}

CUresult context_create_alias(CUcontext *context, unsigned flags, CUdevice device, bool restricted)
{
    if (restricted)
        return fence_refuse("cuCtxCreate", &(struct error){"a context with an execution affinity "
                                                           "or graphics data cannot be fenced"});
    CUresult result =
        flags ? cuda.cuDevicePrimaryCtxSetFlags_v2(device, flags & ~CU_CTX_MAP_HOST) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        result = cuda.cuDevicePrimaryCtxRetain(context, device);
    if (result != CUDA_SUCCESS)
        return result;
    count_retain(device, *context, false);
    card_of_device(device)->aliases++;
    return cuda.cuCtxPushCurrent_v2(*context);
}

static struct card *card_of_alias(CUcontext context)
{
    if (!fence_is_up())
        return NULL;
    if (!context)
        cuda.cuCtxGetCurrent(&context);
    struct card *card = card_of_context(context);
    return card && card->primary == context && card->aliases > 0 ? card : NULL;
}

bool context_is_alias(CUcontext context)
{
    return card_of_alias(context) != NULL;
}

CUresult context_attach_alias(CUcontext *context)
{
    return context_create_alias(context, 0, card_of_alias(NULL)->device, false);
}

CUresult context_check_variables(void)
{
    const struct card *card = card_of_alias(NULL);
    if (!card || card->aliases + card->has_primary_user < 2)
        return CUDA_SUCCESS;
    return fence_refuse(
        "access to a __device__ variable",
        &(struct error){SHARED "and several contexts would share its value; use only one"});
}

CUresult context_destroy_alias(CUcontext context)
{
    struct card *card = card_of_context(context);
    card->aliases--;
    CUcontext current = NULL;
    if (cuda.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == context)
        cuda.cuCtxPopCurrent_v2(&current);
    primary_will_release(card->device);
    return cuda.cuDevicePrimaryCtxRelease_v2(card->device);
}

static void each_lane_of(CUstream stream, void (*act)(struct partition *, const struct origin *))
{
    struct origin origin = {.stream = stream};
    if (!fence_is_up() || cuda.cuStreamGetCtx(stream, &origin.context) != CUDA_SUCCESS)
        return;
    struct card *card = card_of_context(origin.context);
    origin.device = card ? card->device : 0;
    for (CUdevice device = 0; (card = lock_card(device)); device++) {
        for (struct partition *each = card->steering.partitions; each; each = each->next)
            act(each, &origin);
        pthread_mutex_unlock(&card->lock);
    }
}

void stream_changed(CUstream stream)
{
    each_lane_of(stream, lane_refresh);
}

void stream_forget(CUstream stream)
{
    each_lane_of(stream, lane_close);
    struct card *card;
    for (CUdevice device = 0; fence_is_up() && (card = lock_card(device)); device++) {
        remapping_forget_stream(card, stream);
        pthread_mutex_unlock(&card->lock);
    }
}
