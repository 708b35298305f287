#include "fence/card.h"

#include <stdlib.h>

#include "fence/fence.h"
#include "steer/lane.h"

/* The SMs that one context's work may use, and the partition that fences it. */
struct zone {
    struct smset home; /* the whole GPU, except in a green context of the program's own */
    struct partition *partition;
    unsigned bad_count; /* when `partition` was chosen */
};

static struct card cards[GPU_LIMIT];
static unsigned card_count;

/* A proof holds until the epoch moves, and not at all while a doubt is open. */
static atomic_ulong epoch = 1;
static atomic_uint open_doubts;

void cards_open(const struct gpu_list *gpus, struct ledger_entry *entry)
{
    for (unsigned i = 0; i < gpus->count; i++) {
        struct card *card = &cards[i];
        card->device = (CUdevice)i;
        card->gpu = &gpus->gpus[i];
        card->record = &entry->gpus[i];
        int under_mps = 0;
        cuda.cuDeviceGetAttribute(&under_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, card->device);
        card->is_under_mps = under_mps;
        card->can_be_split = green_suits_device(card->device);
        pthread_mutex_init(&card->lock, NULL);
        card_add_bad_sms(card, &card->record->bad_sms);
    }
    card_count = gpus->count;
}

void cards_abandon(void)
{
    card_count = 0;
}

struct card *card_of_device(CUdevice device)
{
    return (unsigned)device < card_count ? &cards[device] : NULL;
}

struct card *card_of_context(CUcontext context)
{
    if (!context)
        return NULL;
    for (unsigned i = 0; i < card_count; i++)
        if (cards[i].primary == context)
            return &cards[i];
    CUdevice device = -1;
    if (cuda.cuCtxPushCurrent_v2(context) == CUDA_SUCCESS) {
        cuda.cuCtxGetDevice(&device);
        cuda.cuCtxPopCurrent_v2(&context);
    }
    return card_of_device(device);
}

bool card_add_bad_sms(struct card *card, const struct smset *bad)
{
    pthread_mutex_lock(&card->lock);
    const struct smset all_bad = smset_union(&card->bad, bad);
    const bool grew = !smset_equal(&all_bad, &card->bad);
    if (grew) {
        card->bad = card->record->bad_sms = all_bad;
        card->bad_count = smset_count(&all_bad);
        card->fenced = true;
        epoch++;
    }
    pthread_mutex_unlock(&card->lock);
    return grew;
}

CUresult card_refuse(struct card *card, const char *what, const struct error *reason)
{
    const CUresult fault = card->primary ? driver_context_fault(card->primary) : CUDA_SUCCESS;
    return fault != CUDA_SUCCESS ? fault : fence_refuse(what, reason);
}

void cards_begin_doubt(void)
{
    open_doubts++;
}

void cards_end_doubt(void)
{
    epoch++;
    open_doubts--;
}

bool card_has_true_sm_ids(const struct card *card, struct error *error)
{
    if (card->is_under_mps)
        return error_set(error, "under MPS, SM ids do not name the same silicon in every process");
    if (gpu_is_mig(card->gpu))
        return error_set(error, "under MIG, SM ids are the instance's and not the card's");
    return true;
}

static struct zone *add_zone(struct card *card, CUcontext context, const struct smset *home,
                             struct error *error)
{
    struct zone *zone = calloc(1, sizeof *zone);
    if (zone && pointer_map_add(&card->zones, context, zone)) {
        zone->home = *home;
        return zone;
    }
    free(zone);
    error_set(error, "out of memory");
    return NULL;
}

static bool find_home(struct card *card, CUcontext context, struct smset *home, struct error *error)
{
    *home = smset_first(card->gpu->sm_count);
    if (context == card->steering.primary)
        return true;
    struct driver_visit visit;
    if (!driver_enter(&visit, context, error))
        return false;
    CUgreenCtx green = NULL;
    cuda.cuStreamGetGreenCtx(CU_STREAM_LEGACY, &green);
    driver_leave(&visit);
    if (!green)
        return error_set(error, "its context was created before the GPU had a bad SM, and green "
                                "contexts cannot run its code; start the program again");
    return steering_identify(&card->steering, green, home, error);
}

static struct zone *zone_of(struct card *card, CUcontext context, struct error *error)
{
    struct zone *zone = pointer_map_get(&card->zones, context);
    if (zone)
        return zone;
    struct smset home;
    if (!card->steering.primary &&
        (!card_has_true_sm_ids(card, error) ||
         !steering_open(&card->steering, card->device, card->gpu, error)))
        return NULL;
    return find_home(card, context, &home, error) ? add_zone(card, context, &home, error) : NULL;
}

bool card_prove(struct card *card, struct partition *partition, struct error *error)
{
    const bool in_doubt = open_doubts > 0;
    const unsigned long now = epoch;
    if (partition->proven_at == now && !in_doubt)
        return true;
    /* Not even the probe may run on an SM that is known to be bad. */
    if (!smset_overlaps(&partition->sms, &card->bad) &&
        !steering_reprobe(&card->steering, partition, error))
        return error_wrap(error, "cannot prove the fence");
    const struct smset reached = smset_intersection(&partition->sms, &card->bad);
    if (smset_overlaps(&reached, &partition->allowed))
        return error_set(error, "SM %s has been marked bad since", smset_format(&reached).text);
    if (!smset_is_empty(&reached))
        return error_set(error,
                         "the driver has added bad SM %s to every green context, as it does once "
                         "a module that uses dynamic parallelism is loaded",
                         smset_format(&reached).text);
    partition->proven_at = now;
    card->record->proofs++;
    return true;
}

static struct partition *build_partition(struct card *card, const struct zone *zone,
                                         struct error *error)
{
    const struct smset allowed = smset_difference(&zone->home, &card->bad);
    struct partition *partition = steering_partition(&card->steering, &allowed, error);
    if (!partition) {
        error_wrap(error, "cannot build the fence");
        return NULL;
    }
    CUcontext context = partition->green.context;
    if (context && smset_count(&zone->home) == card->gpu->sm_count)
        card->record->fenced_sms = smset_difference(&zone->home, &partition->sms);
    if (!context) {
        error_set(error, "no SM is left once bad SM %s and their neighbours are fenced",
                  smset_format(&card->bad).text);
        return NULL;
    }
    /* Graph nodes remember this context, and must find their way home from it. */
    struct zone *own = pointer_map_get(&card->zones, context);
    if (!own && !(own = add_zone(card, context, &zone->home, error)))
        return NULL;
    return own->partition = partition;
}

struct partition *card_partition(struct card *card, CUcontext context, struct error *error)
{
    struct zone *zone = zone_of(card, context, error);
    if (!zone || (zone->partition && zone->bad_count == card->bad_count))
        return zone ? zone->partition : NULL;
    /* The new bad SM may be a neighbour that is fenced already. */
    if (!zone->partition || smset_overlaps(&zone->partition->sms, &card->bad))
        zone->partition = build_partition(card, zone, error);
    zone->bad_count = card->bad_count;
    return zone->partition;
}

struct partition *card_proven_partition(struct card *card, CUcontext context, struct error *error)
{
    struct partition *partition = card_partition(card, context, error);
    return partition && card_prove(card, partition, error) ? partition : NULL;
}

void card_forget_context(struct card *card, CUcontext context)
{
    free(pointer_map_take(&card->zones, context));
    for (struct partition *each = card->steering.partitions; each; each = each->next)
        lanes_close(each, context);
}

void card_close(struct card *card)
{
    struct driver_visit visit;
    struct error ignored;
    if (card->fenced && card->primary && driver_enter(&visit, card->primary, &ignored)) {
        remapper_close(&card->remapper);
        driver_leave(&visit);
    }
    card->remapper = (struct remapper){0};
    pointer_map_clear(&card->code, free);
    pointer_map_clear(&card->zones, free);
    steering_close(&card->steering);
    card->incarnation++;
}
