/* bench_ptx FILE.ptx...: the CPU time of each stage of rewriting, as MB of PTX a second. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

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
    if (!measured)
        return error_wrap(error, "%s", path);
    const double megabytes = (double)size / 1e6;
    printf("%8.3f", megabytes);
    for (int stage = 0; stage < STAGES; stage++)
        printf(" %7.0f", megabytes / watch.best[stage]);
    printf("  %s\n", path);
    return true;
}

int main(int argc, char **argv)
{
    static struct fault_list faults;
    const struct rewrite_options options = {90, {.faults = &faults, .real_card = true}};
    struct error error = {"usage: bench_ptx FILE.ptx..."};
    bool measured = argc > 1 && faults_parse(&faults, "sm=7,unit=fp32,bit=22", &error);
    if (measured)
        printf("      MB   parse   print  inject  cached  (MB/s)\n");
    for (int i = 1; i < argc && measured; i++)
        measured = measure(argv[i], &options, &error);
    if (!measured)
        fprintf(stderr, "%s\n", error.message);
    return measured ? 0 : 2;
}
