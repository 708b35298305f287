#include "sim/synthetic.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/random.h"
#include "sim/tables.h"

enum {
    THREADS = 3,
    STREAMS = 4,
    DEVICES = 2
};

struct program {
    FILE *file;
    uint64_t random;
    bool small_copies;
    long bytes, correlation;
    int thread, stream; /* of the call at hand */
    int64_t clocks[THREADS], stream_ends[STREAMS], engine_ends[DEVICES][2];
    long record;
    int64_t record_end;
};

static int64_t draw(struct program *program, int64_t limit)
{
    return (int64_t)(random_next(&program->random) % (uint64_t)limit);
}

static void write_event(struct program *program, const char *category, const char *name,
                        int64_t start, int64_t end, const char *key, int64_t value)
{
    const int device = program->stream % DEVICES;
    const bool is_call = *category == 'c';
    program->bytes += fprintf(
        program->file,
        ",\n{\"ph\":\"X\",\"cat\":\"%s\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":%" PRId64
        ".%03d,\"dur\":%" PRId64 ".%03d,\"args\":{\"correlation\":%ld,\"device\":%d,\"stream\":%d",
        category, name, is_call ? 100 : device, is_call ? program->thread : program->stream + 1,
        start / 1000, (int)(start % 1000), (end - start) / 1000, (int)((end - start) % 1000),
        program->correlation, device, program->stream + 1);
    program->bytes += key ? fprintf(program->file, ",\"%s\":%" PRId64 "}}", key, value)
                          : fprintf(program->file, "}}");
}

static void call(struct program *program, const char *name, int64_t awaited, const char *key,
                 int64_t value)
{
    const int64_t start = program->clocks[program->thread];
    const int64_t end = later(start, awaited) + 500 + draw(program, 4000);
    write_event(program, "cuda_driver", name, start, end, key, value);
    program->clocks[program->thread] = end + draw(program, draw(program, 20) ? 8000 : 200000);
}

static int64_t work(struct program *program, const char *category, const char *name, int64_t ready,
                    int64_t length, int64_t bytes)
{
    int64_t *end = &program->stream_ends[program->stream];
    const int64_t start = later(program->clocks[program->thread] + 5000, later(*end, ready) + 1000);
    write_event(program, category, name, start, start + length, bytes ? "bytes" : NULL, bytes);
    return *end = start + length;
}

static void copy(struct program *program)
{
    const bool down = draw(program, 2), waits = draw(program, 4) == 0;
    const int64_t bytes = 1 + draw(program, program->small_copies ? 1 << 16 : 1 << 21);
    int64_t *engine = &program->engine_ends[program->stream % DEVICES][down];
    *engine = work(program, "gpu_memcpy",
                   down ? "Memcpy DtoH (Device -> Pinned)" : "Memcpy HtoD (Pinned -> Device)",
                   program->small_copies ? 0 : *engine, 1000 + bytes / 25, bytes);
    call(program, waits ? "cuMemcpy" : "cuMemcpyAsync", waits ? *engine : 0, NULL, 0);
}

static void make_call(struct program *program)
{
    static const char record_key[] = "wait_on_cuda_event_record_corr_id";
    int64_t *stream_end = &program->stream_ends[program->stream];
    switch (draw(program, 16)) {
    case 0:
        copy(program);
        break;
    case 1:
        call(program, "cuStreamSynchronize", *stream_end, NULL, 0);
        break;
    case 2:
        program->record = program->correlation;
        program->record_end = *stream_end;
        call(program, "cuEventRecord", 0, NULL, 0);
        break;
    case 3:
        *stream_end = later(*stream_end, program->record_end);
        call(program, "cuStreamWaitEvent", 0, record_key, program->record);
        break;
    case 4:
    case 5:
        call(program, draw(program, 4) ? "cuFuncGetAttribute" : "cuMemAlloc_v2", 0, NULL, 0);
        break;
    default:
        work(program, "kernel", "scale", 0, 1000 + draw(program, 40000), 0);
        call(program, "cuLaunchKernel", 0, "argument_bytes", 8 + 8 * draw(program, 32));
    }
}

bool synthetic_trace_save(const char *path, uint64_t seed, long bytes)
{
    struct program program = {.file = fopen(path, "w"), .random = seed, .small_copies = seed % 2};
    if (!program.file)
        return false;
    fputs("{\"version\":1,\"producer\":\"cushion\",\"traceEvents\":[{\"ph\":\"M\"}", program.file);
    while (program.bytes < bytes) {
        for (int i = 0; i < THREADS; i++)
            if (program.clocks[i] < program.clocks[program.thread])
                program.thread = i;
        program.stream = (int)draw(&program, STREAMS);
        program.correlation++;
        make_call(&program);
    }
    fputs("\n]}\n", program.file);
    return fclose(program.file) == 0;
}
