/* What injected faults do to results, on the virtual GPU. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "passes/machine.h"

#define STORE "st.global.b32 [%out], %r1;"
#define COPY "fma.rn.f32 %r1, %f0, 1.0, 0.0;" STORE /* one fp32 operation that changes nothing */
#define IN_A_LOOP(code)                                                                            \
    "mov.u32 %r5, 0; again:" code "add.u32 %r5, %r5, 1; setp.lt.u32 %p5, %r5, 10; @%p5 bra again;"

static const char functions[] =
    ".func (.param .b32 r) same(.param .b32 a) { .shared .b32 cell[256]; .reg .b32 x, t, c;"
    "  ld.param.b32 x, [a]; mov.u32 t, %tid.x; mov.u32 c, cell; mad.lo.u32 c, t, 4, c;"
    "  st.shared.b32 [c], x; ld.shared.b32 x, [c]; mul.rn.f32 x, x, 1.0; st.param.b32 [r], x; ret; "
    "}"
    ".func quit() { exit; } .global .u64 pointer = same;"
    ".entry other() { .reg .b32 x; .param .b32 a, r; call (r), same, (a); }";
#define CALL(call) "{ .param .b32 a, r; st.param.b32 [a], %r0;" call "ld.param.b32 %r1, [r]; }"
#define DIRECT CALL("call.uni (r), same, (a);")
#define INDIRECT                                                                                   \
    "ld.global.u64 %d0, [pointer];" CALL("kind: .callprototype (.param .b32 _) _ (.param .b32 _);" \
                                         "call (r), %d0, (a), kind;")

/* How many of the first `count` results differ from the input. Each must differ by `mask`. */
static unsigned count_damaged(const struct machine *machine, unsigned count, uint32_t mask)
{
    unsigned damaged = 0;
    assert_int_equal(machine->status, CUDA_SUCCESS);
    for (unsigned i = 0; i < count; i++) {
        const uint32_t difference = machine->out[i] ^ machine->in[i];
        assert_true(difference == 0 || difference == mask);
        damaged += difference != 0;
    }
    return damaged;
}

/* Runs all THREADS from a clean state; each fault must show in one result. Returns their number. */
static unsigned run_and_count(struct machine *machine, const char *spec, const char *body,
                              uint32_t mask)
{
    machine_reset(machine);
    machine_run(machine, spec, functions, body, THREADS / 128, 128);
    const unsigned damaged = count_damaged(machine, THREADS, mask);
    assert_int_equal(injection_count(machine->mirror), damaged);
    return damaged;
}

static void each_unit_damages_its_own_values(void **state)
{
    static const struct {
        const char *spec, *body;
        uint32_t mask;
    } cases[] = {
        {"unit=int,bit=0", "add.u32 %r1, %r0, 0;" STORE, 1},
        {"unit=fp16,bit=1",
         "max.f16x2 %r1, %r0, %r0; and.b32 %r1, %r1, 0x20000;"
         "and.b32 %r2, %r0, ~0x20000; or.b32 %r1, %r1, %r2;" STORE,
         0x20000},
        {"unit=fp32,bit=22", COPY, 1 << 22},
        {"unit=fp64,bit=63",
         "cvt.f64.f32 %d0, %f0; add.rn.f64 %d0, %d0, 0.0;"
         "cvt.rn.f32.f64 %r1, %d0;" STORE,
         1U << 31},
        {"unit=sfu,bit=31", "mul.rn.f32 %f1, %f0, %f0; sqrt.rn.f32 %r1, %f1;" STORE, 1U << 31},
        {"unit=load,mask=0x11", COPY, 0x11},
        {"unit=shared,bit=2", DIRECT STORE, 4},
        {"unit=global,bit=3", COPY, 8},
        {"unit=global,bit=3",
         "st.b32 [%out], %r0; .local .b32 l; cvta.local.u64 %d0, l;"
         "st.b32 [%d0], 1;",
         8},
    };
    struct machine *machine = *state;
    machine->real_card = true; /* so that unit=int spares the addresses */
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(run_and_count(machine, NULL, cases[i].body, 0), 0);
        assert_int_equal(run_and_count(machine, cases[i].spec, cases[i].body, cases[i].mask),
                         THREADS);
    }
}

static void tensor_and_register_faults_change_results(void **state)
{
    struct machine *machine = *state;
    machine->real_card = true;
    machine_run(machine, "unit=tensor,bit=5", "",
                "mov.b32 %r2, 0; mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
                "{%r1, %r3, %r4, %r5}, {%r2, %r2}, {%r2}, {%r0, %r0, %r0, %r0};" STORE,
                1, 32);
    assert_int_equal(count_damaged(machine, 32, 32), 32);
    assert_int_equal(injection_count(machine->mirror), 4 * 32);
    assert_int_equal(run_and_count(machine, "unit=register,bit=4,count=1", COPY, 16), 1);
    machine_run(machine, "unit=register,bit=4", "", COPY, 1, 32);
    assert_true(injection_count(machine->mirror) > 32);
}

static void address_and_branch_faults_steer_threads(void **state)
{
    struct machine *machine = *state;
    machine_run(machine, "unit=address,bit=2,lane=0", "", COPY, 1, 1);
    assert_true(machine->out[0] == 0 && machine->out[1] == machine->in[1]);

    const char *skip =
        "setp.eq.u32 %p0, %r0, %r0; @!%p0 bra.uni end; st.global.b32 [%out], %r0; end:";
    machine_run(machine, "unit=branch,lane=5", "", skip, 1, 32);
    for (unsigned i = 0; i < 32; i++)
        assert_int_equal(machine->out[i], i == 5 ? 0 : machine->in[i]);
    assert_int_equal(run_and_count(machine, "unit=branch,stuck=0,rate=0.5", skip, 0), 0);

    machine_run(machine, "unit=address,bit=45", "", COPY, 1, 32);
    assert_int_equal(machine->status, CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_true(injection_count(machine->mirror) > 0); /* though no thread reached its end */
}

static void only_the_named_sm_and_lanes_are_faulty(void **state)
{
    struct machine *machine = *state;
    machine_run(
        machine, "unit=fp32,sm=2,lane=3,4,bit=8;unit=fp32,sm=0,bit=9", "",
        "mov.u32 %r0, %smid; mov.b32 %r2, 0; add.rn.f32 %r1, %r2, %r2; or.b32 %r1, %r1, %r0;" STORE,
        THREADS / 128, 128);
    unsigned expected = 0;
    unsigned seen = 0;
    for (unsigned i = 0; i < THREADS; i++) {
        const unsigned sm = machine->out[i] & 0xFF;
        const unsigned damage = sm == 0 ? 512 : sm == 2 && (i % 32 == 3 || i % 32 == 4) ? 256 : 0;
        assert_int_equal(machine->out[i], sm | damage);
        expected += damage != 0;
        seen |= 1U << sm;
    }
    assert_int_equal(seen, (1 << SMS) - 1);
    assert_int_equal(injection_count(machine->mirror), expected);
    assert_int_equal(run_and_count(machine, "unit=fp32,sm=99", COPY, 0), 0);
}

static void stuck_bits_and_patterns_depend_on_the_data(void **state)
{
    struct machine *machine = *state;
    unsigned with_bit = 0;
    for (unsigned i = 0; i < THREADS; i++)
        with_bit += machine->in[i] >> 22 & 1;
    machine_run(machine, "unit=fp32,bit=22,stuck=0", "", COPY, THREADS / 128, 128);
    assert_int_equal(count_damaged(machine, THREADS, 1 << 22), with_bit);
    machine_run(machine, "unit=fp32,bit=22,stuck=1", "", COPY, THREADS / 128, 128);
    assert_int_equal(count_damaged(machine, THREADS, 1 << 22), THREADS - with_bit);
    assert_int_equal(run_and_count(machine, "unit=fp32,bit=22,stuck=0,count=9", COPY, 1 << 22), 9);
    assert_int_equal(run_and_count(machine, "unit=fp32,bit=0,pattern=0x400000/0x400000", COPY, 1),
                     with_bit);
    assert_int_equal(run_and_count(machine, "unit=load,bit=0,pattern=0x40400000", COPY, 1), 1);
    assert_int_not_equal(machine->out[2], machine->in[2]); /* 3.0 */
}

static void a_rate_is_met_and_differs_by_launch_call_and_seed(void **state)
{
    struct machine *machine = *state;
    static uint32_t first[THREADS];
    assert_in_range(run_and_count(machine, "unit=fp32,bit=1,rate=0.25", COPY, 2), 900, 1150);
    memcpy(first, machine->out, sizeof first);
    run_and_count(machine, "unit=fp32,bit=1,rate=0.25", COPY, 2);
    assert_memory_not_equal(first, machine->out, sizeof first);

    for (int is_repeat = 0; is_repeat < 2; is_repeat++) { /* a new run repeats the first */
        machine_stop(state);
        machine_start(state);
        run_and_count(machine,
                      is_repeat ? "unit=fp32,bit=1,rate=0.25" : "unit=fp32,bit=1,rate=0.25,seed=1",
                      COPY, 2);
        assert_int_equal(memcmp(first, machine->out, sizeof first) == 0, is_repeat);
    }
    /* Ten equal draws in a thread would cancel; independent ones leave about half damaged. */
    machine_reset(machine);
    machine_run(machine, "unit=fp32,bit=1,rate=0.25", functions,
                IN_A_LOOP(INDIRECT "mov.b32 %r0, %r1;") STORE, THREADS / 128, 128);
    assert_in_range(count_damaged(machine, THREADS, 2), 1900, 2200);
    assert_in_range(injection_count(machine->mirror), 9850, 10650);
}

static void a_count_is_exact_in_short_runs_and_across_modules(void **state)
{
    struct machine *machine = *state;
    for (unsigned count = 1; count < 2000; count *= 3) {
        char spec[64];
        snprintf(spec, sizeof spec, "unit=fp32,bit=7,count=%u,seed=%u", count, count);
        assert_int_equal(run_and_count(machine, spec, COPY, 128), count);
        assert_int_equal(run_and_count(machine, spec, DIRECT STORE, 128), count);
    }
    machine_reset(machine);
    for (unsigned launch = 1; launch <= 4; launch++) {
        machine_run(machine, "unit=fp32,bit=7,count=3", "", COPY, 1, 1);
        assert_int_equal(count_damaged(machine, 1, 128), launch <= 3);
    }
    assert_int_equal(injection_count(machine->mirror), 3);
    assert_int_equal(run_and_count(machine, "unit=fp32,bit=7,count=5,rate=0.01", COPY, 128), 5);
}

static void the_seed_chooses_the_place(void **state)
{
    struct machine *machine = *state;
    /* Bit 0 of the nth sum ends up as bit n of the result. A fourth is never run. */
    const char *body = "mov.b32 %r2, 0; add.rn.f32 %r1, %r2, %r2; add.rn.f32 %r3, %r2, %r2;"
                       "add.rn.f32 %r4, %r2, %r2; mad.lo.u32 %r1, %r3, 2, %r1;"
                       "mad.lo.u32 %r1, %r4, 4, %r1; setp.ne.u32 %p0, %r0, 0; @%p0 bra end;"
                       "add.rn.f32 %r1, %r2, %r2; end:" STORE;
    uint32_t places = 0;
    uint32_t lanes = 0;
    for (unsigned seed = 0; seed < 40; seed++) {
        char spec[64];
        snprintf(spec, sizeof spec, "unit=fp32,bit=0,count=1,seed=%u", seed);
        machine_reset(machine);
        machine_run(machine, spec, "", body, 1, 32);
        assert_int_equal(injection_count(machine->mirror), 1);
        for (unsigned i = 0; i < 32; i++) {
            places |= machine->out[i];
            lanes |= (uint32_t)(machine->out[i] != 0) << i;
        }
    }
    assert_int_equal(places, 7);
    assert_true(__builtin_popcount(lanes) > 12);
}

static void a_fault_waits_for_its_start_time(void **state)
{
    struct machine *machine = *state;
    assert_int_equal(run_and_count(machine, "unit=fp32,bit=1,after=1h", COPY, 2), 0);
    usleep(2000);
    machine_run(machine, "unit=fp32,bit=1,after=1ms", "", COPY, 1, 32);
    assert_int_equal(count_damaged(machine, 32, 2), 32);
}

static void called_functions_follow_their_kernel(void **state)
{
    struct machine *machine = *state;
    const char *both = "unit=fp32,bit=1,kernel=k;unit=fp32,bit=2,kernel=other";
    assert_int_equal(run_and_count(machine, both, DIRECT STORE, 2), THREADS);
    assert_int_equal(run_and_count(machine, both, INDIRECT STORE, 2), THREADS);
    assert_int_equal(run_and_count(machine, "unit=fp32,kernel=other", DIRECT STORE, 0), 0);
    assert_int_equal(run_and_count(machine, both, COPY "call quit;", 2), THREADS);
}

static void counts_survive_loops_early_exits_and_barriers(void **state)
{
    struct machine *machine = *state;
    machine_run(machine, "unit=fp32,bit=1", "",
                COPY "setp.ge.u32 %p0, %r9, 40; @%p0 bra end; bar.sync 0;" IN_A_LOOP(
                    COPY COPY
                    "setp.eq.u32 %p1, %r9, 0; @%p1 add.rn.f32 %f1, %f0, %f0;") "end: ret;",
                1, 100);
    assert_int_equal(count_damaged(machine, 100, 2), 100);
    assert_int_equal(injection_count(machine->mirror), 100 + 40 * 10 * 2 + 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(each_unit_damages_its_own_values),
        MACHINE_TEST(tensor_and_register_faults_change_results),
        MACHINE_TEST(address_and_branch_faults_steer_threads),
        MACHINE_TEST(only_the_named_sm_and_lanes_are_faulty),
        MACHINE_TEST(stuck_bits_and_patterns_depend_on_the_data),
        MACHINE_TEST(a_rate_is_met_and_differs_by_launch_call_and_seed),
        MACHINE_TEST(a_count_is_exact_in_short_runs_and_across_modules),
        MACHINE_TEST(the_seed_chooses_the_place),
        MACHINE_TEST(a_fault_waits_for_its_start_time),
        MACHINE_TEST(called_functions_follow_their_kernel),
        MACHINE_TEST(counts_survive_loops_early_exits_and_barriers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
