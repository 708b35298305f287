#include "support/test.h"

#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/paths.h"

enum {
    OUTPUT_LIMIT = 64 << 20
};

static struct path scratch;

/* Found from the test's own place, so that a copied build still runs. */
static void export_project_folders(void)
{
    static bool exported;
    if (exported)
        return;
    exported = true;
    struct path self;
    assert_non_null(realpath("/proc/self/exe", self.text));
    char *build = dirname(dirname(dirname(self.text)));
    char *search;
    assert_true(asprintf(&search, "%s/bin:%s/programs:%s", build, build, getenv("PATH")) > 0);
    setenv("PATH", search, 1);
    free(search);
    setenv("BUILD", build, 1);
    setenv("SOURCE", dirname(build), 1);
}

int enter_scratch_folder(void **state)
{
    (void)state;
    export_project_folders();
    strcpy(scratch.text, "/tmp/cushion-test-XXXXXX");
    struct error error;
    struct path state_folder;
    if (!mkdtemp(scratch.text) || !path_format(&state_folder, &error, "%s/state", scratch.text))
        return -1;
    setenv("CUSHION_STATE_DIR", state_folder.text, 1);
    return chdir(scratch.text);
}

int leave_scratch_folder(void **state)
{
    (void)state;
    return chdir("/") == 0 ? run("rm -rf '%s'", scratch.text).status : -1;
}

static const char *collect(int descriptor, char **kept)
{
    struct error error;
    struct path path;
    size_t size;
    assert_true(path_format(&path, &error, "/proc/self/fd/%d", descriptor));
    free(*kept);
    *kept = file_read(path.text, OUTPUT_LIMIT, &size, &error);
    close(descriptor);
    assert_non_null(*kept);
    return *kept;
}

static char command[16384];

static struct outcome run_formatted(const char *format, va_list arguments)
{
    static char *kept_out;
    static char *kept_err;
    assert_in_range(vsnprintf(command, sizeof command, format, arguments), 0, sizeof command - 1);

    /* Appending, because several processes write to each at once. */
    const int out = memfd_create("out", MFD_CLOEXEC);
    const int err = memfd_create("err", MFD_CLOEXEC);
    assert_int_equal(fcntl(out, F_SETFL, O_APPEND) | fcntl(err, F_SETFL, O_APPEND), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
    char *const argv[] = {"bash", "-c", command, NULL};
    pid_t child;
    int status;
    assert_int_equal(posix_spawnp(&child, "bash", &actions, NULL, argv, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    posix_spawn_file_actions_destroy(&actions);
    return (struct outcome){
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .out = collect(out, &kept_out),
        .err = collect(err, &kept_err),
    };
}

struct outcome run(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const struct outcome outcome = run_formatted(format, arguments);
    va_end(arguments);
    return outcome;
}

struct outcome run_expecting(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const struct outcome outcome = run_formatted(format, arguments);
    va_end(arguments);
    if (outcome.status != status) {
        fprintf(stderr, "$ %s\n%s%s", command, outcome.out, outcome.err);
        fail_msg("exit status %d, expected %d", outcome.status, status);
    }
    return outcome;
}

void assert_contains_at(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    fprintf(stderr, "$ %s\nexpected \"%s\" in:\n%s\n", command, part, text);
    _fail(file, line);
}

const char *json_at(const char *path, const char *pointer)
{
    static json_object *document;
    json_object_put(document);
    document = json_object_from_file(path);
    json_object *value = NULL;
    if (!document || json_pointer_get(document, pointer, &value) != 0)
        fail_msg("%s has no %s", path, pointer);
    return json_object_to_json_string_ext(value,
                                          JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}
