/* Seeded random kernels against a plain model of one thread, with each kind of host vector. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fixture.h"

enum {
    REGISTERS = 6,
    MAX_STEPS = 40,
    FUEL = 60, /* branches that a thread may take */
    THREADS = 75,
};

/* r[to] = r[to] * 5 + r[from] + number, or a branch, if a bit of r[tested] is set. */
struct step {
    bool branches, always;
    unsigned to, from, tested, bit, target, number;
};

static uint32_t model_thread(const struct step *steps, unsigned count, uint32_t id)
{
    uint32_t r[REGISTERS], fuel = FUEL, sum = 0;
    for (unsigned i = 0; i < REGISTERS; i++)
        r[i] = id * (2 * i + 3) + i;
    for (unsigned at = 0; at < count && fuel;) {
        const struct step *step = &steps[at++];
        if (!step->always && !(r[step->tested] & step->bit))
            continue;
        if (step->branches) {
            fuel--;
            at = step->target;
        } else {
            r[step->to] = r[step->to] * 5 + r[step->from] + step->number;
        }
    }
    for (unsigned i = 0; i < REGISTERS / 2; i++)
        sum = sum * 31 + r[i];
    return sum;
}

static struct vgpu_kernel *kernel_of_steps(const struct step *steps, unsigned count)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fprintf(out, ".reg .b32 r<%d>, t<%d>, fuel; .reg .pred g<%d>; mov.u32 fuel, %d;", REGISTERS,
            MAX_STEPS, MAX_STEPS, FUEL);
    for (unsigned i = 0; i < REGISTERS; i++)
        fprintf(out, "mad.lo.u32 r%u, id, %u, %u;", i, 2 * i + 3, i);
    for (unsigned i = 0; i < count; i++) {
        const struct step *s = &steps[i];
        fprintf(out, "L%u: and.b32 t%u, r%u, %u; setp.%s.u32 g%u, t%u, 0;", i, i, s->tested, s->bit,
                s->always ? "ge" : "ne", i, i);
        if (s->branches)
            fprintf(
                out,
                "@g%u sub.u32 fuel, fuel, 1; setp.eq.u32 p, fuel, 0; @p bra L%u; @g%u bra L%u;\n",
                i, count, i, s->target);
        else
            fprintf(out, "add.u32 t%u, r%u, %u; @g%u mad.lo.u32 r%u, r%u, 5, t%u;\n", i, s->from,
                    s->number, i, s->to, s->to, i);
    }
    fprintf(out, "L%u: mad.lo.u32 a, r0, 31, r1; mad.lo.u32 a, a, 31, r2; st.u32 [own], a;", count);
    fclose(out);
    struct vgpu_kernel *kernel = kernel_of("", "%s", text);
    free(text);
    return kernel;
}

static void check_control_flow(uint64_t seed)
{
    struct step steps[MAX_STEPS];
    unsigned count = 1 + random_below(&seed, MAX_STEPS);
    for (struct step *step = steps; step < steps + count; step++) {
        step->branches = !random_below(&seed, 3);
        step->always = !random_below(&seed, step->branches ? 8 : 2);
        step->to = random_below(&seed, REGISTERS);
        step->from = random_below(&seed, REGISTERS);
        step->tested = random_below(&seed, REGISTERS);
        step->bit = 1U << random_below(&seed, 6);
        step->target = random_below(&seed, count + 1);
        step->number = random_below(&seed, 100);
    }
    assert_int_equal(run_launch(launch_of(kernel_of_steps(steps, count), 1, THREADS)),
                     CUDA_SUCCESS);
    for (uint32_t id = 0; id < THREADS; id++)
        assert_int_equal(words[id], model_thread(steps, count, id));
}

/* A buffer of BYTES bytes in some space, and where each lane reads in it. */
enum {
    BYTES = 400,
    LANES = 32,
    OFFSETS = 1024, /* in words */
    SKIP = 1 << 20, /* an offset that makes the lane sit out */
};

struct pattern {
    int32_t offsets[LANES];
    CUresult status;
};

static struct pattern make_pattern(uint64_t *seed, int size)
{
    struct pattern pattern = {.status = CUDA_SUCCESS};
    int step = size * (int)random_below(seed, 3), period = 8 << random_below(seed, 3);
    int start = size * ((int)random_below(seed, BYTES / size + 2) - 1);
    if (random_below(seed, 2)) /* ends at the buffer's end, or one past it */
        start = BYTES - (period - 1) * step - size * (int)random_below(seed, 2);
    for (int lane = 0; lane < LANES; lane++)
        pattern.offsets[lane] = start + lane % period * step;
    for (unsigned changes = random_below(seed, 3); changes; changes--) {
        const int32_t others[] = {
            SKIP, SKIP, 0, BYTES - size, size * (int)random_below(seed, 20), BYTES, start + 1};
        pattern.offsets[random_below(seed, LANES)] = others[random_below(seed, COUNT_OF(others))];
    }
    for (int lane = LANES; lane-- > 0;) {
        int32_t offset = pattern.offsets[lane];
        if (offset != SKIP && (offset % size || offset >= BYTES || offset < 0))
            pattern.status =
                offset % size ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    return pattern;
}

/* Fills the buffer with 0, 1, 2..., flips the addressed bytes and reads them back. */
static struct vgpu_kernel *kernel_of_access(const char *space, bool generic, int size)
{
    const char *type = size == 1 ? "u8" : size == 2 ? "u16" : size == 4 ? "u32" : "u64";
    const char *value = size == 8 ? "y" : "b", *suffix = generic ? "" : space;
    bool is_local = !strcmp(space, ".local"), is_short = !generic && !strcmp(space, ".shared");
    char declaration[64], conversion[64];
    snprintf(declaration, sizeof declaration, "%s .align 8 .b8 data[%d];", space, BYTES);
    snprintf(conversion, sizeof conversion, "cvta%s.u64 x, x;", space);
    return kernel_of(
        is_local ? "" : declaration,
        "%s mov.u64 x, data; mov.u32 a, 0; FILL: st%s.u8 [x], a; add.u64 x, x, 1; add.u32 a, a, 1;"
        "setp.lt.u32 p, a, %d; @p bra FILL; ld.s32 y, [own+%d]; setp.ne.u64 p, y, %d;"
        "mov.u64 x, data; %s add.u64 x, x, y; sub.u64 x, x, 8; cvt.u32.u64 c, x;"
        "@!p exit; ld%s.%s %s, [%s+8]; not.b%d %s, %s; st%s.%s [%s+8], %s; ld%s.%s %s, [%s+8];"
        "st.u32 [own], %s;",
        is_local ? declaration : "", space, BYTES, 4 * OFFSETS, SKIP, generic ? conversion : "",
        suffix, type, value, is_short ? "c" : "x", size == 8 ? 64 : 32, value, value, suffix, type,
        is_short ? "c" : "x", value, suffix, type, value, is_short ? "c" : "x", value);
}

static void check_accesses(uint64_t seed, const char *space, bool generic, int size)
{
    struct vgpu_kernel *kernel = kernel_of_access(space, generic, size);
    for (unsigned round = 0; round < 60; round++) {
        struct pattern pattern = make_pattern(&seed, size);
        bool reaches_below = false;
        for (int lane = 0; lane < LANES; lane++)
            reaches_below |= pattern.offsets[lane] < 0;
        if (reaches_below && !strcmp(space, ".shared"))
            continue; /* the reserved bytes are there */
        memset(words, 0, LANES * sizeof *words);
        memcpy(words + OFFSETS, pattern.offsets, sizeof pattern.offsets);
        assert_int_equal(run_launch(launch_of(kernel, 1, LANES)), pattern.status);
        for (int lane = 0; pattern.status == CUDA_SUCCESS && lane < LANES; lane++) {
            uint32_t expected = 0;
            for (int i = 0; pattern.offsets[lane] != SKIP && i < size && i < 4; i++)
                expected |= (uint32_t)(uint8_t) ~(pattern.offsets[lane] + i) << 8 * i;
            assert_int_equal(words[lane], expected);
        }
    }
}

static void any_control_flow_gives_each_thread_its_own_result(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 900; seed++) {
        if (seed % 300 == 0)
            reopen_device((struct vgpu_config){.sm_count = 1, .vectors = seed / 300});
        check_control_flow(seed);
    }
}

static void any_pattern_of_addresses_is_served_or_refused(void **state)
{
    (void)state;
    static const char *const spaces[] = {".global", ".shared", ".local"};
    uint64_t seed = 0;
    for (enum vgpu_vectors vectors = 0; vectors <= VGPU_VECTORS_SSE2; vectors++) {
        reopen_device((struct vgpu_config){.sm_count = 1, .vectors = vectors});
        for (unsigned kind = 0; kind < 2 * COUNT_OF(spaces); kind++) {
            for (int size = 1; size <= 8; size *= 2)
                check_accesses(seed++, spaces[kind / 2], kind % 2, size);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(any_control_flow_gives_each_thread_its_own_result),
        DEVICE_TEST(any_pattern_of_addresses_is_served_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
