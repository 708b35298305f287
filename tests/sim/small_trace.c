#include "sim/small_trace.h"

#include <stdio.h>
#include <string.h>

static FILE *file;
static int correlation;
int process = 1;
bool is_ours;
struct prediction prediction;

void event(const char *category, const char *name, int thread, int start, int end,
           const char *arguments)
{
    if (!file) {
        assert_non_null(file = fopen("trace.json", "w"));
        fputs(is_ours ? "{\"version\":1,\"producer\":\"cushion\"," : "{", file);
        fputs("\"traceEvents\":[{}", file);
        is_ours = false;
        correlation = 0;
    }
    correlation += strcmp(category, "cuda_driver") == 0;
    fprintf(file,
            ",{\"ph\":\"X\",\"cat\":\"%s\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d,"
            "\"ts\":%lld.001,\"dur\":%d,\"args\":{\"correlation\":%d%s}}",
            category, name, process, thread, 1700000000000000LL + start, end - start, correlation,
            arguments);
}

void call(const char *name, int start, int end, const char *arguments)
{
    event("cuda_driver", name, 1, start, end, arguments);
}

void kernel(int start, int end, const char *arguments)
{
    event("kernel", "kernel", 0, start, end, arguments);
}

void copy(const char *name, int start, int end, const char *arguments)
{
    event("gpu_memcpy", name, 0, start, end, arguments);
}

void stream_kind(int stream, const char *kind)
{
    fprintf(file,
            ",{\"ph\":\"M\",\"name\":\"cushion_stream\",\"args\":{\"stream\":%d,\"device\":0,"
            "\"kind\":\"%s\"}}",
            stream, kind);
}

int64_t predicted(enum link_protocol protocol, int added, double bytes_per_second)
{
    if (file) {
        fputs("]}", file);
        fclose(file);
        file = NULL;
    }
    const struct link link = {.protocol = protocol,
                              .latency_ns = LINK_NATIVE_LATENCY_NS + added * US,
                              .bytes_per_second = bytes_per_second};
    struct error error;
    prediction_free(&prediction);
    if (!predict(&prediction, "trace.json", &(struct question){.link = &link}, &error))
        fail_msg("%s", error.message);
    return prediction.predicted_ns;
}
