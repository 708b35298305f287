/* Whole files, JSON documents and the state folder. */
#include "support/test.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"

static struct error error;

static void files_of_any_size_come_back_up_to_the_limit(void **state)
{
    (void)state;
    static char data[20000];
    unsigned short seed[3] = {7, 8, 9};
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (char)nrand48(seed);
    static const size_t sizes[] = {0, 1, 4095, 4096, 4097, 8192, sizeof data};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t size;
        assert_true(file_replace("file", data, sizes[i], FILE_DISPOSABLE, &error));
        char *again = file_read("file", sizes[i], &size, &error);
        assert_non_null(again);
        assert_int_equal(size, sizes[i]);
        assert_memory_equal(again, data, size);
        free(again);
        if (size > 0)
            assert_true(!file_read("file", size - 1, &size, &error) && errno == EFBIG);
    }
}

static void reading_names_the_cause(void **state)
{
    (void)state;
    size_t size;
    assert_true(!file_read("missing", 10, &size, &error) && errno == ENOENT);
    assert_true(!file_read(".", 10, &size, &error) && errno == EISDIR);
    assert_true(!file_read("/dev/zero", 1 << 20, &size, &error) && errno == EFBIG);
    assert_contains(error.message, "/dev/zero is larger than");
}

static void a_failed_write_leaves_no_draft(void **state)
{
    (void)state;
    run_expecting(0, "mkdir taken");
    assert_false(file_replace("taken", "x", 1, FILE_DURABLE, &error));
    assert_string_equal(run("ls").out, "taken\n");
}

static void a_strict_umask_hides_no_state(void **state)
{
    (void)state;
    const mode_t before = umask(077);
    assert_true(file_make_folder("a/b/", &error) && file_make_folder("a/b", &error));
    assert_true(file_replace("a/b/c", "x", 1, FILE_DURABLE, &error));
    umask(before);
    assert_string_equal(run("stat -c %%a . a a/b a/b/c").out, "700\n755\n755\n644\n");
}

static json_object *load(const char *text)
{
    assert_true(file_replace("d.json", text, strlen(text), FILE_DISPOSABLE, &error));
    return json_load("d.json", 1, &error);
}

static void documents_are_read_as_editors_save_them(void **state)
{
    (void)state;
    json_object *document = load("\xEF\xBB\xBF{\r\n\t\"version\": 1\r\n}\r\n\r\n");
    assert_non_null(document);
    json_object_put(document);
}

static void a_bad_document_is_not_a_missing_one(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "not valid JSON"},
        {"{\"version\": 1", "not valid JSON"},
        {"{\"version\": 1} {}", "not valid JSON"},
        {"[]", "no \"version\""},
        {"{\"version\": \"1\"}", "no \"version\""},
        {"{\"version\": 2}", "format version 2"},
        {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "too deep"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(!load(cases[i][0]) && errno != ENOENT);
        assert_contains(error.message, cases[i][1]);
    }
}

static void the_state_folder_follows_the_option_then_the_user(void **state)
{
    (void)state;
    struct path path;
    setenv("CUSHION_STATE_DIR", "chosen", 1);
    assert_true(path_of_cache(&path, "x", &error));
    assert_string_equal(path.text, "chosen/cache/x");
    unsetenv("CUSHION_STATE_DIR");
    const uid_t self = geteuid();
    if (self == 0) {
        assert_true(path_of_state(&path, &error));
        assert_string_equal(path.text, "/var/lib/cushion");
        assert_int_equal(seteuid(65534), 0);
    }
    struct path from_home;
    setenv("XDG_STATE_HOME", "/xdg", 1);
    assert_true(path_of_state(&path, &error));
    setenv("XDG_STATE_HOME", "relative", 1);
    setenv("HOME", "/home/u", 1);
    assert_true(path_of_state(&from_home, &error));
    assert_int_equal(seteuid(self), 0);
    assert_string_equal(path.text, "/xdg/cushion");
    assert_string_equal(from_home.text, "/home/u/.local/state/cushion");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(files_of_any_size_come_back_up_to_the_limit),
        SCRATCH_TEST(reading_names_the_cause),
        SCRATCH_TEST(a_failed_write_leaves_no_draft),
        SCRATCH_TEST(a_strict_umask_hides_no_state),
        SCRATCH_TEST(documents_are_read_as_editors_save_them),
        SCRATCH_TEST(a_bad_document_is_not_a_missing_one),
        SCRATCH_TEST(the_state_folder_follows_the_option_then_the_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
