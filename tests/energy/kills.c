/* However `cushion energy` ends, the card is restored. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "energy/setting.h"

enum {
    PATIENCE_SECONDS = 60,
    LONGEST_DELAY_US = 150000,
};

/* The child of `parent` that is, or is not, a part of the watcher; 0 if there is none. */
static pid_t child_of(pid_t parent, bool is_watcher)
{
    pid_t found = 0;
    DIR *processes = opendir("/proc");
    if (!processes)
        abort();
    for (const struct dirent *entry; parent && !found && (entry = readdir(processes));) {
        char path[300];
        size_t size;
        snprintf(path, sizeof path, "/proc/%s/stat", entry->d_name);
        char *line = file_read(path, 4096, &size, &(struct error){0});
        const char *name_end = line ? strrchr(line, ')') : NULL;
        if (name_end && strtol(name_end + strlen(") S"), NULL, 10) == parent &&
            (strstr(line, "(card-watcher)") != NULL) == is_watcher)
            found = (pid_t)strtol(line, NULL, 10);
        free(line);
    }
    closedir(processes);
    return found;
}

static pid_t start_tool(const char *command)
{
    const pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        setpgid(0, 0);
        signal(SIGINT, SIG_DFL);
        execlp("bash", "bash", "-c", command, (char *)NULL);
        _exit(127);
    }
    return pid;
}

static int status_of(pid_t tool)
{
    int status;
    assert_int_equal(waitpid(tool, &status, 0), tool);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void await_offset(int least_mhz)
{
    const double deadline = clock_seconds() + PATIENCE_SECONDS;
    while (card_now().settings.offset_mhz < least_mhz && clock_seconds() < deadline)
        usleep(200);
    assert_true(clock_seconds() < deadline);
}

static void signal_process(pid_t pid, int number)
{
    if (pid != 0)
        kill(pid, number);
}

static void await_watcher(void)
{
    run_expecting(0, "flock -w %d %s true", PATIENCE_SECONDS, energy_file("lock"));
}

enum victim {
    TOOL,
    GROUP,
    PROGRAM,
    GUARD,
    KEEPER,
    BOTH_WATCHERS,
    VICTIM_COUNT
};

/* Waits up to `patience` seconds for a low voltage, and returns whether it struck at one. */
static bool strike(enum victim victim, pid_t tool, int number, double patience)
{
    const pid_t guard = child_of(tool, true), keeper = child_of(guard, true);
    const pid_t targets[] = {tool, -tool, child_of(tool, false), guard, keeper, guard};
    const double deadline = clock_seconds() + patience;
    bool is_low;
    while (!(is_low = card_now().settings.offset_mhz > 0) && clock_seconds() < deadline)
        usleep(100);
    signal_process(targets[victim], number);
    if (victim == BOTH_WATCHERS)
        signal_process(keeper, number);
    return is_low;
}

static void restores_after_kills_at_random_moments(void **state)
{
    (void)state;
    const unsigned kills = trial_count(2 * VICTIM_COUNT);
    unsigned while_low = 0;
    uint64_t random = 9;
    for (unsigned i = 0; i < kills; i++) {
        use_profile("gtx980");
        const enum victim victim = i % VICTIM_COUNT;
        const bool is_profile = i / VICTIM_COUNT % 4 == 3;
        const pid_t tool = start_tool(
            is_profile ? "exec " ENERGY("profile") "--apply --runs 40 > out 2> err"
                       : "exec " ENERGY_RUN "-- energy_job busy fp32:200:60 > out 2> err");
        if (i % 5 != 4) /* the others come as it starts */
            await_offset(1);
        usleep((useconds_t)(random_next(&random) % LONGEST_DELAY_US));
        while_low += strike(victim, tool, i / VICTIM_COUNT % 3 == 1 ? SIGTERM : SIGKILL,
                            i % 5 < 3 ? 0.5 : 0);
        const int status = status_of(tool);
        await_watcher();
        assert_restored();
        if (!is_profile) {
            assert_int_equal(card_now().kernels_below_vmin, 0);
            assert_true(status != 0 || strcmp(run("cat out").out, "right\n") == 0);
        }
        power_cycle();
    }
    printf("%u kills, %u of them at low voltage: the card was restored every time\n", kills,
           while_low);
}

/* Stops the program while the voltage is low. */
static pid_t freeze_at_low_voltage(pid_t tool)
{
    for (;;) {
        await_offset(1);
        const pid_t program = child_of(tool, false);
        signal_process(program, SIGSTOP);
        usleep(100000);
        if (card_now().settings.offset_mhz > 0)
            return program;
        signal_process(program, SIGCONT);
    }
}

static void restores_when_the_work_hangs(void **state)
{
    (void)state;
    use_profile("gtx980");
    const pid_t tool = start_tool("exec " ENERGY_RUN "-- energy_job fp32:512:200 > out 2> err");
    const pid_t program = freeze_at_low_voltage(tool);
    assert_restored();
    signal_process(program, SIGCONT);
    assert_int_equal(status_of(tool), 0);
    assert_contains(run("cat err").out, "has hung, or was stopped");
    assert_string_equal(run("cat out").out, "right\n");
}

static void a_fatal_fault_ends_in_an_error(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 3; seed++) {
        char spec[64];
        snprintf(spec, sizeof spec, "gtx980,aged=20,seed=%u", seed);
        use_profile(spec);
        const struct outcome outcome = run("timeout 10 " ENERGY_RUN "-- energy_job fp32:64:50");
        assert_int_not_equal(outcome.status, 0);
        await_watcher();
        assert_restored();
        assert_true(card_now().fatal_faults > 0);
        power_cycle();
    }
}

static void a_job_that_starts_again_stays_at_nominal(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 3; seed++) {
        char spec[64];
        snprintf(spec, sizeof spec, "gtx980,aged=20,seed=%u", seed);
        use_profile(spec);
        const struct outcome outcome =
            run(ENERGY_RUN
                "-- sh -c 'for try in 1 2; do timeout -s KILL 3 energy_job fp32:64:20; done'");
        assert_contains(outcome.err, "the rest of the run is at nominal voltage");
        assert_contains(outcome.out, "right\n");
        assert_int_equal(card_now().fatal_faults, 1);
        assert_restored();
        power_cycle();
    }
}

static void restores_before_it_writes_to_a_full_stderr(void **state)
{
    (void)state;
    use_profile("gtx980");
    run_expecting(0, "mkfifo err");
    const int pipe = open("err", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    while (write(pipe, "x", 1) == 1)
        continue;
    const pid_t tool = start_tool("exec " ENERGY_RUN "-- energy_job fp32:512:200 > out 2> err");
    await_offset(1);
    const pid_t keeper = child_of(child_of(tool, true), true);
    signal_process(keeper, SIGTERM);
    assert_restored();
    assert_int_equal(kill(keeper, 0), 0); /* it was not the guard, after killing it */
    kill(-tool, SIGKILL);
    close(pipe);
    status_of(tool);
    await_watcher();
}

static void the_next_command_finds_the_journal(void **state)
{
    (void)state;
    for (int is_damaged = 0; is_damaged < 2; is_damaged++) {
        use_profile("gtx980");
        const pid_t tool = start_tool("exec " ENERGY_RUN "-- energy_job fp32:512:200 > out 2> err");
        freeze_at_low_voltage(tool);
        kill(tool, SIGSTOP);
        strike(BOTH_WATCHERS, tool, SIGSTOP, 0);
        strike(BOTH_WATCHERS, tool, SIGKILL, 0);
        kill(-tool, SIGKILL);
        status_of(tool);
        await_watcher();
        assert_int_equal(offset_now(), PAPER_VSAFE * CARD_STEP_MHZ);
        if (is_damaged)
            run_expecting(0, "truncate -s 9 %s", energy_file("journal.json"));

        assert_contains(run_expecting(125, ON_CARD "-- true").err, "energy restore --apply");
        assert_contains(run_expecting(2, "cushion check --virtual").out, "energy restore --apply");
        assert_contains(run_expecting(0, ENERGY("run") "-- true").out, "would first restore it");
        assert_contains(run_expecting(0, ENERGY("restore")).out, "and then clear the clock lock");
        assert_int_equal(offset_now(), PAPER_VSAFE * CARD_STEP_MHZ);
        assert_contains(
            run_expecting(0, is_damaged ? ENERGY("restore") "--apply --gpu 0" : ENERGY_RUN "true")
                .err,
            "restored the settings");
        assert_restored();
        assert_contains(run_expecting(0, ENERGY("restore") "--apply").out, "nothing to undo");
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        CARD_TEST(restores_after_kills_at_random_moments),
        CARD_TEST(restores_when_the_work_hangs),
        CARD_TEST(a_fatal_fault_ends_in_an_error),
        CARD_TEST(a_job_that_starts_again_stays_at_nominal),
        CARD_TEST(restores_before_it_writes_to_a_full_stderr),
        CARD_TEST(the_next_command_finds_the_journal),
    };
    return cmocka_run_group_tests(tests, profile_once, forget_profile);
}
