/* The report of `cushion check`, for Prometheus. Labels hold only numbers, UUIDs and our own words,
 * so nothing needs escaping. */
#include "cli/check_view.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "report/output.h"

#define FOR_EACH_FINDING(finding, report)                                                          \
    for (unsigned at = 0; at < (report)->count && ((finding) = &(report)->findings[at]); at++)

static void declare(FILE *stream, const char *name, const char *help)
{
    fprintf(stream, "# HELP cushion_%s %s\n# TYPE cushion_%s gauge\n", name, help, name);
}

/* Leaves the braces open, for more labels. */
static void start_sample(FILE *stream, const char *name, const struct finding *finding)
{
    fprintf(stream, "cushion_%s{gpu=\"%u\",uuid=\"%s\"", name, finding->index, finding->gpu.uuid);
}

static void write_node(FILE *stream, const struct node_report *report)
{
    declare(stream, "check_verdict", "1 for the verdict of the last check of the node.");
    for (enum verdict verdict = 0; verdict <= VERDICT_INCOMPLETE; verdict++)
        fprintf(stream, "cushion_check_verdict{verdict=\"%s\"} %d\n", verdict_name(verdict),
                verdict == node_verdict(report, false));
    declare(stream, "check_timestamp_seconds", "When the last check ended.");
    fprintf(stream, "cushion_check_timestamp_seconds %lld\n", (long long)time(NULL));
    declare(stream, "check_duration_seconds", "How long the last check took.");
    fprintf(stream, "cushion_check_duration_seconds %.3f\n", report->seconds);
}

static unsigned count_faulty(const struct finding *finding)
{
    return smset_count(&finding->faulty_sms);
}

static unsigned count_suspect(const struct finding *finding)
{
    return smset_count(&finding->suspect_sms);
}

static unsigned count_mapped(const struct finding *finding)
{
    return smset_count(&finding->mapped_sms);
}

static unsigned is_fenced(const struct finding *finding)
{
    return finding_is_fenced(finding);
}

static void write_gauge(FILE *stream, const struct node_report *report, const char *name,
                        unsigned (*value)(const struct finding *), const char *help)
{
    const struct finding *finding;
    declare(stream, name, help);
    FOR_EACH_FINDING (finding, report) {
        start_sample(stream, name, finding);
        fprintf(stream, "} %u\n", value(finding));
    }
}

static void write_gpus(FILE *stream, const struct node_report *report)
{
    const struct finding *finding;
    declare(stream, "gpu_verdict", "1 for the verdict of the GPU in the last check.");
    FOR_EACH_FINDING (finding, report)
        for (enum verdict verdict = 0; verdict <= VERDICT_INCOMPLETE; verdict++) {
            start_sample(stream, "gpu_verdict", finding);
            fprintf(stream, ",verdict=\"%s\"} %d\n", verdict_name(verdict),
                    verdict == finding_verdict(finding));
        }
    write_gauge(stream, report, "gpu_faulty_sms", count_faulty, "SMs confirmed as faulty.");
    write_gauge(stream, report, "gpu_suspect_sms", count_suspect, "SMs that failed only once.");
    write_gauge(stream, report, "gpu_mapped_sms", count_mapped, "SMs in the fault map.");
    write_gauge(stream, report, "gpu_fenced", is_fenced,
                "1 if the GPU is faulty and cushion run avoids all its faults.");
    declare(stream, "sm_faulty", "1 for each SM confirmed as faulty.");
    FOR_EACH_FINDING (finding, report)
        for (unsigned sm = 0; sm < SM_LIMIT; sm++)
            if (smset_has(&finding->faulty_sms, sm)) {
                start_sample(stream, "sm_faulty", finding);
                fprintf(stream, ",sm=\"%u\",fault=\"%s\"} 1\n", sm,
                        diagnosis_summary(&finding->sms[sm]).text);
            }
}

bool check_save_metrics(const struct node_report *report, const char *path, struct error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return error_set(error, "out of memory");
    write_node(stream, report);
    write_gpus(stream, report);
    struct output output = {0};
    struct path name;
    const bool saved = (fclose(stream) == 0 || error_set(error, "out of memory")) &&
                       output_open(&output, path, error) &&
                       output_name(&output, getpid(), -1, &name, error) &&
                       output_write_text(&output, name.text, text, error);
    output_close(&output);
    free(text);
    return saved;
}
