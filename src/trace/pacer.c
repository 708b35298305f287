#include "trace/pacer.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/thread.h"
#include "fence/fence.h"

enum {
    HOLD_COUNT = 1 << 14, /* more than the driver queues */
    SPIN_NS = 300000,     /* a sleep can overrun by less than this */
    ALERT_NS = 10000000,  /* another change is likely this soon after one, across a few replies */
    WARM_UP_NS = 5000000, /* a core that has slept runs the program slower for a while */
    NAP_NS = 20000,
};

/* Holds are numbered from 1, and each uses the words at its number modulo HOLD_COUNT. */
struct words {
    _Atomic uint64_t reached[HOLD_COUNT]; /* by the stream */
    _Atomic uint64_t released[HOLD_COUNT];
};

struct hold {
    int64_t time;     /* of its release; 0 for a copy that its stream has not reached */
    int64_t duration; /* of a copy */
    enum copy_direction direction;
};

static struct words *words;
static struct hold holds[HOLD_COUNT];
static _Atomic uint64_t next_hold = 1, oldest_hold = 1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_holds = PTHREAD_COND_INITIALIZER;

static void nap(int64_t duration)
{
    nanosleep(&(struct timespec){duration / 1000000000, duration % 1000000000}, NULL);
}

void pacer_wait_until(int64_t time)
{
    for (int64_t left; (left = time - clock_ns()) > 0;)
        if (left > 2 * (int64_t)WARM_UP_NS)
            nap(left - WARM_UP_NS);
}

int64_t pacer_reserve(enum copy_direction direction, int64_t now, int64_t duration)
{
    static _Atomic int64_t free_from[2];
    _Atomic int64_t *channel = &free_from[direction == COPY_TO_HOST];
    int64_t start = *channel;
    while (!atomic_compare_exchange_weak(channel, &start, MAX(start, now) + duration))
        continue;
    return MAX(start, now) + duration;
}

/* Releases what is due. Returns the time of the next release, or 0 if anything changed. */
static int64_t tend_holds(int64_t now)
{
    int64_t next = INT64_MAX;
    for (uint64_t number = oldest_hold, end = next_hold; number < end; number++) {
        const size_t place = number % HOLD_COUNT;
        struct hold *hold = &holds[place];
        if (!hold->time && words->reached[place] == number) {
            hold->time = pacer_reserve(hold->direction, clock_ns(), hold->duration);
            next = 0;
        }
        if (hold->time > now) {
            next = MIN(next, hold->time);
        } else if (hold->time && words->released[place] != number) {
            words->released[place] = number;
            next = 0;
        }
        if (number == oldest_hold && words->released[place] == number)
            oldest_hold++;
    }
    return next;
}

static void *keep_pace(void *unused)
{
    prctl(PR_SET_TIMERSLACK, 1);
    for (int64_t last_change = 0;;) {
        const int64_t now = clock_ns();
        const int64_t next = tend_holds(now);
        if (next == 0)
            last_change = now;
        if (now - last_change < ALERT_NS || next - now < SPIN_NS)
            continue;
        pthread_mutex_lock(&lock);
        const bool is_idle = oldest_hold == next_hold;
        if (is_idle)
            pthread_cond_wait(&has_holds, &lock);
        pthread_mutex_unlock(&lock);
        if (is_idle)
            last_change = clock_ns();
        else
            nap(NAP_NS);
    }
    return unused;
}

static void start(void)
{
    void *memory =
        mmap(NULL, sizeof *words, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    words = memory == MAP_FAILED ? NULL : memory;
    if (words && thread_start_quiet(keep_pace) != 0)
        words = NULL;
}

/* A word's address for the current context, or 0. Registering ends with the context that did it. */
static CUdeviceptr address_of(_Atomic uint64_t *word)
{
    CUdeviceptr base = 0;
    if (cuda.cuMemHostGetDevicePointer_v2(&base, words, 0) != CUDA_SUCCESS) {
        const CUstreamCaptureMode mode = driver_relax_capture();
        cuda.cuMemHostRegister_v2(words, sizeof *words,
                                  CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
        driver_restore_capture(mode);
        if (cuda.cuMemHostGetDevicePointer_v2(&base, words, 0) != CUDA_SUCCESS)
            return 0;
    }
    return base + (CUdeviceptr)((char *)word - (char *)words);
}

/* Its number, or 0 if there is no room. */
static uint64_t add_hold(struct hold hold)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    pthread_mutex_lock(&lock);
    const uint64_t number = words && next_hold - oldest_hold < HOLD_COUNT ? next_hold : 0;
    if (number) {
        holds[number % HOLD_COUNT] = hold;
        next_hold++;
        pthread_cond_signal(&has_holds);
    }
    pthread_mutex_unlock(&lock);
    return number;
}

static bool await_release(CUstream stream, uint64_t number)
{
    const CUdeviceptr word = number ? address_of(&words->released[number % HOLD_COUNT]) : 0;
    return word && fence_after_stream_call(cuda.cuStreamWaitValue64_v2(
                       stream, word, number, CU_STREAM_WAIT_VALUE_GEQ)) == CUDA_SUCCESS;
}

void pacer_hold_until(CUstream stream, int64_t time)
{
    if (!await_release(stream, add_hold((struct hold){.time = time})))
        pacer_wait_until(time);
}

uint64_t pacer_begin_copy(CUstream stream, enum copy_direction direction, int64_t duration)
{
    const uint64_t number = add_hold((struct hold){0, duration, direction});
    if (!number) {
        pacer_wait_until(pacer_reserve(direction, clock_ns(), duration));
        return 0;
    }
    _Atomic uint64_t *reached = &words->reached[number % HOLD_COUNT];
    const CUdeviceptr word = address_of(reached);
    if (!word || fence_after_stream_call(cuda.cuStreamWriteValue64_v2(stream, word, number, 0)))
        *reached = number;
    return number;
}

void pacer_end_copy(CUstream stream, uint64_t hold)
{
    if (hold && !await_release(stream, hold))
        pacer_wait_until(clock_ns() + holds[hold % HOLD_COUNT].duration);
}
