/* Loads and stores whose active lanes all fall in one window, which is checked for the whole warp
 * at once. Anything else, errors included, goes to ops/memory.c. */
#include "vgpu/engine/vector/vector.h"

typedef uint32_t u32;
typedef uint64_t u64;

/* A warp's addresses, as offsets that are all safe to read: lanes that are not active take the
 * first active lane's. */
struct access {
    LANE_ARRAY(u32, offsets);
    char *host;
    u32 size;         /* of the window */
    bool consecutive; /* each lane's element follows the last one's */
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
    LANE_ARRAY(u32, out_of_step);
    u32 last = (u32)window.size - bytes;
    EVERY_LANE(i)
    {
        bad[i] = offsets[i] | (last - offsets[i]) | -(offsets[i] & (bytes - 1));
        out_of_step[i] = -(u32)(offsets[i] != first + i * bytes);
    }
    access->host = window.host;
    access->size = (u32)window.size;
    access->consecutive = !window.lane_stride && !mask_of(out_of_step);
    if (window.lane_stride) {
        EVERY_LANE(i)
        offsets[i] += i * window.lane_stride;
        access->size = 0;
    }
    return !mask_of(bad);
}

/* Reads a word for each lane, `skip` bytes past its offset. */
ALWAYS_INLINE void gather_words(u32 *values, const struct access *access, u32 skip)
{
    const char *host = access->host + skip;
#ifdef __AVX512F__
    /* Sixteen lanes mostly read within 128 bytes, and then a permutation beats a gather. */
    for (unsigned half = 0; half < LANES; half += 16) {
        __m512i offsets = _mm512_load_si512(access->offsets + half), result;
        u32 first = access->offsets[half];
        __m512i distance = _mm512_sub_epi32(offsets, _mm512_set1_epi32((int)first));
        if (!_mm512_cmpge_epu32_mask(distance, _mm512_set1_epi32(128)) &&
            first + skip + 128 <= access->size)
            result = _mm512_permutex2var_epi32(_mm512_loadu_si512(host + first),
                                               _mm512_srli_epi32(distance, 2),
                                               _mm512_loadu_si512(host + first + 64));
        else
            result = _mm512_i32gather_epi32(offsets, host, 1);
        _mm512_store_si512(values + half, result);
    }
#else
    EVERY_LANE(i)
    values[i] = *(const u32 *)(host + access->offsets[i]);
#endif
}

#define LOAD(name, stored, type)                                                                   \
    static void name(struct warp *warp, const struct op *op, uint32_t mask)                        \
    {                                                                                              \
        struct access access;                                                                      \
        unsigned count = op->out_count;                                                            \
        if (!check_access(warp, op, mask, count * sizeof(stored), &access)) {                      \
            run_load(warp, op, mask);                                                              \
            return;                                                                                \
        }                                                                                          \
        if (op->polls)                                                                             \
            note_poll(warp);                                                                       \
        for (unsigned k = 0; k < count; k++) {                                                     \
            LANE_ARRAY(type, values);                                                              \
            const char *host = access.host + k * sizeof(stored);                                   \
            if (count == 1 && access.consecutive) {                                                \
                EVERY_LANE(i)                                                                      \
                values[i] = (type)((const stored *)(host + access.offsets[0]))[i];                 \
            } else if (sizeof(stored) == 4 && sizeof(type) == 4) {                                 \
                gather_words((u32 *)values, &access, k * sizeof(stored));                          \
            } else {                                                                               \
                EVERY_LANE(i)                                                                      \
                values[i] = (type) * (const stored *)(host + access.offsets[i]);                   \
            }                                                                                      \
            commit(warp, op->out[k], mask, values, sizeof(type));                                  \
        }                                                                                          \
    }

#define STORE(name, stored, type)                                                                  \
    static void name(struct warp *warp, const struct op *op, uint32_t mask)                        \
    {                                                                                              \
        struct access access;                                                                      \
        unsigned count = op->in_count - 1U;                                                        \
        if (!check_access(warp, op, mask, count * sizeof(stored), &access)) {                      \
            run_store(warp, op, mask);                                                             \
            return;                                                                                \
        }                                                                                          \
        note_write(warp, op->space, read_lane(warp, op->in[0], first_lane(mask)));                 \
        for (unsigned k = 0; k < count; k++) {                                                     \
            const type *restrict values = SOURCE(type, 1 + k);                                     \
            char *host = access.host + k * sizeof(stored);                                         \
            if (count == 1 && access.consecutive) {                                                \
                stored *restrict to = (stored *)(host + access.offsets[0]);                        \
                EVERY_LANE(i)                                                                      \
                to[i] = (stored)values[i];                                                         \
                continue;                                                                          \
            }                                                                                      \
            FOR_EACH_LANE(i, mask)                                                                 \
            *(stored *)(host + access.offsets[i]) = (stored)values[i];                             \
        }                                                                                          \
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
STORE(store_64, u64, u64)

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
    WARP(LD, SINGLE types, r "=m", function), WARP(LD, SEVERAL "v2 " types, r r "=m", function),   \
        WARP(LD, SEVERAL "v4 " types, r r r r "=m", function)
#define STORES(types, r, function)                                                                 \
    WARP(ST, SINGLE types, "=m" r, function), WARP(ST, SEVERAL "v2 " types, "=m" r r, function),   \
        WARP(ST, SEVERAL "v4 " types, "=m" r r r r, function)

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
    STORES("b8|u8|s8", "i", store_8),
    STORES(ANY16, "i", store_16),
    {0},
};
