/* Whatever loads as evidence keeps every matrix within its operands. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gemm/evidence.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int file = memfd_create("evidence", 0);
    const ssize_t written = write(file, data, size);
    assert(written == (ssize_t)size);
    char path[64], uuid[GPU_UUID_SIZE];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct specimen specimen;
    struct error error;
    const bool is_loaded = evidence_load(path, &specimen, uuid, &error);
    close(file);
    for (enum operand i = 0; is_loaded && i < OPERAND_COUNT; i++) {
        const struct matrix *each = operand_of(&specimen.product, i);
        assert(!each->data || (uintptr_t)matrix_member(each, specimen.product.batch - 1) +
                                      matrix_offset(each, each->rows - 1, each->columns - 1) +
                                      each->size <=
                                  specimen.size);
    }
    return 0;
}
