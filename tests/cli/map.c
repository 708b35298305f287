/* `cushion map`, as an operator uses it. */
#include "cli/cli.h"

#include <string.h>

#define FILE_NAME "state/maps/*.json"

static const char *shown(const char *options, const char *pointer)
{
    run_expecting(0, MAP "%s --json > shown.json", options);
    return json_at("shown.json", pointer);
}

static void the_card_is_drawn_with_its_records(void **state)
{
    (void)state;
    assert_contains(run_expecting(0, MAP).out, "16 SMs, none recorded as bad");
    run_expecting(0, MAP "add 3, 7-8 15 --reason $'wrong \\e[2Jbits'");
    const char *out = run_expecting(0, MAP).out;
    assert_contains(out, "16 SMs, 4 bad: 3,7-8,15\n");
    assert_contains(out, "    0     1     2  [  3]    4     5     6  [  7] [  8]    9    10    11\n"
                         "   12    13    14  [ 15]\n");
    assert_contains(out, "Z  cushion map add  wrong ?[2Jbits\n");
    assert_string_equal(shown("", "/gpus/0/bad_sms"), "[3,7,8,15]");
    assert_string_equal(shown("", "/gpus/0/faults/0/by"), "\"cushion map add\"");
    run_expecting(0, "time=$(grep -om1 '20[-0-9T:]*Z' " FILE_NAME ") && "
                     "(( $(date +%%s) - $(date -d $time +%%s) < 600 ))");

    assert_contains(run_expecting(0, MAP "REMOVE 7-9").err, "SM 9 was not in the map");
    assert_string_equal(shown("", "/gpus/0/bad_sms"), "[3,15]");
}

static void mistakes_are_named_and_change_nothing(void **state)
{
    (void)state;
    run_expecting(0, MAP "add 1 && cp " FILE_NAME " before");
    static const char *const cases[][2] = {
        {"add 2,16", "SM 16 does not exist"},
        {"remove 1,16", "SM 16 does not exist"},
        {"add 0,2-15", "every SM"},
        {"add 2 x", "expected an SM number"},
        {"add", "which SMs"},
        {"forget 1", "unknown action"},
        {"add 2 --gpu 1", "GPU 1 does not exist"},
        {"add 2 --gpu ''", "empty"},
        {"add 2 --virtual-gpus 2", "name one with --gpu"},
        {"add 2 --reason $(printf %5000d 0 | tr ' ' x)", "longer than"},
        {"add 2 --unit fp32,fp31", "unknown unit \"fp31\"; the units are int,"},
        {"add 2 --unit ,", "no unit"},
        {"remove 1 --unit int", "--unit goes with add"},
        {"add 2 --bad-sm 3", "unrecognized option"},
        {"> /dev/full", "cannot print"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(run_expecting(2, MAP "%s", cases[i][0]).err, cases[i][1]);
    run_expecting(0, "cmp before " FILE_NAME);
}

static void units_add_up_and_unknown_stays_unknown(void **state)
{
    (void)state;
    assert_contains(run_expecting(0, MAP "add 3 --unit ' Tensor, FP32'").out, "  [fp32,tensor]\n");
    run_expecting(0, MAP "add 3 --unit int --unit fp32");
    assert_string_equal(shown("", "/gpus/0/faults/0/units"), "[\"int\",\"fp32\",\"tensor\"]");
    run_expecting(0, MAP "add 3 && " MAP "add 3 --unit sfu && ! grep units " FILE_NAME);
}

static void each_gpu_has_its_own_map_whatever_its_index(void **state)
{
    (void)state;
    run_expecting(0, MAP "--virtual-gpus 2 --gpu 1 add 5");
    run_expecting(0, "CUDA_VISIBLE_DEVICES=1 " MAP "--virtual-gpus 2 add 6");
    assert_string_equal(shown("--virtual-gpus 2", "/gpus/0/bad_sms"), "[]");
    assert_string_equal(shown("--virtual-gpus 2", "/gpus/1/bad_sms"), "[5,6]");
}

static void a_stored_map_is_reached_by_uuid_with_no_gpu(void **state)
{
    (void)state;
#define NO_GPU "uuid=" UUID(0) "; CUDA_VISIBLE_DEVICES=-1 cushion map "
    assert_contains(run_expecting(2, NO_GPU).err, "no GPU");
    assert_contains(run_expecting(2, NO_GPU "--gpu $uuid add 1").err, "no map is stored");
    run_expecting(0, MAP "add 3");
    assert_contains(run_expecting(0, NO_GPU "--gpu ${uuid^^} add 4").out, "Not visible");
    assert_contains(run_expecting(2, NO_GPU "--gpu $uuid add 16").err, "does not exist");
    run_expecting(0, NO_GPU "--gpu $uuid remove 3");
    assert_string_equal(shown("", "/gpus/0/bad_sms"), "[4]");
}

static void unknown_members_survive_an_edit(void **state)
{
    (void)state;
    run_expecting(0, MAP "add 3 && sed -i 's/\"sm\": 3/&, \"evidence\": {\"rate\": 0.10}/; "
                         "s/\"version\": 1/&, \"rack\": [4, null]/; s/$/\\r/' " FILE_NAME);
    run_expecting(0, MAP "add 4-5 && " MAP "remove 4 && cp " FILE_NAME " after");
    assert_string_equal(json_at("after", "/rack"), "[4,null]");
    assert_string_equal(json_at("after", "/faults/0/evidence"), "{\"rate\":0.10}");
}

static void a_damaged_map_is_never_overwritten_or_taken_as_empty(void **state)
{
    (void)state;
    run_expecting(0, MAP "add 3 && cp " FILE_NAME " good");
    static const char *const damage[] = {
        "true",
        "head -c 150",
        "tr -c '' '\\0'",
        "sed 's/\"version\": 1/\"version\": 2/'",
        "sed 's/faults/fault/'",
        "sed 's/\"sm\": 3/\"sm\": \"3\"/'",
        "sed 's/\"sm\": 3/\"sm\": -3/'",
        "sed 's/\"sm\": 3/\"sm\": 4294967299/'",
        "sed 's/GPU-./GPU-f/'",
        "cat good -",
        "head -c 17M /dev/zero",
    };
    for (size_t i = 0; i < COUNT_OF(damage); i++) {
        run_expecting(0, "%s < good > damaged; cp damaged " FILE_NAME, damage[i]);
        assert_contains(run_expecting(2, MAP).err, "unreadable fault map");
        run_expecting(2, MAP "add 4");
        run_expecting(2, MAP "remove 3");
        assert_string_equal(run_expecting(125, RUN "echo ran").out, "");
        run_expecting(0, "cmp damaged " FILE_NAME);
    }
}

static void a_map_that_cannot_be_read_is_an_error(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"chmod 0 $map", "Permission denied"},
        {"chmod 0 state/maps", "Permission denied"},
        {"rm $map; mkfifo $map", "not a regular file"},
        {"ln -sf /unmounted/map $map", "broken link"},
        {"rm -r state; ln -s /unmounted state", "broken link"},
        {"rm -r state; touch state", "Not a directory"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        run_expecting(0, MAP "add 3 && map=$(echo " FILE_NAME ") && %s", cases[i][0]);
        assert_contains(run_expecting(125, "%s" RUN "true", unprivileged()).err, cases[i][1]);
        run_expecting(2, "%s" MAP "add 4", unprivileged());
        run("chmod -R u+rwx state; rm -rf state");
    }
}

static void a_recorded_sm_that_does_not_exist_stops_runs_until_it_is_removed(void **state)
{
    (void)state;
    run_expecting(0, MAP "add 3 && sed -i 's/\"sm\": 3/\"sm\": 30/' " FILE_NAME);
    assert_contains(run_expecting(125, RUN "true").err, ".json: SM 30 does not exist");
    run_expecting(0, MAP "remove 30 && " RUN "true");
}

static void sixty_four_writers_lose_nothing(void **state)
{
    (void)state;
    run_expecting(0, "cushion map --virtual=132 add 64-95");
    run_expecting(0, "(seq -f 'add %%g' 0 63; seq -f 'remove %%g' 64 95) | sort -k2.2 | "
                     "xargs -P 64 -L 1 cushion map --virtual=132");
    assert_contains(run_expecting(0, "cushion map --virtual=132").out, "64 bad: 0-63\n");
}

static void a_full_disk_loses_nothing(void **state)
{
    (void)state;
    skip_without_mounts();
    const struct outcome outcome = run_expecting(
        0,
        WITH_MOUNTS "'mkdir state; mount -t tmpfs -o size=64k none state; " MAP "add 3 >/dev/null;"
                    "cat /dev/zero > state/filler 2>/dev/null || true; rm -r state/cache;"
                    "cat /dev/zero >> state/filler 2>/dev/null || true;"
                    "" MAP "add 4 || echo add $?; " MAP "remove 3 || echo remove $?;"
                    "" RUN "--report state/r echo ran || echo report $?; " RUN "echo still runs;"
                    "ls state/maps | wc -l; " MAP "'");
    assert_contains(outcome.err, "No space left on device");
    assert_contains(outcome.out, "add 2\nremove 2\nreport 125\nstill runs\n2\n");
    assert_contains(outcome.out, "1 bad: 3\n");
}

static void a_file_size_limit_loses_nothing(void **state)
{
    (void)state;
    run_expecting(0, MAP "add 0-9");
    assert_contains(run_expecting(2, "ulimit -f 1; " MAP "add 10").err, "File too large");
    assert_contains(run_expecting(0, MAP).out, "10 bad: 0-9\n");
    assert_null(strstr(run("ls state/maps").out, "draft"));
}

static void the_systems_map_binds_a_user(void **state)
{
    (void)state;
    skip_without_mounts();
    const struct outcome outcome = run_expecting(
        0, WITH_MOUNTS "'mount -t tmpfs none /var/lib; exec 3>&1 >/dev/null;"
                       "env -u CUSHION_STATE_DIR " MAP "add 3-4; " MAP "add 4-5;"
                       "" RUN "--report both.json true; " MAP "add 0-2,6-15 || echo all $? >&3;"
                       "" MAP "remove 4-5 || echo remove $? >&3; " MAP "--json > left.json'");
    assert_string_equal(outcome.out, "all 2\nremove 2\n");
    assert_contains(outcome.err, "SM 4 stays bad: it is in the system's map, /var/lib/cushion/");
    assert_string_equal(json_at("both.json", "/gpus/0/bad_sms"), "[3,4,5]");
    assert_string_equal(json_at("left.json", "/gpus/0/bad_sms"), "[3,4]");
    assert_contains(json_at("left.json", "/gpus/0/faults/0/map"), "/var/lib/cushion/maps/");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_card_is_drawn_with_its_records),
        SCRATCH_TEST(mistakes_are_named_and_change_nothing),
        SCRATCH_TEST(units_add_up_and_unknown_stays_unknown),
        SCRATCH_TEST(each_gpu_has_its_own_map_whatever_its_index),
        SCRATCH_TEST(a_stored_map_is_reached_by_uuid_with_no_gpu),
        SCRATCH_TEST(unknown_members_survive_an_edit),
        SCRATCH_TEST(a_damaged_map_is_never_overwritten_or_taken_as_empty),
        SCRATCH_TEST(a_map_that_cannot_be_read_is_an_error),
        SCRATCH_TEST(a_recorded_sm_that_does_not_exist_stops_runs_until_it_is_removed),
        SCRATCH_TEST(sixty_four_writers_lose_nothing),
        SCRATCH_TEST(a_full_disk_loses_nothing),
        SCRATCH_TEST(a_file_size_limit_loses_nothing),
        SCRATCH_TEST(the_systems_map_binds_a_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
