#include "sim/join.h"

#include <stdlib.h>

enum {
    POLL_LOOP_CALLS = 4,  /* so many polls in a row are a loop that waits */
    POLL_GAP_NS = 200000, /* without their results: if they are equal, and this close */
};

struct entry {
    uint64_t correlation;
    uint32_t call;
};

struct directory {
    struct entry *entries;
    size_t count;
};

/* Of two calls that start together, the longer may hold the other, but an empty one comes first. */
static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    if ((a->end == a->start) != (b->end == b->start))
        return COMPARE(a->end, b->end);
    return a->end != b->end ? COMPARE(b->end, a->end) : COMPARE(a->correlation, b->correlation);
}

static int compare_works(const void *left, const void *right)
{
    const struct work *a = left, *b = right;
    return a->call != b->call ? COMPARE(a->call, b->call) : COMPARE(a->start, b->start);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return COMPARE(a->correlation, b->correlation);
}

static uint32_t find_call(const struct directory *directory, uint64_t correlation)
{
    if (correlation == NO_CORRELATION)
        return NONE;
    /* Our own traces number their calls without gaps. */
    const uint64_t place = correlation - directory->entries[0].correlation;
    if (place < directory->count && directory->entries[place].correlation == correlation)
        return directory->entries[place].call;
    const struct entry *entry = bsearch(&(struct entry){correlation, 0}, directory->entries,
                                        directory->count, sizeof *entry, compare_entries);
    return entry ? entry->call : NONE;
}

/* A driver call inside a runtime call is the same call, so its correlation leads to the outer. */
static bool list_calls(struct trace *trace, struct directory *directory)
{
    uint32_t *outer = calloc(trace->threads.count + 1, sizeof *outer);
    if (!outer)
        return false;
    for (uint32_t i = 0; i < trace->calls.count; i++) {
        struct call *call = &trace->calls.at[i];
        const struct call *last = &trace->calls.at[outer[call->thread]];
        if (last != call && last->thread == call->thread && call->start < last->end &&
            call->end <= last->end)
            call->role = ROLE_MERGED;
        else
            outer[call->thread] = i;
        directory->entries[i] = (struct entry){call->correlation, outer[call->thread]};
    }
    free(outer);
    sort_items(directory->entries, directory->count, sizeof(struct entry), compare_entries);
    return true;
}

static void apply_note(struct trace *trace, const struct directory *directory,
                       const struct sync_note *note)
{
    const uint32_t call = find_call(directory, note->correlation);
    const uint32_t record = find_call(directory, note->record);
    if (call != NONE) {
        trace->calls.at[call].stream = note->stream;
        trace->calls.at[call].device = note->device;
        trace->calls.at[call].record = note->record;
    }
    if (record != NONE && note->record_stream != NONE)
        trace->calls.at[record].stream = note->record_stream;
}

static bool is_poll(const struct call *call)
{
    return call->role == ROLE_POLL || call->role == ROLE_POLL_BUSY || call->role == ROLE_POLL_DONE;
}

static void attach_works(struct trace *trace, const struct directory *directory)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < trace->works.count; i++) {
        struct work work = trace->works.at[i];
        work.call = find_call(directory, work.call);
        if (work.call == NONE)
            continue;
        struct call *call = &trace->calls.at[work.call];
        if (work.start < call->start) { /* the two clocks disagree */
            work.end = call->start + (work.end - work.start);
            work.start = call->start;
        }
        call->kind = link_refine_copy(call->kind, work.direction != NOT_ACROSS,
                                      work.direction == TO_HOST && work.pageable);
        if (call->kind == LINK_CALL_LOCAL || call->kind == LINK_CALL_QUERY ||
            (call->kind == LINK_CALL_REQUEST && work.is_kernel))
            call->kind = LINK_CALL_LAUNCH; /* torch.profiler names a call INVALID if it is new */
        if (is_poll(call) || call->role == ROLE_KERNEL)
            call->role = ROLE_OTHER;
        trace->works.at[kept++] = work;
    }
    trace->orphan_works = trace->works.count - kept;
    trace->works.count = kept;
    sort_items(trace->works.at, kept, sizeof(struct work), compare_works);
}

/* A program that is killed cannot say what it lost. */
static void count_missing_kernels(struct trace *trace)
{
    uint64_t missing = 0;
    for (uint32_t i = 0; i < trace->calls.count; i++)
        missing += trace->calls.at[i].role == ROLE_KERNEL;
    if (missing > trace->lost_works)
        trace->lost_works = missing;
}

struct poll_run {
    struct call *calls[POLL_LOOP_CALLS];
    unsigned count;
    struct call last; /* as it was recorded */
};

static bool continues_run(const struct call *last, const struct call *call)
{
    if (last->role != ROLE_POLL)
        return last->role == ROLE_POLL_BUSY && is_poll(call);
    return call->role == ROLE_POLL && call->name == last->name && call->record == last->record &&
           call->stream == last->stream && call->start - POLL_GAP_NS <= last->end;
}

/* The loop waits for what its last poll asks about. */
static void extend_poll(const struct trace *trace, struct call *first, const struct call *last)
{
    first->end = last->end;
    first->kind = LINK_CALL_SYNC;
    first->role = last->role;
    first->record = last->record < (uint64_t)(first - trace->calls.at) ? last->record : NONE;
    first->stream = last->stream;
    first->device = last->device;
}

/* A loop polls less often over a slower link, so it is replayed as one call that waits. */
static bool merge_polls(struct trace *trace)
{
    struct poll_run *runs = calloc(trace->threads.count + 1, sizeof *runs);
    if (!runs)
        return false;
    for (uint32_t i = 0; i < trace->calls.count; i++) {
        struct call *call = &trace->calls.at[i];
        struct poll_run *run = &runs[call->thread];
        if (call->role == ROLE_MERGED)
            continue;
        if (run->count > 0 && !continues_run(&run->last, call))
            run->count = 0;
        if (!is_poll(call))
            continue;
        run->count += run->count < POLL_LOOP_CALLS;
        run->calls[run->count - 1] = call;
        run->last = *call;
        if (run->count < POLL_LOOP_CALLS)
            continue;
        extend_poll(trace, run->calls[0], call);
        for (unsigned at = 1; at < POLL_LOOP_CALLS; at++)
            run->calls[at]->role = ROLE_MERGED;
    }
    free(runs);
    return true;
}

bool trace_join(struct trace *trace, const struct sync_note *notes, size_t note_count)
{
    sort_items(trace->calls.at, trace->calls.count, sizeof(struct call), compare_calls);
    struct directory directory = {calloc(trace->calls.count + 1, sizeof(struct entry)),
                                  trace->calls.count};
    const bool listed = directory.entries && list_calls(trace, &directory);
    if (listed) {
        for (size_t i = 0; i < note_count; i++)
            apply_note(trace, &directory, &notes[i]);
        for (uint32_t i = 0; i < trace->calls.count; i++) {
            struct call *call = &trace->calls.at[i];
            const uint32_t record = find_call(&directory, call->record);
            call->record = record < i ? record : NONE;
            trace->unknown_waits +=
                note_count == 0 && call->role == ROLE_STREAM_WAIT && call->stream == NONE;
        }
        attach_works(trace, &directory);
        count_missing_kernels(trace);
    }
    free(directory.entries);
    return listed && merge_polls(trace);
}
