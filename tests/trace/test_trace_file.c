/* The file, when its writers are cut off at any byte. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "events.h"
#include "trace/file.h"
#include "trace/lines.h"

static struct error error;

static struct trace_file start(void)
{
    struct trace_file file;
    assert_true(trace_request("t.json", &error) && trace_file_of(&file, 1, 0, &error) &&
                trace_file_join(&file, NULL, &error));
    return file;
}

static bool add(const struct trace_file *file, const char *lines)
{
    return trace_file_add(file, lines, strlen(lines), &error);
}

static off_t size_of(const char *path)
{
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    return file.st_size;
}

static void next_writer_mends_a_cut_at_any_byte(void **state)
{
    (void)state;
    const char *cut_lines = "{\"name\":\"cut\"},\n{\"name\":\"cut\",\"args\":{}},\n";
    for (off_t kept = 0;; kept++) {
        const struct trace_file file = start();
        const off_t header = (off_t)strlen(run("head -n 1 t.json").out);
        assert_true(add(&file, cut_lines));
        if (header + kept > size_of("t.json"))
            break;
        assert_int_equal(truncate("t.json", header + kept), 0);
        assert_true(add(&file, "{\"name\":\"next\"},\n"));
        load_trace("t.json");
        assert_int_equal(count_of("next"), 1);
        assert_int_equal(count_of("cut"), (kept >= 16) + (kept >= (off_t)strlen(cut_lines)));
    }
}

static void earlier_run_cannot_write_into_a_later_trace(void **state)
{
    (void)state;
    const struct trace_file earlier = start();
    start();
    assert_false(add(&earlier, "{\"name\":\"stale\"},\n"));
    load_trace("t.json");
    assert_int_equal(count_of("stale"), 0);
}

static void names_stay_text_and_times_stay_exact(void **state)
{
    (void)state;
    const struct trace_file file = start();
    char lines[2 * LINE_ROOM], long_name[2000] = "";
    memset(long_name, '\x01', sizeof long_name - 1);
    struct gpu_work work = {GPU_KERNEL, "a\"b\\,\n\xff", .start = 9007199254740993,
                            .end = 9007199254741000};
    char *second = line_of_work(lines, &work);
    assert_contains(lines, "\"ts\":9007199254740.993,\"dur\":0.007,");
    work.name = long_name;
    assert_true(line_of_work(second, &work) - second < LINE_ROOM);
    assert_true(add(&file, lines) && add(&file, ""));
    load_trace("t.json");
    assert_string_equal(text(nth("*", 0), "name"), "a\"b\\,\n?");
    assert_int_equal(count_of("\x01*"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(next_writer_mends_a_cut_at_any_byte),
        SCRATCH_TEST(earlier_run_cannot_write_into_a_later_trace),
        SCRATCH_TEST(names_stay_text_and_times_stay_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
