/* A device: its SMs, the grids that want them, and the host threads that run them. */
#pragma once

#include "vgpu/engine/heap.h"
#include "vgpu/engine/state.h"

/* A block's place on an SM. */
struct seat {
    struct grid *grid;
    uint64_t number;
    struct cluster *cluster;
    struct block *block; /* made when it first runs */
    bool finished;
    uint64_t thread_instructions; /* these two once it has finished */
    struct vgpu_write last_write;
};

struct sm {
    struct sm *next_queued;
    bool busy; /* queued or running */
    struct room room;
    struct vgpu_counts counts;
    uint64_t stuck_since; /* 0 unless all its blocks spin to no effect */
    /* Others only append; the worker that runs the SM owns the seats that it found there. */
    unsigned seat_count;
    struct seat seats[VGPU_BLOCKS_PER_SM];
};

struct vgpu_device {
    struct vgpu_config config;
    struct heap heap;
    struct spare_blocks spares;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t work_queued, all_done;
    struct sm *sms;
    struct sm *first_queued, *last_queued;
    struct grid *grids;  /* by priority, then by age */
    unsigned unfinished; /* grids whose callback has not returned */
    uint64_t launches, random_state;
    unsigned waiting_hosts;
    uint64_t host_waits_since;
    unsigned idle_turns; /* in a row */
    bool refuses_grids, closing;
    pthread_t *workers;
    unsigned worker_count;
};

static const struct room empty_sm = {VGPU_BLOCKS_PER_SM, VGPU_THREADS_PER_SM, VGPU_REGISTERS_PER_SM,
                                     VGPU_SHARED_PER_SM};

/* grid.c */
unsigned blocks_that_fit(struct room space, struct room block);
struct grid *grid_create(struct vgpu_device *device, const struct vgpu_launch *launch);

/* Adds a finished block to the grid's result. Needs the device's lock. */
void grid_note_block(const struct seat *seat);

/* Tells the launcher how it ended, and frees it. */
void grid_complete(struct grid *grid);

/* scheduler.c. All of these need the device's lock. */

/* Gives waiting blocks to the SMs that have room. */
void schedule(struct vgpu_device *device);

/* Frees the room of a block that has ended. */
void seat_vacate(struct sm *sm, const struct seat *seat);
void sm_enqueue(struct vgpu_device *device, struct sm *sm);
