/* Where blocks run, in what order, and that they advance together. */
#include <string.h>

#include "fixture.h"

#define AWAIT(address) "L: ld.acquire.gpu.u32 a, [" address "]; setp.eq.u32 p, a, 0; @p bra L;"

/* Two blocks of 1024 threads fill an SM. */
static void record_sms(unsigned blocks, struct smset sms)
{
    struct vgpu_launch launch =
        launch_of(kernel_of("", "mad.wide.u32 x, a, 4, words; mov.u32 b, %%smid; st.u32 [x], b;"),
                  blocks, 1024);
    launch.sms = sms;
    assert_int_equal(run_launch(launch), CUDA_SUCCESS);
}

static void fermi_places_the_first_wave_as_the_paper_does(void **state)
{
    (void)state;
    record_sms(16, (struct smset){0});
    assert_memory_equal(words, ((uint32_t[]){0, 2, 4, 6, 1, 3, 5, 7, 0, 1, 2, 3, 4, 5, 6, 7}), 64);
    record_sms(17, (struct smset){0});
    assert_memory_equal(words, ((uint32_t[]){0, 2, 4, 6, 1, 3, 5, 7, 0, 2, 4, 6, 1, 3, 5, 7}), 64);
    record_sms(3, (struct smset){0});
    assert_memory_equal(words, ((uint32_t[]){0, 1, 2}), 12);
}

static void the_random_policy_follows_its_seed(void **state)
{
    (void)state;
    uint32_t placements[3][16];
    for (unsigned run = 0; run < 3; run++) {
        reopen_device(
            (struct vgpu_config){.sm_count = SMS, .policy = VGPU_POLICY_RANDOM, .seed = run / 2});
        record_sms(16, (struct smset){0});
        memcpy(placements[run], words, sizeof placements[run]);
        for (unsigned sm = 0; sm < SMS; sm++)
            assert_int_equal(vgpu_sm_counts(device, sm).kernel_blocks, 2);
    }
    assert_memory_equal(placements[0], placements[1], sizeof placements[0]);
    assert_memory_not_equal(placements[0], placements[2], sizeof placements[0]);
}

static void blocks_stay_on_their_sms_and_are_counted_there(void **state)
{
    (void)state;
    struct smset sms = {0};
    struct error error;
    assert_true(smset_parse(&sms, "1,4-6", &error));
    record_sms(300, sms);
    uint64_t seen[SMS] = {0};
    for (unsigned block = 0; block < 300; block++)
        seen[words[block]]++;
    for (unsigned sm = 0; sm < SMS; sm++) {
        assert_int_equal(seen[sm] > 0, smset_has(&sms, sm));
        assert_int_equal(vgpu_sm_counts(device, sm).kernel_blocks, seen[sm]);
    }
}

static void occupancy_obeys_each_limit(void **state)
{
    (void)state;
    struct vgpu_kernel *plain = kernel_of("", "ret;");
    assert_int_equal(vgpu_occupancy(plain, 1, 0), VGPU_BLOCKS_PER_SM);
    assert_int_equal(vgpu_occupancy(plain, 97, 0), 16);
    assert_int_equal(vgpu_occupancy(plain, 32, 113 << 10), 2);
    assert_int_equal(vgpu_occupancy(plain, 32, (113 << 10) + 1), 1);
    assert_int_equal(vgpu_occupancy(plain, 32, (227 << 10) + 1), 0);
    assert_int_equal(vgpu_occupancy(kernel_of(".shared .b8 s[49152];", "st.u8 [s], 0;"), 32, 0), 4);
    struct vgpu_module *module = load_module(".entry bounded() .maxntid 64, 2 { ret; }");
    assert_int_equal(vgpu_occupancy(vgpu_module_kernel(module, "bounded"), 129, 0), 0);
}

static void note_host_block(void *context, uint64_t block, unsigned sm)
{
    (void)context;
    words[100 + block] = sm + 1;
}

static void host_blocks_avoid_a_full_sm(void **state)
{
    (void)state;
    struct job holder;
    struct vgpu_launch hold = launch_of(kernel_of("", AWAIT("words")), 2, 1024);
    smset_add(&hold.sms, 3);
    job_start(&holder, device, hold);
    struct vgpu_launch tiles = {.host_block = note_host_block, .grid = {50, 2, 2}};
    assert_int_equal(run_launch(tiles), CUDA_SUCCESS);
    __atomic_store_n(words, 1, __ATOMIC_RELEASE);
    assert_int_equal(job_wait(&holder), CUDA_SUCCESS);
    for (unsigned block = 0; block < 200; block++) {
        assert_in_range(words[100 + block], 1, SMS);
        assert_int_not_equal(words[100 + block], 3 + 1);
    }
    assert_int_equal(total_counts(device).host_blocks, 200);
}

static void kernels_wait_for_each_other_on_one_core(void **state)
{
    (void)state;
    reopen_device((struct vgpu_config){.sm_count = 1, .workers = 1});
    struct job first;
    job_start(&first, device,
              launch_of(kernel_of("", "st.u32 [words], 1;" AWAIT("words+4") "st.u32 [words+8], 1;"),
                        1, 64));
    await_word(0);
    assert_int_equal(
        run_launch(launch_of(kernel_of("", "st.u32 [words+4], 1;" AWAIT("words+8")), 1, 64)),
        CUDA_SUCCESS);
    assert_int_equal(job_wait(&first), CUDA_SUCCESS);
}

/* The second has a load that gives no hint of waiting; the third parts its lanes in the loop. */
static void lanes_wait_for_later_lanes_of_their_warp(void **state)
{
    (void)state;
    static const char *const spins[] = {
        AWAIT("words"),
        "L: ld.u32 a, [words]; setp.eq.u32 p, a, 0; @p bra L;",
        "L: ld.volatile.u32 a, [words]; setp.ne.u32 p, a, 0; @p ret; and.b32 b, id, 1; "
        "setp.eq.u32 q, b, 0; @q bra L; add.u32 c, c, 1; bra L;",
    };
    for (size_t i = 0; i < COUNT_OF(spins); i++) {
        words[0] = 0;
        struct vgpu_kernel *kernel = kernel_of(
            "", "setp.eq.u32 p, id, 31; @p bra SET; %s ret; SET: st.u32 [words], 1;", spins[i]);
        assert_int_equal(run_launch(launch_of(kernel, 1, 32)), CUDA_SUCCESS);
    }
}

static void a_higher_priority_goes_first(void **state)
{
    (void)state;
    reopen_device((struct vgpu_config){.sm_count = 1});
    struct job jobs[3];
    job_start(&jobs[0], device, launch_of(kernel_of("", AWAIT("words")), 2, 1024));
    for (int i = 1; i <= 2; i++) {
        struct vgpu_launch launch =
            launch_of(kernel_of("",
                                "setp.ne.u32 p, c, 0; @p exit; atom.add.u32 a, [words+12], 1; "
                                "red.max.u32 [words+%d], a;",
                                4 * i),
                      6, 1024);
        launch.priority = -i;
        job_start(&jobs[i], device, launch);
    }
    __atomic_store_n(words, 1, __ATOMIC_RELEASE);
    for (int i = 0; i < 3; i++)
        assert_int_equal(job_wait(&jobs[i]), CUDA_SUCCESS);
    assert_int_equal(words[2], 5);
    assert_int_equal(words[1], 11);
}

static void clusters_start_whole_even_on_few_sms(void **state)
{
    (void)state;
    reopen_device((struct vgpu_config){.sm_count = 3});
    struct vgpu_launch launch =
        launch_of(kernel_of(".shared .u32 s;",
                            "st.shared.u32 [s], a; barrier.cluster.arrive; barrier.cluster.wait; "
                            "mapa.shared::cluster.u32 b, s, 3; ld.shared::cluster.u32 b, [b]; "
                            "mad.wide.u32 x, a, 4, words; st.u32 [x], b;"),
                  40, 1024);
    launch.cluster = (struct vgpu_dim){4, 1, 1};
    assert_int_equal(run_launch(launch), CUDA_SUCCESS);
    for (unsigned block = 0; block < 40; block++)
        assert_int_equal(words[block], block | 3);
}

static void cancelling_ends_running_and_queued_grids(void **state)
{
    (void)state;
    struct job queued;
    struct vgpu_kernel *endless = kernel_of("", "L: red.add.u32 [words], 1; bra L;");
    job_start(&job, device, launch_of(endless, 1000, 1024));
    job_start(&queued, device, launch_of(endless, 1, 1024));
    await_word(0);
    vgpu_cancel(device, CUDA_ERROR_UNKNOWN);
    assert_int_equal(job_wait(&job), CUDA_ERROR_UNKNOWN);
    assert_int_equal(job_wait(&queued), CUDA_ERROR_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(fermi_places_the_first_wave_as_the_paper_does),
        DEVICE_TEST(the_random_policy_follows_its_seed),
        DEVICE_TEST(blocks_stay_on_their_sms_and_are_counted_there),
        DEVICE_TEST(occupancy_obeys_each_limit),
        DEVICE_TEST(host_blocks_avoid_a_full_sm),
        DEVICE_TEST(kernels_wait_for_each_other_on_one_core),
        DEVICE_TEST(lanes_wait_for_later_lanes_of_their_warp),
        DEVICE_TEST(a_higher_priority_goes_first),
        DEVICE_TEST(clusters_start_whole_even_on_few_sms),
        DEVICE_TEST(cancelling_ends_running_and_queued_grids),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
