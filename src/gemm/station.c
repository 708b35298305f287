#include "gemm/station.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/random.h"
#include "fence/card.h"
#include "report/ledger.h"

/* With the partitions and the kernels, this stays under 256 MB. */
#define MEMORY_UNDER_AUTO (192UL << 20)
#define MEMORY_IN_GRAPHS_UNDER_AUTO (48UL << 20)
#define MEMORY_IN_GRAPHS (2UL << 30)

/* Of the budget. The rest pays for looking at the calls, and for costs that are not measured. */
#define SHARE_FOR_REPLAYS 0.5
#define SHARE_FOR_CHECKSUMS 0.2

#define SECONDS_BEFORE_REPLAYS 1.0 /* a shorter program could not pay for making the halves */

enum {
    MOST_SHAPES = 16384
};

pthread_mutex_t stations_lock = PTHREAD_MUTEX_INITIALIZER;
struct station *stations;
struct verify_options verify_options;

int64_t wall_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void share_alarms(struct station *station)
{
    static unsigned pages_used;
    unsigned long long *page = pages_used < LEDGER_ALARM_PAGES
                                   ? &ledger_own_entry()->gemm.alarms[pages_used++].count
                                   : NULL;
    if (page &&
        cuda.cuMemHostRegister_v2(page, sizeof ledger_own_entry()->gemm.alarms[0],
                                  CU_MEMHOSTREGISTER_DEVICEMAP) == CUDA_SUCCESS &&
        cuda.cuMemHostGetDevicePointer_v2(&station->alarms_on_device, page, 0) == CUDA_SUCCESS) {
        station->alarms = page;
    } else {
        station->alarms = &station->office->alarms;
        station->alarms_on_device = (CUdeviceptr)station->alarms;
    }
}

static bool open_station(struct station *station, struct error *error)
{
    static struct gpu_list gpus;
    if (!DRIVER_CALL(error, cuCtxGetDevice, &station->device) ||
        (!gpus.count && !gpu_list_query(&gpus, error)) || !kernels_load(error) ||
        !DRIVER_CALL(error, cuMemHostAlloc, (void **)&station->office, sizeof *station->office,
                     CU_MEMHOSTALLOC_DEVICEMAP))
        return false;
    memset(station->office, 0, offsetof(struct post_office, mailboxes));
    station->gpu = gpus.gpus[station->device];
    share_alarms(station);
    for (unsigned i = 0; i < MAILBOX_COUNT; i++)
        station->free_mailboxes[station->free_count++] = i;

    const bool is_auto = verify_options.mode == VERIFY_AUTO;
    station->pool.limit = is_auto ? MEMORY_UNDER_AUTO : SIZE_MAX / 2;
    station->pool.limit_in_graphs = is_auto ? MEMORY_IN_GRAPHS_UNDER_AUTO : MEMORY_IN_GRAPHS;
    const double share = (double)verify_options.budget_percent / 100, now = clock_seconds();
    station->budgets[BY_REPLAY] = budget_start(share < 1 ? share * SHARE_FOR_REPLAYS : 1, now);
    station->budgets[BY_CHECKSUMS] = budget_start(share < 1 ? share * SHARE_FOR_CHECKSUMS : 1, now);
    station->budgets[BY_REPLAY].credit = -share * SHARE_FOR_REPLAYS * SECONDS_BEFORE_REPLAYS;
    return true;
}

struct station *station_of(CUcontext context)
{
    struct station *station = stations;
    while (station && station->context != context)
        station = station->next;
    if (station || !(station = calloc(1, sizeof *station)))
        return station;
    station->context = station->pool.context = context;
    station->checks_end = &station->checks;
    station->other_shapes.slack = 1;
    pthread_mutex_init(&station->steering_lock, NULL);
    struct error error;
    struct driver_visit visit;
    if (driver_enter(&visit, context, &error)) {
        open_station(station, &error);
        driver_leave(&visit);
    }
    if (!station->office)
        log_message("matrix products in one context go unverified: %s", error.message);
    station->next = stations;
    return stations = station;
}

struct shape *station_shape(struct station *station, const struct product *product,
                            const struct gemm_settings *settings)
{
    const int64_t facts[] = {product->d.rows,    product->d.columns,  product->a.columns,
                             product->batch,     product->a.type,     product->d.type,
                             product->a.by_rows, product->b.by_rows,  product->c.data != NULL,
                             settings->compute,  settings->math_mode, settings->epilogue};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        hash = random_mix(hash ^ (uint64_t)facts[i]);
    const void *key = (const void *)hash;
    struct shape *shape = pointer_map_get(&station->shapes, key);
    if (shape)
        return shape;
    shape = station->shape_count < MOST_SHAPES ? calloc(1, sizeof *shape) : NULL;
    if (!shape || !pointer_map_add(&station->shapes, key, shape)) {
        free(shape);
        return &station->other_shapes;
    }
    station->shape_count++;
    shape->slack = 1;
    return shape;
}

static struct mailbox *take_mailbox(struct station *station, bool for_graph)
{
    if (station->free_count <= (for_graph ? MAILBOX_COUNT / 4 : 0))
        return NULL;
    struct mailbox *mailbox =
        &station->office->mailboxes[station->free_mailboxes[--station->free_count]];
    *mailbox = (struct mailbox){0};
    return mailbox;
}

struct block *station_take_block(struct station *station, enum block_use use, struct owner owner,
                                 size_t size)
{
    struct block *block = pool_take(&station->pool, use, owner, size);
    atomic_uint_fast64_t *most_memory = &ledger_own_entry()->gemm.counts.memory_bytes;
    if (station->pool.size > *most_memory)
        *most_memory = station->pool.size;
    return block;
}

struct check *station_open_check(struct station *station, enum block_use use, struct owner owner,
                                 size_t size)
{
    struct check *check = calloc(1, sizeof *check);
    if (check && (check->mailbox = take_mailbox(station, owner.capture)))
        check->block = station_take_block(station, use, owner, size);
    if (!check || check->block)
        return check;
    station_release_check(station, check);
    return NULL;
}

void station_add_check(struct station *station, struct check *check)
{
    *station->checks_end = check;
    station->checks_end = &check->next;
}

void station_release_check(struct station *station, struct check *check)
{
    if (check->mailbox)
        station->free_mailboxes[station->free_count++] =
            (unsigned)(check->mailbox - station->office->mailboxes);
    if (check->block)
        check->block->users--;
    if (check->vault)
        check->vault->users--;
    lifeline_drop(check->lifeline);
    free(check);
}

/* Blocks fill the SMs much in order, so these are chosen to give each SM another place in that
 * order than it has in the whole GPU: every other pair, and not the first. */
static struct smset half_of(const struct pairs *pairs, unsigned which)
{
    struct smset sms = {0};
    for (unsigned i = (pairs->count > 2) + which; i < pairs->count; i += 2) {
        const struct smset pair = pairs_sms(pairs, i, i + 1);
        sms = smset_union(&sms, &pair);
    }
    return sms;
}

static void make_halves(struct station *station, const struct smset *bad)
{
    struct error ignored; /* the replays then run in the same place as the original */
    const struct pairs pairs = pairs_without(bad, station->gpu.sm_count);
    const bool is_open =
        station->steering.primary ||
        (can_be_steered(station->context, station->device, &station->gpu, &ignored) &&
         steering_open(&station->steering, station->device, &station->gpu, &ignored));
    for (unsigned i = 0; i < 2; i++) {
        const struct smset sms = half_of(&pairs, i);
        struct partition *half =
            is_open ? steering_partition(&station->steering, &sms, &ignored) : NULL;
        station->halves[i] = half && half->green.stream ? half : NULL;
    }
}

bool station_lacks_halves(struct station *station)
{
    const struct smset bad = fenced_sms_of(station->device);
    pthread_mutex_lock(&station->steering_lock);
    const bool lacks = !station->has_tried_halves || station->halves_bad_count != smset_count(&bad);
    pthread_mutex_unlock(&station->steering_lock);
    return lacks;
}

void station_make_halves(struct station *station)
{
    const struct smset bad = fenced_sms_of(station->device);
    pthread_mutex_lock(&station->steering_lock);
    make_halves(station, &bad);
    station->has_tried_halves = true;
    station->halves_bad_count = smset_count(&bad);
    pthread_mutex_unlock(&station->steering_lock);
}

void station_places(struct station *station, struct confinement places[2])
{
    pthread_mutex_lock(&station->steering_lock);
    for (unsigned i = 0; i < 2; i++)
        places[i] = (struct confinement){.partition = station->halves[(station->next_half + i) % 2],
                                         .lock = &station->steering_lock};
    station->next_half++;
    pthread_mutex_unlock(&station->steering_lock);
}

void station_close(struct station *station)
{
    while (station->checks) {
        struct check *check = station->checks;
        station->checks = check->next;
        lifeline_drop(check->lifeline);
        free(check);
    }
    steering_close(&station->steering);
    pool_forget(&station->pool);
    pointer_map_clear(&station->shapes, free);
    free(station);
}
