/* The fault map as a library: edits, the sources of a run, and writers that die. */
#include "support/test.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faultmap/edit.h"
#include "faultmap/faultmap.h"
#include "faultmap/gpu_choice.h"

#define FIRST "GPU-aaaa0000-1111-2222-3333-444444444444"
#define SECOND "GPU-aaaa5555-1111-2222-3333-444444444444"
#define MAP "state/maps/" FIRST ".json"

static const struct gpu_list two = {2, {{FIRST, FIRST, "A", 132}, {SECOND, SECOND, "B", 16}}};
static const struct gpu *const card = &two.gpus[0];
static struct error error;

static bool add(const char *list, const char *reason)
{
    struct smset sms = {0};
    return smset_parse(&sms, list, &error) &&
           fault_map_add("state", card, &sms, &(struct fault_origin){"test", reason, 0}, &error);
}

/* What a run would avoid, or the error. */
static const char *bad_sms(const struct gpu_list *list, unsigned index)
{
    static struct smset_text text;
    struct fault_sources sources;
    struct smset bad;
    if (!fault_sources_init(&sources, list, &error) ||
        !fault_sources_read(&sources, &list->gpus[index], &bad, &error))
        return error.message;
    text = smset_format(&bad);
    return text.text;
}

static void random_edits_agree_with_a_set(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 1, 2};
    struct smset expected = {0};
    for (int round = 0; round < 100; round++) {
        struct smset sms = {0};
        for (long count = 1 + nrand48(seed) % 8; count > 0; count--)
            smset_add(&sms, (unsigned)nrand48(seed) % card->sm_count);
        if (nrand48(seed) % 2) {
            assert_true(add(smset_format(&sms).text, round % 2 ? "odd" : NULL));
            expected = smset_union(&expected, &sms);
        } else {
            struct smset removed;
            const struct smset present = smset_intersection(&expected, &sms);
            assert_true(fault_map_remove("state", card, &sms, &removed, &error));
            assert_true(smset_equal(&removed, &present));
            expected = smset_difference(&expected, &sms);
        }
        assert_string_equal(bad_sms(&two, 0), smset_format(&expected).text);
    }
    assert_string_equal(bad_sms(&two, 1), "");
}

static void faults_reach_only_their_units(void **state)
{
    (void)state;
    static const struct {
        unsigned sm;
        struct fault_origin origin;
    } records[] = {
        {1, {"test", "a", UNIT_BIT(SM_FP32)}}, {2, {"test", "a", UNIT_BIT(SM_FP32)}},
        {2, {"test", "b", UNIT_BIT(SM_INT)}},  {3, {"test", "a", 0}},
        {3, {"test", "b", UNIT_BIT(SM_FP32)}}, {4, {"test", "a", UNIT_BIT(SM_REGISTER)}},
        {5, {"test", "a", UNIT_BIT(SM_SFU)}},
    };
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        struct smset sm = {0};
        smset_add(&sm, records[i].sm);
        assert_true(fault_map_add("state", card, &sm, &records[i].origin, &error));
    }
    run_expecting(0, "sed -i s/sfu/future/ " MAP);
    struct fault_sources sources;
    struct smset bad;
    assert_true(fault_sources_init(&sources, &two, &error));
    smset_add(&sources.for_this_run, 9);
    assert_true(fault_sources_read_reaching(&sources, card, UNIT_BIT(SM_INT) | UNIT_BIT(SM_BRANCH),
                                            &bad, &error));
    assert_string_equal(smset_format(&bad).text, "2-5,9");
    assert_string_equal(bad_sms(&two, 0), "1-5");
}

static void new_evidence_is_added_and_repeats_are_not(void **state)
{
    (void)state;
    assert_true(add("7", "first") && add("7", "first") && add("7", "second"));
    assert_string_equal(json_at(MAP, "/faults/0/reason"), "\"first\"");
    assert_string_equal(json_at(MAP, "/faults/1/reason"), "\"second\"");
    assert_string_equal(run("grep -c '\"sm\"' " MAP).out, "2\n");
}

static void the_stamp_changes_with_every_edit(void **state)
{
    (void)state;
    struct fault_sources sources;
    assert_true(fault_sources_init(&sources, &two, &error));
    const uint64_t other = fault_sources_stamp(&sources, &two.gpus[1]);
    for (char sm[] = "0"; sm[0] <= '9'; sm[0]++) {
        const uint64_t before = fault_sources_stamp(&sources, card);
        assert_true(fault_sources_stamp(&sources, card) == before);
        assert_true(add(sm, NULL));
        assert_true(fault_sources_stamp(&sources, card) != before);
    }
    assert_true(fault_sources_stamp(&sources, &two.gpus[1]) == other);
}

static void sms_for_one_run_follow_the_chosen_gpu(void **state)
{
    (void)state;
    assert_true(add("3", NULL));
    setenv("CUSHION_BAD_SM", "100", 1);
    assert_string_equal(bad_sms(&two, 0), "3,100");
    assert_contains(bad_sms(&two, 1), "SM 100 does not exist");
    setenv("CUSHION_GPU", FIRST, 1);
    assert_string_equal(bad_sms(&two, 1), "");
    const struct gpu_list only_second = {1, {two.gpus[1]}};
    assert_string_equal(bad_sms(&only_second, 0), "");
    const struct gpu_list instance = {
        1, {{"MIG-bbbb0000-1111-2222-3333-444444444444", FIRST, "", 16}}};
    assert_string_equal(bad_sms(&instance, 0), "3,100");
    unsetenv("CUSHION_BAD_SM");
    unsetenv("CUSHION_GPU");
}

static void a_gpu_is_chosen_as_people_type_it(void **state)
{
    (void)state;
    static const char *const second[] = {"1", " 1\r", SECOND, "gpu-AAAA5", "aaaa5555 "};
    for (size_t i = 0; i < COUNT_OF(second); i++)
        assert_ptr_equal(gpu_choice_find(second[i], &two, &error), &two.gpus[1]);
    static const char *const bad[][2] = {
        {"2", "GPU 2 does not exist"}, {"GPU-aaaa", "fits both"}, {"GPU-", "not the index"},
        {"-1", "not the index"},       {"0,1", "not the index"},  {SECOND "0", "not the index"},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_null(gpu_choice_find(bad[i][0], &two, &error));
        assert_contains(error.message, bad[i][1]);
    }
    char uuid[GPU_UUID_SIZE];
    assert_true(gpu_choice_is_uuid(" AAAA0000-1111-2222-3333-444444444444\n", uuid));
    assert_string_equal(uuid, FIRST);
    assert_false(gpu_choice_is_uuid("GPU-../a0000-1111-2222-3333-444444444444", uuid));
}

/* Lets a writer of SM 9 pass that many system call boundaries. False if it ended before them. */
static bool kill_writer_after(int steps)
{
    const pid_t writer = fork();
    if (writer == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
            _exit(1);
        raise(SIGSTOP);
        _exit(!add("9", NULL));
    }
    int status;
    waitpid(writer, &status, 0);
    if (!WIFSTOPPED(status))
        skip();
    for (int step = 0; step < steps && WIFSTOPPED(status); step++) {
        ptrace(PTRACE_SYSCALL, writer, NULL, NULL);
        waitpid(writer, &status, 0);
    }
    if (!WIFSTOPPED(status)) {
        assert_int_equal(status, 0);
        return false;
    }
    kill(writer, SIGKILL);
    waitpid(writer, &status, 0);
    return true;
}

static void a_writer_killed_at_any_system_call_loses_nothing(void **state)
{
    (void)state;
    assert_true(add("1-5", NULL));
    run_expecting(0, "cp " MAP " " MAP ".backup");
    int drafts_seen = 0;
    int finished = 0;
    struct smset nine = {0};
    smset_add(&nine, 9);
    for (int steps = 0; kill_writer_after(steps); steps++) {
        const bool written = strcmp(bad_sms(&two, 0), "1-5,9") == 0;
        if (!written)
            assert_string_equal(bad_sms(&two, 0), "1-5");
        finished += written;
        drafts_seen += run("compgen -G 'state/maps/*draft*'").status == 0;
        struct smset removed;
        assert_true(fault_map_remove("state", card, &nine, &removed, &error));
    }
    assert_true(drafts_seen > 0 && finished > 0);
    assert_string_equal(run("ls state/maps").out,
                        FIRST ".json\n" FIRST ".json.backup\n" FIRST ".lock\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(random_edits_agree_with_a_set),
        SCRATCH_TEST(faults_reach_only_their_units),
        SCRATCH_TEST(new_evidence_is_added_and_repeats_are_not),
        SCRATCH_TEST(the_stamp_changes_with_every_edit),
        SCRATCH_TEST(sms_for_one_run_follow_the_chosen_gpu),
        cmocka_unit_test(a_gpu_is_chosen_as_people_type_it),
        SCRATCH_TEST(a_writer_killed_at_any_system_call_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
