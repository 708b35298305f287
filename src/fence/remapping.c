#include "fence/remapping.h"

#include "fence/code.h"
#include "fence/fence.h"

/* Pairs can leave no SM only when at least half are bad. */
static bool may_lack_partition(const struct card *card)
{
    return !card->can_be_split || 2 * card->bad_count >= card->gpu->sm_count;
}

bool remapping_is_allowed(const struct card *card)
{
    const enum fence_mode mode = fence_options.mode;
    return card->fenced && (fence_mode_remaps(mode) || (mode == FENCE_AUTO && card->suits_handoff &&
                                                        may_lack_partition(card)));
}

bool remapping_is_foreseen(void)
{
    const struct card *card;
    for (CUdevice device = 0; fence_is_up() && (card = card_of_device(device)); device++)
        if (remapping_is_allowed(card))
            return true;
    return false;
}

/* A green context of the program's own may have no healthy SM, and its blocks would wait for one.
 */
bool remapping_is_chosen(struct card *card, CUcontext context)
{
    struct error ignored;
    return remapping_is_allowed(card) && context == card->primary &&
           card_has_true_sm_ids(card, &ignored) &&
           (fence_options.mode != FENCE_AUTO || !card_partition(card, context, &ignored));
}

void remapping_explain(const struct card *card, const struct error *why_not, struct error *error)
{
    const struct error reason = *error;
    struct error ignored;
    if (why_not->message[0]) {
        error_set(error, "it cannot be remapped, because %.200s; nor partitioned: %.400s",
                  why_not->message, reason.message);
    } else if (card && fence_options.mode == FENCE_AUTO && !card->suits_handoff &&
               may_lack_partition(card) && card_has_true_sm_ids(card, &ignored)) {
        error_set(error,
                  "%.400s; --fence handoff could run it, but the fault map does not say that the "
                  "integer, branch and atomic units of the bad SMs are sound",
                  reason.message);
    }
}

/* Evaluates `action` with the card's primary context current, or gives NULL. */
#define IN_PRIMARY(card, error, action)                                                            \
    ({                                                                                             \
        struct driver_visit visit_;                                                                \
        __typeof__(action) made_ = NULL;                                                           \
        if (driver_enter(&visit_, (card)->primary, error)) {                                       \
            made_ = (action);                                                                      \
            driver_leave(&visit_);                                                                 \
        }                                                                                          \
        made_;                                                                                     \
    })

static struct twin *find_twin(struct card *card, CUfunction function, struct error *why_not)
{
    struct pointer_map *twins = &card->remapper.twins;
    struct twin *twin = pointer_map_get(twins, function);
    if (!twin) {
        code_load(card, function);
        twin = IN_PRIMARY(card, why_not, twin_add(twins, function, card->gpu->sm_count));
    }
    if (twin && twin->function)
        return twin;
    error_set(
        why_not,
        "it has no PTX as new as its machine code, needs clusters or the device linker, or was "
        "loaded before the GPU had a bad SM");
    return NULL;
}

bool remapping_prepare(struct card *card, const struct kernel_call *call, struct remapped *remapped,
                       struct error *why_not)
{
    struct twin *twin = find_twin(card, call->function, why_not);
    if (!twin || !remapped_prepare(remapped, twin, call, &card->bad, card->gpu->sm_count,
                                   &fence_options, why_not))
        return false;
    twin->holders++;
    card->record->fenced_sms = smset_union(&card->record->fenced_sms, &card->bad);
    return true;
}

struct lease *remapping_take_lease(struct card *card, size_t size, struct error *why_not)
{
    return IN_PRIMARY(card, why_not, lease_take(&card->remapper.leases, size, why_not));
}

CUfunction remapping_transfer_kernel(struct card *card, struct error *why_not)
{
    struct transfer_kernel *kernel = &card->remapper.transfer_kernel;
    return kernel->function ? kernel->function
                            : IN_PRIMARY(card, why_not, transfer_kernel_open(kernel, why_not));
}

/* What a launch needs beside its twin: one or the other. */
struct room {
    struct lease *lease;
    struct desk *desk;
};

static bool find_room(struct card *card, const struct remapped *remapped, CUstream stream,
                      struct room *room, struct error *why_not)
{
    struct remapper *remapper = &card->remapper;
    if (remapped_needs_host(remapped)) {
        room->desk = IN_PRIMARY(card, why_not, desk_take(&remapper->desks, remapped, why_not));
        return room->desk;
    }
    const size_t size = remapped_state_size(remapped);
    room->lease = remapper_known_lease(remapper, stream, size);
    if (!room->lease)
        room->lease =
            IN_PRIMARY(card, why_not, remapper_new_lease(remapper, stream, size, why_not));
    return room->lease;
}

static CUresult run_at_once(struct card *card, struct remapped *remapped, struct lease *lease,
                            CUstream stream)
{
    remapped->launch.state.handoff = (struct handoff_state *)lease->address;
    const CUresult result = remapped_submit(remapped, stream);
    if (remapped->launch.scheme == SCHEME_TICKETS)
        card->record->in_order++;
    if (stream == CU_STREAM_PER_THREAD) {
        pthread_mutex_lock(&card->lock);
        lease_note_use(lease, stream);
        lease_return(&card->remapper.leases, lease);
        pthread_mutex_unlock(&card->lock);
    }
    return result;
}

static CUresult run_in_rounds(struct card *card, struct remapped *remapped, struct desk *desk,
                              CUstream stream)
{
    uint64_t faulty_grids = 0;
    const CUstreamCaptureMode mode = driver_relax_capture();
    const CUresult result = rounds_run(remapped, desk, stream, &faulty_grids);
    driver_restore_capture(mode);
    card->record->faulty_grids += faulty_grids;
    pthread_mutex_lock(&card->lock);
    desk->next = card->remapper.desks;
    card->remapper.desks = desk;
    pthread_mutex_unlock(&card->lock);
    if (result != CUDA_ERROR_TIMEOUT)
        return result;
    return fence_refuse(code_label(remapped->call->function).text,
                        &(struct error){"no healthy SM had room for its remaining blocks"});
}

/* Takes the card's lock over from the caller. */
static bool run(struct card *card, CUstream stream, const struct kernel_call *call,
                enum work_kind kind, CUresult *result, struct error *why_not)
{
    struct remapped remapped;
    struct room room = {0};
    const bool prepared = call->function && remapping_prepare(card, call, &remapped, why_not);
    const bool has_room = prepared && find_room(card, &remapped, stream, &room, why_not);
    pthread_mutex_unlock(&card->lock);
    if (has_room) {
        *result =
            fence_after_stream_call(room.desk ? run_in_rounds(card, &remapped, room.desk, stream)
                                              : run_at_once(card, &remapped, room.lease, stream));
        card->record->fenced[kind]++;
        card->record->remapped++;
    }
    if (prepared)
        twin_release(remapped.twin);
    return has_room;
}

/* Leaves the card locked if it is true. */
static bool lock_if_chosen(struct card *card, CUcontext context, struct error *why_not)
{
    why_not->message[0] = '\0';
    if (!remapping_is_allowed(card))
        return false;
    pthread_mutex_lock(&card->lock);
    if (remapping_is_chosen(card, context))
        return true;
    pthread_mutex_unlock(&card->lock);
    return false;
}

bool remapping_launch(struct card *card, const struct origin *origin,
                      const struct kernel_call *call, CUresult *result, struct error *why_not)
{
    return lock_if_chosen(card, origin->context, why_not) &&
           run(card, origin->stream, call, WORK_LAUNCH, result, why_not);
}

bool remapping_transfer(struct card *card, const struct origin *origin, struct memory_work *work,
                        CUresult *result, struct error *why_not)
{
    const bool is_own_stream = origin->device == card->device;
    if (!lock_if_chosen(card, is_own_stream ? origin->context : card->primary, why_not))
        return false;
    const enum transfer_path path = transfer_path(&work->transfer, card->device);
    if (path != TRANSFER_BY_KERNEL || !is_own_stream) {
        pthread_mutex_unlock(&card->lock);
        *result = CUDA_SUCCESS;
        return path == TRANSFER_NEEDS_NO_SM || error_set(why_not, ONLY_PLAIN_TRANSFERS);
    }
    const CUlaunchConfig grid = transfer_grid(&work->transfer);
    const struct kernel_call call = {remapping_transfer_kernel(card, why_not), &grid,
                                     (void *[]){&work->transfer}, NULL};
    return work->is_done = run(card, origin->stream, &call, work_kind_of(work), result, why_not);
}

void remapping_forget_stream(struct card *card, CUstream stream)
{
    if (!card->remapper.streams.entries)
        return;
    const CUstreamCaptureMode mode = driver_relax_capture();
    remapper_forget_stream(&card->remapper, stream);
    driver_restore_capture(mode);
}
