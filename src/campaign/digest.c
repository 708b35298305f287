#include "campaign/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/macros.h"

enum {
    PIECE_SIZE = 64 << 10
};

static const struct {
    const char *words;
    enum symptom symptom;
} signs[] = {
    {"deadlock: every running block", SYMPTOM_DEADLOCK},
    {"deadlock: threads wait", SYMPTOM_DEADLOCK},
    {", at PTX line ", SYMPTOM_CUDA_FAULT},
    {"an illegal memory access was encountered", SYMPTOM_CUDA_FAULT},
    {"an illegal instruction was encountered", SYMPTOM_CUDA_FAULT},
    {"misaligned address", SYMPTOM_CUDA_FAULT},
    {"unspecified launch failure", SYMPTOM_CUDA_FAULT},
    {"device-side assert triggered", SYMPTOM_CUDA_FAULT},
};

void digest_add(struct digest *digest, const void *data, size_t size)
{
    digest->size += size;
    digest->checksum = (uint32_t)crc32_z(digest->checksum, data, size);
}

struct digest digest_of_file(const char *path)
{
    const struct digest absent = {.size = DIGEST_ABSENT};
    const int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return absent;
    struct digest digest = {0};
    char piece[PIECE_SIZE];
    ssize_t size;
    while ((size = read(file, piece, sizeof piece)) > 0)
        digest_add(&digest, piece, (size_t)size);
    close(file);
    return size == 0 ? digest : absent;
}

bool digest_equal(struct digest a, struct digest b)
{
    return a.size == b.size && a.checksum == b.checksum;
}

bool stream_read(struct stream *stream)
{
    if (stream->descriptor < 0)
        return false;
    /* The tail goes first, since a sign may lie across two pieces. */
    char text[sizeof stream->tail + PIECE_SIZE];
    memcpy(text, stream->tail, stream->tail_size);
    const ssize_t size = read(stream->descriptor, text + stream->tail_size, PIECE_SIZE);
    if (size == 0 || (size < 0 && errno != EAGAIN)) {
        close(stream->descriptor);
        stream->descriptor = -1;
    }
    if (size <= 0)
        return false;
    digest_add(&stream->digest, text + stream->tail_size, (size_t)size);
    const size_t total = stream->tail_size + (size_t)size;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (memmem(text, total, signs[i].words, strlen(signs[i].words)))
            stream->symptoms |= signs[i].symptom;
    stream->tail_size = total < sizeof stream->tail ? total : sizeof stream->tail;
    memcpy(stream->tail, text + total - stream->tail_size, stream->tail_size);
    return true;
}

void stream_last_line(const struct stream *stream, char *line, size_t size)
{
    const char *end = stream->tail + stream->tail_size;
    while (end > stream->tail && end[-1] == '\n')
        end--;
    const char *start = end;
    while (start > stream->tail && start[-1] != '\n')
        start--;
    snprintf(line, size, "%.*s", (int)(end - start), start);
}
