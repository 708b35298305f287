/* The code that runs before a twin's body and decides which logical block it is, if any. The build
 * turns it into PTX, and the remapping pass pastes that into each twin.
 *
 * On a bad SM it uses only integer, branch and atomic instructions, and under Sleep no atomics. */
#include "passes/remap_launch.h"

typedef unsigned long long word;

extern __shared__ uint4 cushion_mailbox[];

enum {
    CLAIMS_PER_TIMESTAMP = 16
};

static __device__ unsigned sm_id()
{
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
}

static __device__ word now()
{
    word time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

/* An atomic, since a bad SM's loads are not trusted. */
static __device__ word peek(word *address)
{
    return atomicOr(address, 0);
}

static __device__ word own_index(const remap_launch &launch)
{
    return ((word)blockIdx.z * launch.grid[1] + blockIdx.y) * launch.grid[0] + blockIdx.x;
}

/* The block's number among the extra ones, or NO_BLOCK. */
static __device__ word extra_index(const remap_launch &launch)
{
    const uint3 origin = {launch.origin[0], launch.origin[1], launch.origin[2]};
    if (blockIdx.x < origin.x || blockIdx.y < origin.y || blockIdx.z < origin.z)
        return NO_BLOCK;
    const word row = (word)(blockIdx.z - origin.z) * (gridDim.y - origin.y) + blockIdx.y - origin.y;
    return row * (gridDim.x - origin.x) + blockIdx.x - origin.x;
}

/* Handoff and tickets */

static __device__ word *queue_of(handoff_state *state)
{
    return reinterpret_cast<word *>(state + 1);
}

/* Bounds a wait. Giving up could lose a block, so it fails the launch instead. */
struct patience {
    word deadline;
    word progress;
};

static __device__ void pause(const remap_launch &launch, handoff_state *state, patience *patience)
{
    __nanosleep(launch.poll_ns);
    if (now() < patience->deadline)
        return;
    word progress = peek(&state->tickets);
#pragma unroll 1
    for (int i = 0; i < HANDOFF_STRIPES; i++)
        progress += peek(&state->started[i].count);
    if (progress == patience->progress)
        __trap();
    *patience = {now() + launch.hold_ns, progress};
}

static __device__ patience be_patient(const remap_launch &launch)
{
    return {now() + launch.hold_ns / 2, NO_BLOCK};
}

static __device__ bool is_closed(handoff_state *state)
{
    return (long long)peek(&state->left) < 0;
}

/* Each extra block, and each that published its index, adds 1 as it leaves. The one that closes the
 * queue also subtracts their number, so whoever reaches zero is the last, and tidies up. */
static __device__ void leave(handoff_state *state, word total)
{
    const word step = 1 - total;
    if (atomicAdd(&state->left, step) + step != 0)
        return;
    for (int i = 0; i < HANDOFF_STRIPES; i++)
        atomicAnd(&state->started[i].count, 0);
    atomicAnd(&state->tickets, 0);
    atomicAnd(&state->published, 0);
}

static __device__ void publish_and_hold(const remap_launch &launch, bool is_extra)
{
    handoff_state *state = launch.state.handoff;
    if (!is_extra) {
        const word place = atomicAdd(&state->published, 1);
        if (place + 1 >= launch.extras)
            __trap(); /* the bad SMs took more blocks than they have room for */
        atomicOr(&queue_of(state)[place], own_index(launch) + 1);
    }
    for (patience patience = be_patient(launch); !is_closed(state);)
        pause(launch, state, &patience);
    leave(state, 0);
}

static __device__ word count_started(const volatile handoff_state *state)
{
    word sum = 0;
    for (int i = 0; i < HANDOFF_STRIPES; i++)
        sum += state->started[i].count;
    return sum;
}

/* A spare takes the entry that its ticket names. The first with none closes the queue, once every
 * block of the program's grid is accounted for, in whatever order they came. */
static __device__ word take_over(const remap_launch &launch)
{
    handoff_state *state = launch.state.handoff;
    const volatile handoff_state *view = state;
    const word ticket = atomicAdd(&state->tickets, 1);
    for (patience patience = be_patient(launch);; pause(launch, state, &patience)) {
        const word published = view->published;
        const word accounted = published + count_started(view);
        const word entry = ticket < published ? atomicExch(&queue_of(state)[ticket], 0) : 0;
        const bool closes = ticket == published && accounted == launch.blocks;
        if (entry || closes || (ticket > published && accounted == launch.blocks)) {
            leave(state, closes ? launch.extras + published : 0);
            return entry - 1;
        }
    }
}

/* Every block takes a ticket, those on bad SMs once the logical blocks have all been taken. */
static __device__ word take_ticket(const remap_launch &launch, bool is_bad)
{
    handoff_state *state = launch.state.handoff;
    if (is_bad)
        for (patience patience = be_patient(launch); peek(&state->tickets) < launch.blocks;)
            pause(launch, state, &patience);
    const word ticket = atomicAdd(&state->tickets, 1);
    if (ticket + 1 == launch.blocks + launch.extras)
        atomicAnd(&state->tickets, 0);
    return ticket < launch.blocks ? ticket : NO_BLOCK;
}

/* Sleep and Wait. The host launches again whatever is not done, so these may give up. */

static __device__ void sleep_or_wait(const remap_launch &launch)
{
    round_state *state = launch.state.round;
    const bool waits = launch.scheme == SCHEME_WAIT;
    if (waits)
        atomicAdd(&state->arrived, 1);
    const word end = now() + launch.hold_ns;
    while (now() < end && !(waits && peek(&state->arrived) == launch.blocks + launch.extras))
        __nanosleep(launch.poll_ns);
}

static __device__ word claim(const remap_launch &launch, word extra)
{
    round_state *state = launch.state.round;
    const word *block_list = reinterpret_cast<const word *>(state + 1);
    const word block = extra == NO_BLOCK ? own_index(launch)
                                         : block_list[(unsigned)extra % (unsigned)launch.masters];
    if (launch.scheme == SCHEME_WAIT)
        atomicAdd(&state->arrived, 1);
    const word bit = 1ULL << block % 64;
    if (block == NO_BLOCK || (atomicOr(launch.done + block / 64, bit) & bit))
        return NO_BLOCK;
    if (launch.scheme == SCHEME_SLEEP && block % CLAIMS_PER_TIMESTAMP == 0) {
        atomicMax(&state->first_claim, ~now());
        atomicMax(&state->last_claim, now());
    }
    return block;
}

/* One thread decides for its block. */
static __device__ word decide(const remap_launch &launch, bool is_bad)
{
    const word extra = extra_index(launch);
    if (extra != NO_BLOCK && extra >= launch.extras)
        return NO_BLOCK;
    if (launch.scheme == SCHEME_TICKETS)
        return take_ticket(launch, is_bad);
    if (!is_bad)
        return launch.scheme == SCHEME_HANDOFF ? take_over(launch) : claim(launch, extra);
    if (launch.scheme == SCHEME_HANDOFF)
        publish_and_hold(launch, extra != NO_BLOCK);
    else
        sleep_or_wait(launch);
    return NO_BLOCK;
}

static __device__ uint4 place_of(const remap_launch &launch, word block)
{
    if (block < launch.grid[0] || block == NO_BLOCK)
        return {(unsigned)block, 0, 0, block != NO_BLOCK};
    const unsigned row = (unsigned)(block / launch.grid[0]);
    return {(unsigned)block - row * launch.grid[0], row % launch.grid[1], row / launch.grid[1], 1};
}

extern "C" __global__ void cushion_prologue(const __grid_constant__ remap_launch launch)
{
    const unsigned sm = sm_id();
    const bool is_bad = REMAP_IS_BAD(launch, sm);
    const bool leads = (threadIdx.x | threadIdx.y | threadIdx.z) == 0;
    uint4 block = {blockIdx.x, blockIdx.y, blockIdx.z, 1};
    if (!is_bad && block.x < launch.unasked[0] && block.y < launch.unasked[1] &&
        block.z < launch.unasked[2]) { /* its SM only lies between bad ones */
        if (leads)
            atomicAdd(&launch.state.handoff->started[sm % HANDOFF_STRIPES].count, 1);
    } else {
        const word decision = leads ? decide(launch, is_bad) : NO_BLOCK;
        if (leads && !is_bad)
            cushion_mailbox[0] = place_of(launch, decision);
        __syncthreads(); /* also keeps every warp of a held block on its SM */
        if (is_bad)
            return;
        block = cushion_mailbox[0];
        __syncthreads();
        if (!block.w)
            return;
    }
    asm volatile("mov.u32 %%cushion_index0, %0; mov.u32 %%cushion_index1, %1;"
                 "mov.u32 %%cushion_index2, %2; bra.uni $cushion_body;"
                 :
                 : "r"(block.x), "r"(block.y), "r"(block.z)
                 : "memory");
}
