/* Kernels that go wrong end with CUDA's error and a message, and the device carries on. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fixture.h"

#define WAIT_FOR_WORD "L: ld.volatile.u32 a, [words]; setp.eq.u32 p, a, 0; @p bra L;"
#define WAIT_A_WHILE                                                                               \
    "mov.u64 y, %%globaltimer; add.u64 y, y, %d; "                                                 \
    "L: mov.u64 x, %%globaltimer; setp.lt.u64 p, x, y; mov.u64 x, 0; @p bra L;"

static void expect(struct vgpu_launch launch, CUresult status, const char *message)
{
    assert_int_equal(run_launch(launch), status);
    assert_contains(job.failure.message, message);
    assert_int_equal(run_launch(launch_of(kernel_of("", "st.u32 [own], 7;"), 1, 1)), CUDA_SUCCESS);
    assert_int_equal(words[0], 7);
    words[0] = 0;
}

static void an_overrun_names_the_kernel_thread_and_line(void **state)
{
    (void)state;
    struct vgpu_kernel *kernel = kernel_of("", "mov.u32 a, 1;\nst.global.u32 [own], a;");
    assert_int_equal(run_launch(launch_of(kernel, WORDS / 64, 64)), CUDA_SUCCESS);
    expect(launch_of(kernel, 17, 241), CUDA_ERROR_ILLEGAL_ADDRESS,
           "at PTX line 3 (st.global.u32), thread (240,0,0), block (16,0,0), SM ");
    assert_int_equal(run_launch(launch_of(kernel, 17, 241)), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_contains(job.failure.message, "kernel k");
}

static void each_kind_of_fault_has_its_error(void **state)
{
    (void)state;
    static const struct {
        const char *declarations, *body;
        CUresult status;
        const char *message;
    } cases[] = {
#define ILLEGAL CUDA_ERROR_ILLEGAL_ADDRESS
        {"", "mov.u64 x, 0; ld.u32 a, [x];", ILLEGAL, "generic address 0x0,"},
        {"", "ld.global.u32 a, [words+-4];", ILLEGAL, "global address"},
        {"", "atom.add.u32 a, [words+16384], 1;", ILLEGAL, "out-of-bounds"},
        {"", "ld.global.v4.u32 {a,b,c,_}, [words+8];", CUDA_ERROR_MISALIGNED_ADDRESS, "16 bytes"},
        {"", "atom.cas.b64 x, [words+4], 0, 1;", CUDA_ERROR_MISALIGNED_ADDRESS, "8 bytes"},
        {".shared .u32 s[8];", "st.shared.u32 [s+32], 1;", ILLEGAL, "shared address"},
        {".shared .u32 s;", "cvta.shared.u64 x, s; ld.global.u32 a, [x];", ILLEGAL, "global"},
        {".shared .u32 s;", "mapa.shared::cluster.u32 a, s, 1; ld.shared::cluster.u32 a, [a];",
         ILLEGAL, "shared"},
        {"", ".local .u32 l[4]; ld.local.u32 a, [l+16];", ILLEGAL, "local address"},
        {"", "ld.param.u32 a, [buffer+8];", ILLEGAL, "param address"},
        {".const .u32 t[4];", "ld.const.u32 a, [t+16];", ILLEGAL, "const address"},
        {"", "cp.async.ca.shared.global [0], [words+16384], 4;", ILLEGAL, "global address"},
        {"", "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {a}, [4096];", ILLEGAL, "shared address"},
        {"", "P: .callprototype _(); call own, (), P;", CUDA_ERROR_INVALID_PC, "no function"},
        {"", "T: .branchtargets A, A; brx.idx id, T; A: ret;", CUDA_ERROR_INVALID_PC,
         "target 2 of 2"},
        {".func f() { call f; }", "call f;", ILLEGAL, "stack overflow in a call of f"},
        {".extern .func free(.param .b64 p);",
         "{ .param .b64 v; st.param.b64 [v], own; call free, (v); }", ILLEGAL,
         "malloc did not give"},
        {"", "bar.sync 16;", CUDA_ERROR_ILLEGAL_INSTRUCTION, "no barrier 16"},
        {"", "trap;", CUDA_ERROR_LAUNCH_FAILED, "trapped"},
#define UNSUPPORTED CUDA_ERROR_NOT_SUPPORTED
        {"", "wgmma.fence.sync.aligned;", UNSUPPORTED, "instruction wgmma.fence.sync.aligned"},
        {"", "add.novel.u32 a, a, 1;", UNSUPPORTED, "instruction add.novel.u32"},
        {"", "add.u64 a, a, 1;", UNSUPPORTED, "instruction add.u64"},
        {"", "mov.u32 a, %pm3;", UNSUPPORTED, "%pm3"},
        {".extern .global .u32 elsewhere;", "ld.global.u32 a, [elsewhere];", UNSUPPORTED,
         "elsewhere"},
        {".extern .func cudaLaunchDevice();", "call cudaLaunchDevice;", UNSUPPORTED,
         "function cudaLaunchDevice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(launch_of(kernel_of(cases[i].declarations, "%s", cases[i].body), 1, 32),
               cases[i].status, cases[i].message);
}

static void an_unsupported_instruction_stops_only_those_who_reach_it(void **state)
{
    (void)state;
    struct vgpu_kernel *kernel =
        kernel_of(".entry other() { tcgen05.fence::after_thread_sync; }",
                  "setp.ge.u32 p, id, 40; @p wgmma.fence.sync.aligned; st.u32 [own], 1;");
    assert_int_equal(run_launch(launch_of(kernel, 1, 40)), CUDA_SUCCESS);
    assert_int_equal(words[39], 1);
    expect(launch_of(kernel, 1, 41), CUDA_ERROR_NOT_SUPPORTED, "thread (40,0,0)");
}

static void no_injected_address_fault_harms_the_host(void **state)
{
    (void)state;
    static const char *const accesses[] = {
        "xor.b64 x, own, y; st.u32 [x], 1;",
        "xor.b64 x, own, y; red.global.add.u32 [x], 1;",
        "cvta.shared.u64 x, s; xor.b64 x, x, y; st.u32 [x], 1;",
        "cvta.local.u64 x, l; xor.b64 x, x, y; st.u32 [x], 1;",
    };
    for (size_t i = 0; i < COUNT_OF(accesses); i++) {
        struct vgpu_kernel *kernel =
            kernel_of(".shared .u32 s;",
                      ".local .u32 l; ld.u32 a, [words+4000]; shl.b64 y, 1, a; "
                      "setp.ne.u32 p, id, 5; @p mov.u64 y, 0; %s",
                      accesses[i]);
        unsigned refused = 0;
        for (unsigned bit = 0; bit < 64; bit++) {
            words[1000] = bit;
            CUresult status = run_launch(launch_of(kernel, 1, 32));
            if (status != CUDA_SUCCESS)
                assert_int_equal(status, bit < 2 ? CUDA_ERROR_MISALIGNED_ADDRESS
                                                 : CUDA_ERROR_ILLEGAL_ADDRESS);
            refused += status != CUDA_SUCCESS;
        }
        assert_in_range(refused, 48, 64);
    }
}

static void freed_and_unregistered_memory_is_out_of_bounds(void **state)
{
    (void)state;
    uint32_t on_host[32] = {0}, *pointer = on_host;
    struct vgpu_launch launch = launch_of(kernel_of("", "st.u32 [own], 3;"), 1, 32);
    launch.parameters = &pointer;
    expect(launch, CUDA_ERROR_ILLEGAL_ADDRESS, "out-of-bounds");
    assert_true(vgpu_register(on_host, sizeof on_host, NULL));
    assert_false(vgpu_register(on_host + 31, sizeof on_host, NULL));
    assert_int_equal(run_launch(launch), CUDA_SUCCESS);
    assert_int_equal(on_host[31], 3);
    assert_false(vgpu_release(on_host + 1));
    assert_true(vgpu_release(on_host));
    expect(launch, CUDA_ERROR_ILLEGAL_ADDRESS, "out-of-bounds");

    pointer = vgpu_allocate(1 << 20, NULL);
    assert_int_equal(run_launch(launch), CUDA_SUCCESS);
    assert_true(vgpu_release(pointer));
    expect(launch, CUDA_ERROR_ILLEGAL_ADDRESS, "out-of-bounds");
}

static void deadlocks_are_reported(void **state)
{
    (void)state;
    static const char *const bodies[] = {
        "shr.u32 a, id, 5; bar.sync a;",
        "setp.lt.u32 p, id, 16; @p bra A; bar.sync 0; ret; A: bar.warp.sync -1;",
        "L: bra L;",
        WAIT_FOR_WORD,
        "L: nanosleep.u32 100; atom.cas.b32 a, [words], 1, 2; setp.eq.u32 p, a, 0; @p bra L;",
        "L: ld.volatile.u32 a, [words]; st.shared.u32 [s], a; bar.sync 0; ld.shared.u32 a, [s]; "
        "setp.eq.u32 p, a, 0; @p bra L;",
        "mbarrier.init.shared.b64 [s], 999; L: mbarrier.try_wait.parity.shared.b64 p, [s], 0; @!p "
        "bra L;",
        "setp.lt.u32 p, id, 32; @p bar.sync 0; barrier.cluster.arrive; barrier.cluster.wait;",
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct vgpu_kernel *kernel = kernel_of(".shared .u64 s;", "%s", bodies[i]);
        expect(launch_of(kernel, 1, 64), CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock");
    }
}

static void waiting_for_a_block_that_cannot_start_is_a_deadlock(void **state)
{
    (void)state;
    struct vgpu_kernel *kernel = kernel_of(
        "", "setp.ne.u32 p, c, 0; @p bra END; mov.u32 b, %%nctaid.x; red.add.u32 [words+4], 1;"
            "L: ld.acquire.gpu.u32 a, [words+4]; setp.lt.u32 p, a, b; @p bra L; END: bar.sync 0;");
    unsigned resident = SMS * vgpu_occupancy(kernel, 512, 0);
    assert_int_equal(run_launch(launch_of(kernel, resident, 512)), CUDA_SUCCESS);
    words[1] = 0;
    expect(launch_of(kernel, resident + 1, 512), CUDA_ERROR_LAUNCH_TIMEOUT, "no room to start");
}

static void long_waits_that_end_are_no_deadlock(void **state)
{
    (void)state;
    struct vgpu_kernel *timed = kernel_of("", WAIT_A_WHILE, 300000000);
    assert_int_equal(run_launch(launch_of(timed, 1, 32)), CUDA_SUCCESS);
    struct vgpu_kernel *counted =
        kernel_of("", "mov.u32 b, 0; L: ld.volatile.u32 a, [words]; add.u32 b, b, 1; "
                      "setp.lt.u32 p, b, 2000000; @p bra L;");
    assert_int_equal(run_launch(launch_of(counted, 1, 32)), CUDA_SUCCESS);

    /* The host is not waiting, so it may yet write. */
    struct vgpu_kernel *waits = kernel_of("", WAIT_FOR_WORD);
    job_start(&job, device, launch_of(waits, 1, 32));
    usleep(300000);
    __atomic_store_n(words, 1, __ATOMIC_RELEASE);
    assert_int_equal(job_wait(&job), CUDA_SUCCESS);
}

static void a_wait_that_may_yet_end_is_named_and_goes_on(void **state)
{
    (void)state;
    struct vgpu_kernel *counts = kernel_of(
        "", "L: add.u32 b, b, 1; ld.volatile.u32 a, [words]; setp.eq.u32 p, a, 0; @p bra L;");
    int messages[2], own_stderr = dup(STDERR_FILENO);
    char said[512] = "";
    if (own_stderr < 0 || pipe(messages))
        abort();
    dup2(messages[1], STDERR_FILENO);
    job_start(&job, device, launch_of(counts, 2, 64));
    vgpu_host_waits(device, true);
    bool heard = poll(&(struct pollfd){messages[0], POLLIN, 0}, 1, 60000) == 1 &&
                 read(messages[0], said, sizeof said - 1) > 0;
    vgpu_host_waits(device, false);
    dup2(own_stderr, STDERR_FILENO);
    __atomic_store_n(words, 1, __ATOMIC_RELEASE);
    assert_int_equal(job_wait(&job), CUDA_SUCCESS);
    assert_true(heard);
    assert_contains(said, "possible deadlock");
    assert_contains(said, "PTX line 2");
}

static void waiting_for_a_busy_device_is_no_deadlock(void **state)
{
    (void)state;
    struct error error;
    struct job worker;
    reopen_device((struct vgpu_config){.sm_count = 1, .deadlock_ms = 1000});
    struct vgpu_device *other = vgpu_device_create(&(struct vgpu_config){.sm_count = 1}, &error);
    job_start(&worker, other,
              launch_of(kernel_of("", WAIT_A_WHILE "st.u32 [words], 1;", 1500000000), 1, 32));
    assert_int_equal(run_launch(launch_of(kernel_of("", WAIT_FOR_WORD), 1, 32)), CUDA_SUCCESS);
    assert_int_equal(job_wait(&worker), CUDA_SUCCESS);
    vgpu_device_destroy(other);
}

static void bad_launches_are_refused(void **state)
{
    (void)state;
    struct vgpu_kernel *kernel = kernel_of("", "ret;");
    expect(launch_of(kernel, 0, 32), CUDA_ERROR_INVALID_VALUE, "grid of 0 x 1 x 1");
    expect(launch_of(kernel, 1, 1025), CUDA_ERROR_INVALID_VALUE, "1025 x 1 x 1 threads");
    expect(launch_of(kernel_of("", ".local .b8 l[600000];"), 1, 1), CUDA_ERROR_INVALID_VALUE,
           "local memory");
    struct vgpu_launch launch = launch_of(kernel, 2 * SMS + 1, 1024);
    launch.dynamic_shared = VGPU_SHARED_PER_BLOCK_OPT_IN + 1;
    expect(launch, CUDA_ERROR_INVALID_VALUE, "shared memory");
    launch.dynamic_shared = 0;
    launch.cooperative = true;
    expect(launch, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "16 fit at once");
    launch.cluster = (struct vgpu_dim){2, 1, 1};
    expect(launch, CUDA_ERROR_INVALID_CLUSTER_SIZE, "do not divide");
}

static void modules_past_the_limits_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {".version 8.8 .target sm_100", "-arch=sm_90"},
        {".version 8.0 .target sm_90 .const .b8 a[65536], b;", "65537 bytes of constants"},
        {".version 8.0 .target sm_90 .global .b8 a[1100000000], b[1100000000];", "limit of 2 GiB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_null(vgpu_module_load(device, cases[i][0], strlen(cases[i][0]), &error));
        assert_contains(error.message, cases[i][1]);
    }
    load_module(".const .b8 a[65536];");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(an_overrun_names_the_kernel_thread_and_line),
        DEVICE_TEST(each_kind_of_fault_has_its_error),
        DEVICE_TEST(an_unsupported_instruction_stops_only_those_who_reach_it),
        DEVICE_TEST(no_injected_address_fault_harms_the_host),
        DEVICE_TEST(freed_and_unregistered_memory_is_out_of_bounds),
        DEVICE_TEST(deadlocks_are_reported),
        DEVICE_TEST(waiting_for_a_block_that_cannot_start_is_a_deadlock),
        DEVICE_TEST(long_waits_that_end_are_no_deadlock),
        DEVICE_TEST(waiting_for_a_busy_device_is_no_deadlock),
        DEVICE_TEST(bad_launches_are_refused),
        DEVICE_TEST(modules_past_the_limits_are_refused),
        DEVICE_TEST(a_wait_that_may_yet_end_is_named_and_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
