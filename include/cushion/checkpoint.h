/* Checkpoints inside CUDA kernels. Build with plain nvcc, and run under `cushion run`. Without
 * Cushion the marks compile to nothing. docs/checkpoints.md is the manual. */
#ifndef CUSHION_CHECKPOINT_H
#define CUSHION_CHECKPOINT_H

enum {
    CUSHION_DAMAGE_LIMIT = 1024
};

/* The words that cushion_damage has reported in one context. */
struct cushion_damage_list {
    unsigned is_watched;
    unsigned count;
    unsigned long long *unrepaired; /* a counter that the host can see */
    struct {
        unsigned long long word_address;
        unsigned damaged_value;
        unsigned padding;
    } entries[CUSHION_DAMAGE_LIMIT];
};

#if defined(__CUDACC__) && !defined(CUSHION_CHECKPOINT_TYPES_ONLY)

/* The block commits its work so far. After a fault it comes back here. */
#define cushion_checkpoint()                                                                       \
    asm volatile(                                                                                  \
        "{ .reg .b32 cushion_checkpoint; mov.b32 cushion_checkpoint, %0; }" ::"n"(__LINE__)        \
        : "memory")

/* If the condition is false in any thread, the block rolls back when it reaches its next
 * checkpoint. Until then the thread runs on. */
#define cushion_assert(...)                                                                        \
    asm volatile("{ .reg .b32 cushion_assert; mov.b32 cushion_assert, %0; }" ::"r"(                \
        (__VA_ARGS__) ? 0 : __LINE__))

/* Cushion fills this in. It also marks a module whose PTX was left out, which is then refused. */
static __device__ __attribute__((used)) struct cushion_damage_list *cushion_backups;

/* Simulates a memory error that the hardware detects: flips these bits of a word in global memory,
 * and reports its address to `--detect reported`. Call it from a kernel without checkpoints. */
static __device__ __forceinline__ void cushion_damage(unsigned *word, unsigned bits)
{
    struct cushion_damage_list *list = cushion_backups;
    const bool is_watched = list && list->is_watched;
    unsigned place = CUSHION_DAMAGE_LIMIT;
    if (is_watched) {
        atomicAdd(list->unrepaired, 1ULL);
        place = atomicAdd(&list->count, 1U);
        __threadfence();
    }
    const unsigned damaged = atomicXor(word, bits) ^ bits;
    if (place < CUSHION_DAMAGE_LIMIT) {
        list->entries[place].damaged_value = damaged;
        __threadfence();
        atomicExch(&list->entries[place].word_address, (unsigned long long)word);
    }
}

/* Tells Cushion, at no cost, which programs and libraries have kernels worth unpacking. */
#if !defined(__CUDA_ARCH__) && defined(__ELF__)
__asm__(".pushsection .note.cushion, \"a\", %note\n"
        ".balign 4\n"
        ".long 8, 0, 1\n"
        ".asciz \"Cushion\"\n"
        ".popsection");
#endif

#endif
#endif
