/* Chooses the SM of each block. Blocks start in order, as they do on a real card, unless the
 * policy shuffles them.
 *
 * Fermi's policy is from "An improved fault mitigation strategy for CUDA Fermi GPUs": the first
 * wave visits the even SMs and then the odd ones, round after round, except that the last round of
 * a grid that fits at once goes in plain order. Later blocks go to any SM that has room. */
#include <stdlib.h>

#include "base/placement_rule.h"
#include "vgpu/engine/device.h"

/* The SMs that could take a grid's next block. */
struct vacancies {
    unsigned count, total;
    struct {
        uint16_t sm, blocks;
    } at[SM_LIMIT];
};

void sm_enqueue(struct vgpu_device *device, struct sm *sm)
{
    sm->busy = true;
    sm->next_queued = NULL;
    if (device->first_queued)
        device->last_queued->next_queued = sm;
    else
        device->first_queued = sm;
    device->last_queued = sm;
}

static struct cluster *cluster_create(const struct grid *grid)
{
    struct cluster *cluster = calloc(1, sizeof *cluster);
    if (!cluster)
        return NULL;
    cluster->shared = calloc(grid->cluster_size, grid->room.shared);
    if (!cluster->shared) {
        free(cluster);
        return NULL;
    }
    pthread_mutex_init(&cluster->lock, NULL);
    cluster->live = grid->cluster_size * grid->threads;
    cluster->holders = grid->cluster_size;
    return cluster;
}

void seat_vacate(struct sm *sm, const struct seat *seat)
{
    struct room taken = seat->grid->room;
    sm->room.blocks += taken.blocks;
    sm->room.threads += taken.threads;
    sm->room.registers += taken.registers;
    sm->room.shared += taken.shared;
    grid_note_block(seat);
    if (seat->cluster && !--seat->cluster->holders) {
        pthread_mutex_destroy(&seat->cluster->lock);
        free(seat->cluster->shared);
        free(seat->cluster);
    }
}

/* Seats the grid's next block. `cluster` carries over from one block to the next. */
static void seat_block(struct grid *grid, struct vacancies *vacancies, unsigned choice,
                       struct cluster **cluster)
{
    struct vgpu_device *device = grid->device;
    struct sm *sm = &device->sms[vacancies->at[choice].sm];
    if (grid->cluster_size > 1 && grid->started % grid->cluster_size == 0) {
        *cluster = cluster_create(grid);
        if (!*cluster)
            grid_fail(grid, CUDA_ERROR_OUT_OF_MEMORY, "no memory for a cluster");
    }
    vacancies->at[choice].blocks--;
    vacancies->total--;
    sm->room.blocks -= grid->room.blocks;
    sm->room.threads -= grid->room.threads;
    sm->room.registers -= grid->room.registers;
    sm->room.shared -= grid->room.shared;
    uint64_t number = grid->started++;
    if (grid->block_step)
        number = (uint64_t)((grid->first_block + (unsigned __int128)number * grid->block_step) %
                            grid->block_count);
    sm->seats[sm->seat_count++] =
        (struct seat){.grid = grid, .number = number, .cluster = *cluster};
    sm->stuck_since = 0;
    if (!sm->busy) {
        sm_enqueue(device, sm);
        pthread_cond_signal(&device->work_queued);
    }
}

static void find_vacancies(const struct grid *grid, struct vacancies *vacancies)
{
    const struct vgpu_device *device = grid->device;
    vacancies->count = vacancies->total = 0;
    for (unsigned sm = 0; sm < device->config.sm_count; sm++) {
        unsigned blocks = blocks_that_fit(device->sms[sm].room, grid->room);
        if (!blocks || !smset_has(&grid->launch.sms, sm))
            continue;
        vacancies->at[vacancies->count].sm = (uint16_t)sm;
        vacancies->at[vacancies->count++].blocks = (uint16_t)blocks;
        vacancies->total += blocks;
    }
}

static void seat_first_wave(struct grid *grid, struct vacancies *vacancies, uint64_t end)
{
    struct cluster *cluster = NULL;
    while (grid->started < end) {
        bool in_order =
            fermi_round_is_in_order(grid->started, grid->block_count, end, vacancies->count);
        for (unsigned parity = 0; parity < (in_order ? 1U : 2U); parity++) {
            for (unsigned i = 0; i < vacancies->count && grid->started < end; i++) {
                if (vacancies->at[i].blocks && (in_order || vacancies->at[i].sm % 2 == parity))
                    seat_block(grid, vacancies, i, &cluster);
            }
        }
    }
}

static unsigned random_below(struct vgpu_device *device, unsigned limit)
{
    uint64_t z = device->random_state += 0x9e3779b97f4a7c15; /* SplitMix64 */
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (unsigned)(((z ^ z >> 31) >> 32) * limit >> 32);
}

static void seat_at_random(struct grid *grid, struct vacancies *vacancies, uint64_t end)
{
    struct cluster *cluster = NULL;
    while (grid->started < end) {
        unsigned choice = random_below(grid->device, vacancies->count);
        seat_block(grid, vacancies, choice, &cluster);
        if (!vacancies->at[choice].blocks)
            vacancies->at[choice] = vacancies->at[--vacancies->count];
    }
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* Backwards, which is the worst order for most schemes, or in strides. */
static void shuffle(struct grid *grid)
{
    bool backwards = random_below(grid->device, 2);
    uint64_t step = backwards ? grid->block_count - 1 : 1 + random_below(grid->device, 1 << 20);
    while (common_divisor(step, grid->block_count) != 1)
        step++;
    grid->block_step = step;
    grid->first_block = backwards ? grid->block_count - 1 : random_below(grid->device, 1 << 20);
}

static void schedule_grid(struct grid *grid)
{
    if (grid->device->config.policy == VGPU_POLICY_SHUFFLED && !grid->started &&
        grid->cluster_size == 1)
        shuffle(grid);
    struct vacancies vacancies;
    find_vacancies(grid, &vacancies);
    uint64_t together = grid->launch.cooperative ? grid->block_count : grid->cluster_size;
    uint64_t end = grid->started + vacancies.total / together * together;
    if (end > grid->block_count)
        end = grid->block_count;
    if (!grid->started && grid->device->config.policy == VGPU_POLICY_FERMI)
        seat_first_wave(grid, &vacancies, end);
    else
        seat_at_random(grid, &vacancies, end);
}

void schedule(struct vgpu_device *device)
{
    for (struct grid *grid = device->grids; grid; grid = grid->next) {
        if (grid->started < grid->block_count && grid->status == CUDA_SUCCESS)
            schedule_grid(grid);
    }
}
