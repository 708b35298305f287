/* The tool as the program's parent: signals, job control, status and descriptors. */
#include "cli/cli.h"

#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum {
    PATIENCE_MS = 30000
};

/* A command that leads a session on a terminal of its own. */
static struct {
    pid_t leader;
    int keyboard;
    char screen[1 << 16];
    size_t length;
    const char *unread;
} session;

static void start(const char *command)
{
    memset(&session, 0, sizeof session);
    session.unread = session.screen;
    session.leader = forkpty(&session.keyboard, NULL, NULL, NULL);
    assert_true(session.leader >= 0);
    if (session.leader == 0) {
        execlp("env", "env", "--default-signal", "bash", "-c", command, NULL);
        _exit(127);
    }
}

static void type(const char *keys)
{
    assert_int_equal(write(session.keyboard, keys, strlen(keys)), strlen(keys));
}

/* Reads on until the text shows, and returns its place. */
static const char *await(const char *text)
{
    const char *found;
    while (!(found = strstr(session.unread, text))) {
        struct pollfd wanted = {.fd = session.keyboard, .events = POLLIN};
        const ssize_t size = poll(&wanted, 1, PATIENCE_MS) != 1
                                 ? -1
                                 : read(session.keyboard, session.screen + session.length,
                                        sizeof session.screen - 1 - session.length);
        if (size <= 0) {
            fail_msg("no \"%s\" in:\n%s", text, session.screen);
            return "";
        }
        session.length += (size_t)size;
    }
    session.unread = found + strlen(text);
    return found;
}

static pid_t await_guest(void)
{
    const char *line = await("ready ");
    await("\n");
    return (pid_t)strtol(line + strlen("ready "), NULL, 10);
}

static int finish(void)
{
    int status;
    assert_int_equal(waitpid(session.leader, &status, 0), session.leader);
    close(session.keyboard);
    return status;
}

static void await_state(pid_t pid, const char *states)
{
    run_expecting(0,
                  "for i in {1..3000}; do read -r _ _ state _ < /proc/%d/stat || state=X;"
                  "[[ %s == *$state* ]] && exit; sleep 0.01; done; exit 1",
                  pid, states);
}

static void signals_for_the_tool_reach_the_program(void **state)
{
    (void)state;
    start("exec " RUN "cli_guest listen");
    await_guest();
    kill(session.leader, SIGUSR1);
    await("USR1 from tool");
    kill(session.leader, SIGINT);
    await("INT from tool");
    kill(session.leader, SIGTERM);
    await("TERM from tool");
    assert_int_equal(finish(), 0);
}

/* The tool is held back until the program has taken the key's signal, so that a second one could
 * not merge with the first. */
static void keys_reach_the_program_once(void **state)
{
    (void)state;
    start("exec " RUN "cli_guest listen");
    await_guest();
    kill(session.leader, SIGSTOP);
    await_state(session.leader, "T");
    type("\003");
    await("INT from terminal");
    type("\034");
    await("QUIT from terminal");
    kill(session.leader, SIGTERM);
    kill(session.leader, SIGCONT);
    const char *last = await("TERM from tool");
    assert_ptr_equal(strstr(session.screen, " from tool"), last + strlen("TERM"));
    assert_int_equal(finish(), 0);
}

static void keys_reach_a_program_that_left_the_group(void **state)
{
    (void)state;
    start("exec " RUN "cli_guest own-group listen");
    await_guest();
    type("\003");
    await("INT from tool");
    kill(session.leader, SIGTERM);
    assert_int_equal(finish(), 0);
}

static void a_hang_up_reaches_the_program(void **state)
{
    (void)state;
    start("exec " RUN "sh -c 'echo started; exec sleep 60'");
    await("started");
    close(session.keyboard);
    session.keyboard = -1;
    const int status = finish();
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGHUP);
}

static void a_shell_stops_and_resumes_the_job(void **state)
{
    (void)state;
    start("HISTFILE= exec bash --norc --noediting -i");
    type(RUN "cli_guest listen\n");
    const pid_t guest = await_guest();
    for (int round = 0; round < 3; round++) {
        type("\032");
        await("Stopped");
        await_state(guest, "T");
        type("fg\n");
        await_state(guest, "S");
    }
    type("\003");
    await("INT from terminal");
    kill(guest, SIGTERM);
    type("exit $(($? + 40))\n");
    assert_int_equal(WEXITSTATUS(finish()), 40);
}

static void a_program_stopped_and_continued_alone_goes_on(void **state)
{
    (void)state;
    start("exec " RUN "cli_guest listen");
    const pid_t guest = await_guest();
    kill(guest, SIGSTOP);
    await_state(guest, "T");
    kill(guest, SIGCONT);
    kill(session.leader, SIGTERM);
    await("TERM from tool");
    assert_int_equal(finish(), 0);
}

static void the_program_dies_with_the_tool(void **state)
{
    (void)state;
    start("exec " RUN "cli_guest listen");
    const pid_t guest = await_guest();
    kill(session.leader, SIGKILL);
    await_state(guest, "ZX");
    finish();
}

static void the_status_is_the_programs(void **state)
{
    (void)state;
    run_expecting(42, RUN "sh -c 'exit 42'");
    run_expecting(42, "env --ignore-signal=CHLD " RUN "sh -c 'exit 42'");
    start("exec " RUN "sh -c 'kill -USR2 $$'");
    const int status = finish();
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR2);
}

static void the_program_inherits_signals_and_descriptors_unchanged(void **state)
{
    (void)state;
    run_expecting(0,
                  "show() { env --ignore-signal=HUP,CHLD --block-signal=USR1 $1 "
                  "grep -E 'Sig(Blk|Ign)' /proc/self/status; $1 ls /proc/self/fd 7</dev/null; };"
                  "show > plain; show '" RUN "--report /dev/stderr' > wrapped; diff plain wrapped");
    assert_string_equal(run_expecting(0, "echo in | " RUN "sh -c 'cat >&5' 5>&1").out, "in\n");
}

static void a_reader_sees_the_end_when_the_program_closes_its_output(void **state)
{
    (void)state;
    run_expecting(0, "set -o pipefail; " RUN "sh -c 'exec >&-; for i in $(seq 3000); do "
                     "test -e seen && exit; sleep 0.01; done; exit 1' | { cat; touch seen; }");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(signals_for_the_tool_reach_the_program),
        SCRATCH_TEST(keys_reach_the_program_once),
        SCRATCH_TEST(keys_reach_a_program_that_left_the_group),
        SCRATCH_TEST(a_hang_up_reaches_the_program),
        SCRATCH_TEST(a_shell_stops_and_resumes_the_job),
        SCRATCH_TEST(a_program_stopped_and_continued_alone_goes_on),
        SCRATCH_TEST(the_program_dies_with_the_tool),
        SCRATCH_TEST(the_status_is_the_programs),
        SCRATCH_TEST(the_program_inherits_signals_and_descriptors_unchanged),
        SCRATCH_TEST(a_reader_sees_the_end_when_the_program_closes_its_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
