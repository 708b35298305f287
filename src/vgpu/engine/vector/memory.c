/* Loads and stores whose active lanes all fall in one window, which is checked for the whole warp
 * at once. Anything else, errors included, goes to ops/memory.c. */
#include "vgpu/engine/vector/vector.h"

#define NEVER_INLINE __attribute__((noinline))

/* A warp's addresses, as offsets that are all safe to read: lanes that are not active take the
 * first active lane's. */
struct access {
    LANE_ARRAY(u32, offsets);
    char *host;
    u32 size; /* that may be read */
};

ALWAYS_INLINE bool find_window(struct warp *warp, const struct op *op, u64 address,
                               struct window *window)
{
    const u64 reach = 1U << 30; /* offsets must fit 31 bits */
    if (op->space == PTX_SPACE_SHARED)
        *window =
            (struct window){.size = warp->block->grid->shared_end, .host = warp->block->shared};
    else
        *window = window_at(warp, op, op->space, address);
    u64 offset = address - window->start;
    if (offset >= window->size)
        return false;
    if (window->size > reach) {
        u64 skipped = offset > reach / 2 ? (offset - reach / 2) & -UINT64_C(64) : 0;
        window->start += skipped;
        window->host += skipped;
        window->size = window->size - skipped < reach ? window->size - skipped : reach;
    }
    return true;
}

ALWAYS_INLINE bool check_access(struct warp *warp, const struct op *op, u32 mask, u32 bytes,
                                struct access *access)
{
    struct window window;
    u64 address = read_lane(warp, op->in[0], first_lane(mask)) + (u64)op->displacement[0];
    bool narrow_address = op->in[0].width == WIDTH_32;
    if (!find_window(warp, op, narrow_address ? (u32)address : address, &window) ||
        window.size < bytes || window.start & (bytes - 1) || (narrow_address && window.start >> 32))
        return false;

    u64 shift = (u64)op->displacement[0] - window.start;
    u32 *offsets = access->offsets, first = (u32)(address - window.start);
    if (narrow_address) {
        const u32 *addresses = SOURCE(u32, 0);
        EVERY_LANE(i)
        offsets[i] = addresses[i] + (u32)shift;
    } else {
        const u64 *addresses = SOURCE(u64, 0);
        EVERY_LANE(i)
        offsets[i] = (u32)(addresses[i] + shift < UINT32_MAX ? addresses[i] + shift : UINT32_MAX);
    }
    if (mask != ALL_LANES) {
        LANE_ARRAY(u32, firsts);
        EVERY_LANE(i)
        firsts[i] = first;
        blend(offsets, mask, offsets, firsts, sizeof(u32));
    }

    LANE_ARRAY(u32, bad);

    u32 last = (u32)window.size - bytes;
    EVERY_LANE(i)
    bad[i] = offsets[i] | (last - offsets[i]) | -(offsets[i] & (bytes - 1));
    access->host = window.host;
    access->size = (u32)window.size;

    if (window.lane_stride) {
        EVERY_LANE(i)
        offsets[i] += i * window.lane_stride;
        access->size = 0;
    }
    return !mask_of(bad);
}

/* The commonest case, found with the least work: every lane is active, and takes the element after
 * the last one's in the block's shared memory or in the range that the op used before. */
ALWAYS_INLINE char *consecutive_elements(struct warp *warp, const struct op *op, u32 mask,
                                         u32 bytes)
{
    struct block *block = warp->block;
    struct window window;
    u64 address;
    u32 out_of_step;
    if (mask != ALL_LANES)
        return NULL;
    if (op->in[0].width == WIDTH_32) {
        const u32 *addresses = SOURCE(u32, 0);
        address = addresses[0];
        if (op->space != PTX_SPACE_SHARED || addresses[LANES - 1] - address != (LANES - 1) * bytes)
            return NULL;
        out_of_step = LANES_WHERE(addresses[i] != (u32)address + i * bytes);
        window = (struct window){.size = block->grid->shared_end, .host = block->shared};
    } else {
        const u64 *addresses = SOURCE(u64, 0);
        address = addresses[0];
        if (addresses[LANES - 1] - address != (LANES - 1) * bytes ||
            (op->space != PTX_SPACE_GLOBAL && op->space != PTX_SPACE_GENERIC))
            return NULL;
        out_of_step = LANES_WHERE(addresses[i] != address + (u64)i * bytes);
        window = *range_hint(block->worker, op);
    }
    address += (u64)op->displacement[0];
    u64 offset = address - window.start;
    bool inside = offset < window.size && window.size - offset >= LANES * bytes;
    return inside && !out_of_step && !(address & (bytes - 1)) ? window.host + offset : NULL;
}

/* The warps that follow will probably want what follows. */
ALWAYS_INLINE void prefetch_next(const void *elements, size_t bytes)
{
    for (size_t at = 0; at < LANES * bytes; at += 64)
        __builtin_prefetch((const void *)((uintptr_t)elements + 3 * LANES * bytes + at));
}

#ifdef __AVX512F__
/* Sixteen lanes mostly read within 128 bytes after the first of them, and then a permutation beats
 * a gather. `size` bytes from `host` may be read. */
ALWAYS_INLINE bool permute_words(u32 *values, const char *host, u64 size, const u32 *offsets,
                                 u64 shift)
{
    u64 first = offsets[0] + shift;
    __m512i distance =
        _mm512_sub_epi32(_mm512_load_si512(offsets), _mm512_set1_epi32((int)offsets[0]));
    if (first >= size || size - first < 4 || first % 4)
        return false;
    u64 words = (size - first) / 4 < 32 ? (size - first) / 4 : 32;
    __m512i index = _mm512_ror_epi32(distance, 2); /* a misaligned one becomes huge */
    if (_mm512_cmpge_epu32_mask(index, _mm512_set1_epi32((int)words)))
        return false;
    u32 readable = (u32)((UINT64_C(1) << words) - 1);
    __m512i low = _mm512_maskz_loadu_epi32((__mmask16)readable, host + first);
    __m512i high = _mm512_maskz_loadu_epi32((__mmask16)(readable >> 16), host + first + 64);
    _mm512_store_si512(values, _mm512_permutex2var_epi32(low, index, high));
    return true;
}
#else
/* Sixteen lanes mostly read one word, or one each. */
ALWAYS_INLINE bool permute_words(u32 *values, const char *host, u64 size, const u32 *offsets,
                                 u64 shift)
{
    typedef u32 words __attribute__((vector_size(16), aligned(4)));
    u64 first = offsets[0] + shift;
    u32 step = offsets[1] - offsets[0];
    words wrong = {0}, expected = offsets[0] + (words){0, step, 2 * step, 3 * step};
    for (unsigned i = 0; i < 4; i++)
        wrong |= ((const words *)offsets)[i] ^ (expected + 4 * i * step);
    if (step & ~4U || first >= size || size - first < 15 * step + 4 || first % 4 ||
        _mm_movemask_epi8((__m128i)(wrong == 0)) != 0xffff)
        return false;
    for (unsigned i = 0; i < 4; i++)
        ((words *)values)[i] =
            step ? ((const words *)(host + first))[i] : (words){0} + *(const u32 *)(host + first);
    return true;
}
#endif

/* Reads a word for each lane, `skip` bytes past its offset. */
ALWAYS_INLINE void gather_words(u32 *values, const struct access *access, u32 skip)
{
    for (unsigned half = 0; half < LANES; half += LANES / 2) {
        if (permute_words(values + half, access->host, access->size, access->offsets + half, skip))
            continue;
        for (unsigned i = half; i < half + LANES / 2; i++)
            values[i] = *(const u32 *)(access->host + skip + access->offsets[i]);
    }
}

/* Tiles in shared memory are read by rows or by broadcast, half a warp at a time. */
ALWAYS_INLINE bool read_tile(struct warp *warp, const struct op *op, u32 *values)
{
    if (op->space != PTX_SPACE_SHARED || op->in[0].width != WIDTH_32)
        return false;
    const struct block *block = warp->block;
    u64 size = block->grid->shared_end, shift = (u64)op->displacement[0];
    return permute_words(values, block->shared, size, SOURCE(u32, 0), shift) &&
           permute_words(values + LANES / 2, block->shared, size, SOURCE(u32, 0) + LANES / 2,
                         shift);
}

/* Defines name_any for vectors and scattered lanes, and `name` for one element. */
#define LOAD(name, stored, type)                                                                   \
    static NEVER_INLINE void name##_any(struct warp *warp, const struct op *op, uint32_t mask)     \
    {                                                                                              \
        struct access access;                                                                      \
        unsigned count = op->out_count;                                                            \
        if (!check_access(warp, op, mask, count * sizeof(stored), &access)) {                      \
            run_load(warp, op, mask);                                                              \
            return;                                                                                \
        }                                                                                          \
        for (unsigned k = 0; k < count; k++) {                                                     \
            LANE_ARRAY(type, values);                                                              \
            const char *host = access.host + k * sizeof(stored);                                   \
            if (sizeof(stored) == 4 && sizeof(type) == 4) {                                        \
                gather_words((u32 *)values, &access, k * sizeof(stored));                          \
            } else {                                                                               \
                EVERY_LANE(i)                                                                      \
                values[i] = (type) * (const stored *)(host + access.offsets[i]);                   \
            }                                                                                      \
            commit(warp, op->out[k], mask, values, sizeof(type));                                  \
        }                                                                                          \
    }                                                                                              \
    static void name(struct warp *warp, const struct op *op, uint32_t mask)                        \
    {                                                                                              \
        LANE_ARRAY(type, values);                                                                  \
        const stored *from;                                                                        \
        if (op->polls)                                                                             \
            note_poll(warp);                                                                       \
        if (sizeof(stored) == 4 && sizeof(type) == 4 && read_tile(warp, op, (u32 *)values)) {      \
            commit(warp, op->out[0], mask, values, sizeof(type));                                  \
        } else if ((from =                                                                         \
                        (const stored *)consecutive_elements(warp, op, mask, sizeof(stored)))) {   \
            EVERY_LANE(i)                                                                          \
            values[i] = (type)from[i];                                                             \
            commit(warp, op->out[0], ALL_LANES, values, sizeof(type));                             \
            prefetch_next(from, sizeof(stored));                                                   \
        } else {                                                                                   \
            name##_any(warp, op, mask);                                                            \
        }                                                                                          \
    }

/* Only a wide address can be global, and so needs to be exact. */
ALWAYS_INLINE void note_store(struct warp *warp, const struct op *op, unsigned lane, size_t bytes)
{
    u64 displacement = op->in[0].width == WIDTH_64 ? (u64)op->displacement[0] : 0;
    note_write(warp, op->space, read_lane(warp, op->in[0], lane) + displacement, bytes);
}

#define STORE(name, stored, type)                                                                  \
    static NEVER_INLINE void name##_any(struct warp *warp, const struct op *op, uint32_t mask)     \
    {                                                                                              \
        struct access access;                                                                      \
        unsigned count = op->in_count - 1U;                                                        \
        if (!check_access(warp, op, mask, count * sizeof(stored), &access)) {                      \
            run_store(warp, op, mask);                                                             \
            return;                                                                                \
        }                                                                                          \
        note_store(warp, op, first_lane(mask), count * sizeof(stored));                            \
        for (unsigned k = 0; k < count; k++) {                                                     \
            const type *values = SOURCE(type, 1 + k);                                              \
            char *host = access.host + k * sizeof(stored);                                         \
            FOR_EACH_LANE(i, mask)                                                                 \
            *(stored *)(host + access.offsets[i]) = (stored)values[i];                             \
        }                                                                                          \
    }                                                                                              \
    static void name(struct warp *warp, const struct op *op, uint32_t mask)                        \
    {                                                                                              \
        stored *to = (stored *)consecutive_elements(warp, op, mask, sizeof(stored));               \
        if (!to) {                                                                                 \
            name##_any(warp, op, mask);                                                            \
            return;                                                                                \
        }                                                                                          \
        const type *values = SOURCE(type, 1);                                                      \
        _Pragma("GCC ivdep") EVERY_LANE(i) to[i] = (stored)values[i];                              \
        note_store(warp, op, 0, sizeof(stored));                                                   \
    }

LOAD(load_u8, uint8_t, u32)
LOAD(load_s8, int8_t, u32)
LOAD(load_u16, uint16_t, u32)
LOAD(load_s16, int16_t, u32)
LOAD(load_32, u32, u32)
LOAD(load_u32_wide, u32, u64)
LOAD(load_s32_wide, int32_t, u64)
LOAD(load_64, u64, u64)
STORE(store_8, uint8_t, u32)
STORE(store_16, uint16_t, u32)
STORE(store_32, u32, u32)
STORE(store_32_wide, u32, u64)
STORE(store_64, u64, u64)

/* Counters and histograms. Shared memory needs no atomics when one host thread has it to itself. */
static void add_atomically(struct warp *warp, const struct op *op, uint32_t mask)
{
    struct access access;
    if (!check_access(warp, op, mask, sizeof(u32), &access)) {
        run_atomic(warp, op, mask);
        return;
    }
    const u32 *amounts = SOURCE(u32, 1);
    u64 address = read_lane(warp, op->in[0], first_lane(mask));
    bool alone = is_private(warp, op->space, address);
    if (mask & LANES_WHERE(amounts[i] != 0))
        note_store(warp, op, first_lane(mask), sizeof(u32));
    else
        note_poll(warp);
    LANE_ARRAY(u32, old) = {0};
    FOR_EACH_LANE(i, mask)
    {
        u32 *place = (u32 *)(access.host + access.offsets[i]);
        if (alone)
            *place = (old[i] = *place) + amounts[i];
        else
            old[i] = __atomic_fetch_add(place, amounts[i], __ATOMIC_SEQ_CST);
    }
    if (op->out_count)
        commit(warp, op->out[0], mask, old, sizeof(u32));
}

/* A kernel's parameter is mostly named outright, and so is the same for every lane. */
#define LOAD_PARAMETER(name, type, otherwise)                                                      \
    static void name(struct warp *warp, const struct op *op, uint32_t mask)                        \
    {                                                                                              \
        const struct grid *grid = warp->block->grid;                                               \
        u64 offset = read_lane(warp, op->in[0], 0) + (u64)op->displacement[0];                     \
        size_t size = grid->launch.kernel->info.parameter_bytes;                                   \
        if (op->in[0].bank != BANK_CONSTANT || op->space != PTX_SPACE_PARAM || offset >= size ||   \
            offset + sizeof(type) > size || offset % sizeof(type)) {                               \
            otherwise(warp, op, mask);                                                             \
            return;                                                                                \
        }                                                                                          \
        LANE_ARRAY(type, values);                                                                  \
        EVERY_LANE(i)                                                                              \
        values[i] = *(const type *)(grid->parameters + offset);                                    \
        commit(warp, op->out[0], mask, values, sizeof(type));                                      \
    }
LOAD_PARAMETER(load_parameter_32, u32, load_32)
LOAD_PARAMETER(load_parameter_64, u64, load_64)

/* A vector that other threads may watch must move in one piece, so it has no row here. */
#define SINGLE "?" SPACES " " ORDER " " SCOPE " ?nc ?ca|cg|cs|lu|cv|wb|wt "
#define SEVERAL "?" SPACES " ?nc ?ca|cs|lu|wb "
#define LOADS(types, r, function)                                                                  \
    WARP(LD, SINGLE types, r "=m", function),                                                      \
        WARP(LD, SEVERAL "v2 " types, r r "=m", function##_any),                                   \
        WARP(LD, SEVERAL "v4 " types, r r r r "=m", function##_any)
#define STORES(types, r, function)                                                                 \
    WARP(ST, SINGLE types, "=m" r, function),                                                      \
        WARP(ST, SEVERAL "v2 " types, "=m" r r, function##_any),                                   \
        WARP(ST, SEVERAL "v4 " types, "=m" r r r r, function##_any)

VECTOR_TABLE(vector_memory) = {
    WARP(LD, "param " ANY32, "i=m", load_parameter_32),
    WARP(LD, "param " ANY64, "l=m", load_parameter_64),
    LOADS(ANY32, "i", load_32),
    LOADS(ANY64, "l", load_64),
    LOADS("b8|u8", "i", load_u8),
    LOADS("s8", "i", load_s8),
    LOADS("b16|u16|f16|bf16", "i", load_u16),
    LOADS("s16", "i", load_s16),
    LOADS("b32|u32", "l", load_u32_wide),
    LOADS("s32", "l", load_s32_wide),
    STORES(ANY32, "i", store_32),
    STORES(ANY64, "l", store_64),
    STORES("b32|" INT32, "l", store_32_wide),
    STORES("b8|u8|s8", "i", store_8),
    STORES(ANY16, "i", store_16),
    WARP(ATOM, ATOMIC "add " INT32, "i=mi", add_atomically, .variant = ATOMIC_ADD),
    WARP(RED, ATOMIC "add " INT32, "=mi", add_atomically, .variant = ATOMIC_ADD),
    {0},
};
