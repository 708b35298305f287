/* bench_ptx FILE.ptx...: the CPU time of each stage of rewriting, as MB of PTX a second.
 * The yardstick is ptxas, whose work the driver must do for the rewritten text in any case. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "passes/rewrite.h"

enum {
    PARSE,
    PRINT,
    INJECT,
    CACHED,
    STAGES
};

struct stopwatch {
    double started;
    double best[STAGES];
};

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void lap(struct stopwatch *watch, int stage)
{
    const double seconds = cpu_seconds() - watch->started;
    if (watch->best[stage] == 0 || seconds < watch->best[stage])
        watch->best[stage] = seconds;
    watch->started = cpu_seconds();
}

static bool run_stages(const char *text, size_t size, const struct rewrite_options *options,
                       struct stopwatch *watch, struct error *error)
{
    watch->started = cpu_seconds();
    struct ptx_module *module = ptx_parse(text, size + 1, error);
    if (!module)
        return false;
    lap(watch, PARSE);
    free(ptx_print(module, NULL, error));
    lap(watch, PRINT);
    const enum pass_result result = inject_faults(module, &options->injection, error);
    ptx_free(module);
    lap(watch, INJECT);
    struct image_ptx rewritten;
    rewrite_module(text, size, options, &rewritten, error); /* all but the first round hit */
    free(rewritten.text);
    lap(watch, CACHED);
    return result != PASS_FAILED;
}

static bool time_ptxas(const char *path, double *seconds, struct error *error)
{
    const char *const words[] = {PTXAS, "-arch=sm_90", "-o", "bench_ptx.cubin", path, NULL};
    pid_t pid;
    int status;
    struct rusage usage;
    if (posix_spawn(&pid, PTXAS, NULL, NULL, (char *const *)words, environ) != 0 ||
        wait4(pid, &status, 0, &usage) != pid || status != 0)
        return error_set(error, "ptxas failed");
    unlink("bench_ptx.cubin");
    *seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
               (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    return true;
}

static bool measure(const char *path, const struct rewrite_options *options, struct error *error)
{
    enum {
        ROUNDS = 5
    };
    size_t size = 0;
    char *text = file_read(path, PTX_MAX_TEXT, &size, error);
    struct stopwatch watch = {0};
    bool measured = text;
    for (int round = 0; round < ROUNDS && measured; round++)
        measured = run_stages(text, size, options, &watch, error);
    free(text);
    double compiling = 0;
    if (!measured || !time_ptxas(path, &compiling, error))
        return error_wrap(error, "%s", path);
    const double megabytes = (double)size / 1e6;
    printf("%8.3f", megabytes);
    for (int stage = 0; stage < STAGES; stage++)
        printf(" %7.0f", megabytes / watch.best[stage]);
    const double rewriting = watch.best[PARSE] + watch.best[INJECT] + watch.best[PRINT];
    printf(" %7.2f %14.1f%%  %s\n", megabytes / compiling, 100 * rewriting / compiling, path);
    return true;
}

int main(int argc, char **argv)
{
    static struct fault_list faults;
    const struct rewrite_options options = {.architecture = 90,
                                            .injection = {.faults = &faults, .real_card = true}};
    struct error error = {"usage: bench_ptx FILE.ptx..."};
    bool measured = argc > 1 && faults_parse(&faults, "sm=7,unit=fp32,bit=22", &error);
    if (measured)
        printf("      MB   parse   print  inject  cached   ptxas  rewrite / ptxas\n");
    for (int i = 1; i < argc && measured; i++)
        measured = measure(argv[i], &options, &error);
    if (!measured)
        fprintf(stderr, "%s\n", error.message);
    return measured ? 0 : 2;
}
