/* What is kept of a run's output, however long it is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct digest {
    uint64_t size; /* DIGEST_ABSENT for a file that cannot be read */
    uint32_t checksum;
};
#define DIGEST_ABSENT UINT64_MAX

void digest_add(struct digest *digest, const void *data, size_t size);
struct digest digest_of_file(const char *path);
bool digest_equal(struct digest a, struct digest b);

/* A kernel's failure reaches us only as words: the virtual GPU's, or CUDA's through the program. */
enum symptom {
    SYMPTOM_CUDA_FAULT = 1,
    SYMPTOM_DEADLOCK = 2,
};

struct stream {
    int descriptor; /* a pipe that does not block; -1 once it has ended */
    struct digest digest;
    unsigned symptoms;
    size_t tail_size;
    char tail[512];
};

/* Takes in one piece. False when there is nothing to read for now. */
bool stream_read(struct stream *stream);

void stream_last_line(const struct stream *stream, char *line, size_t size);
