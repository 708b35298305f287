/* A kernel with an injected fault: it computes a wrong value on the SMs in $FAULTY_SMS, and records
 * where it ran. A program runs the cases named on its command line and prints for each
 * "<case>: right on N SMs" or "<case>: corrupted ...". It exits with 2 if CUDA fails. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    WITNESS_SM_LIMIT = 512,
    WITNESS_BLOCKS_PER_SM = 16,
    WITNESS_THREADS = 32,
};

/* In pinned host memory. */
struct witness {
    unsigned char faulty[WITNESS_SM_LIMIT];
    unsigned char reached[WITNESS_SM_LIMIT];
    unsigned values[WITNESS_SM_LIMIT * WITNESS_BLOCKS_PER_SM];
};

extern struct witness *witness;
extern unsigned witness_blocks;

/* Clears the witness, for grids of witness_blocks on a GPU with this many SMs. */
void witness_reset(unsigned sm_count);

/* Notes that a grid is to run with this step, after those noted before it. Returns the step. */
unsigned witness_expect(unsigned step);

unsigned witness_reached(void);
bool witness_reached_faulty(void);

/* Fails the case under way, for a reason other than a wrong value. */
__attribute__((noreturn)) void witness_give_up(const char *what);
#define REQUIRE(condition) ((condition) ? (void)0 : witness_give_up(#condition))

/* Marks the case under way as corrupted. */
void witness_corrupt(void);

void witness_fail(int code, const char *call);
#define CHECK(call) witness_fail((int)(call), #call)

/* Records $FAULTY_SMS in the fault map as an operator would, and waits for the fence to follow. */
void witness_mark_faulty(void);

void witness_register(const char *name, void (*run)(void));
#define CASE(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        witness_register(#name, name);                                                             \
    }                                                                                              \
    static void name(void)

/* Each program supplies these: `witness` and witness_reset before a case, and a wait after it. */
void case_begin(void);
void case_end(void);

#ifdef __cplusplus
}
#endif

#ifdef __CUDACC__
static __device__ inline unsigned sm_id(void)
{
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
}

static __device__ inline unsigned long long nanoseconds(void)
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* Waits until `flag` is set, if there is one, but no longer than the limit. */
static __device__ inline bool wait_for(const volatile unsigned *flag, unsigned microseconds)
{
    const unsigned long long start = nanoseconds();
    while (!(flag && *flag) && nanoseconds() - start < microseconds * 1000ULL)
        __nanosleep(1000);
    return flag && *flag;
}

/* The result depends on the order of the grids, and shows any that ran twice or not at all. */
static __device__ inline void witness_block(struct witness *state, unsigned step)
{
    if (threadIdx.x != 0)
        return;
    const unsigned sm = sm_id();
    /* Not wait_for, which would mark the kernel as one whose blocks wait for each other. */
    for (const unsigned long long start = nanoseconds(); nanoseconds() - start < 5000;)
        continue;
    state->reached[sm] = 1;
    state->values[blockIdx.x] = state->values[blockIdx.x] * 31 + step + state->faulty[sm];
}
#endif
