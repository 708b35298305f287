#include "remap/turn.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_ended = PTHREAD_COND_INITIALIZER;
static struct turn *turns; /* under way or waiting, newest first */

static bool are_ordered(const struct turn *one, const struct turn *other)
{
    if (one->context != other->context)
        return false;
    if (one->stream == CU_STREAM_LEGACY || other->stream == CU_STREAM_LEGACY)
        return one->is_blocking && other->is_blocking;
    return one->stream == other->stream && one->stream != CU_STREAM_PER_THREAD;
}

static bool must_wait(const struct turn *turn)
{
    for (const struct turn *earlier = turn->next; earlier; earlier = earlier->next)
        if (are_ordered(turn, earlier))
            return true;
    return false;
}

void turn_take(struct turn *turn, CUstream stream)
{
    CUstreamCaptureStatus capture;
    CUcontext context;
    unsigned flags = 0;
    *turn = (struct turn){0};
    if (cuda.cuStreamIsCapturing(stream, &capture) != CUDA_SUCCESS ||
        capture != CU_STREAM_CAPTURE_STATUS_NONE ||
        cuda.cuStreamGetCtx(stream, &context) != CUDA_SUCCESS || !context)
        return;
    if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
        cuda.cuStreamGetFlags(stream, &flags);
    pthread_mutex_lock(&lock);
    *turn = (struct turn){turns, context, stream, !(flags & CU_STREAM_NON_BLOCKING)};
    turns = turn;
    while (must_wait(turn))
        pthread_cond_wait(&one_ended, &lock);
    pthread_mutex_unlock(&lock);
}

void turn_end(struct turn *turn)
{
    if (!turn->context)
        return;
    pthread_mutex_lock(&lock);
    struct turn **link = &turns;
    while (*link != turn)
        link = &(*link)->next;
    *link = turn->next;
    pthread_cond_broadcast(&one_ended);
    pthread_mutex_unlock(&lock);
}
