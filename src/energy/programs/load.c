#include "energy/load.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "campaign/digest.h"
#include "driver/libraries.h"
#include "energy/protocol.h"

/* Sizes are timed until they are long enough for the cubic term to show. */
#define ENOUGH_SECONDS 0.1
enum {
    FIRST_SIZE = 128,
    ENOUGH_SIZE = 1024,
    LAST_SIZE = 16384,
    TIMES_EACH = 3,
};

static struct {
    __typeof__(cublasCreate_v2) *create;
    __typeof__(cublasSgemm_v2) *sgemm;
    __typeof__(cublasDgemm_v2) *dgemm;
    cublasHandle_t handle;
} blas;

struct operands {
    bool is_double;
    unsigned size;
    CUdeviceptr a, b, c;
    void *host;
};

static size_t bytes_of(const struct operands *operands)
{
    return (size_t)operands->size * operands->size * (operands->is_double ? 8 : 4);
}

static bool open_card(struct error *error)
{
    CUcontext context;
    if (!driver_load(error) || !DRIVER_CALL(error, cuInit, 0) ||
        !DRIVER_CALL(error, cuDevicePrimaryCtxRetain, &context, 0) ||
        !DRIVER_CALL(error, cuCtxPushCurrent_v2, context))
        return false;
    void *library = dlopen("libcublas.so.13", RTLD_NOW) ?: dlopen("libcublas.so.12", RTLD_NOW);
    if (!library)
        return error_set(error, "cannot load cuBLAS 12 or 13; put the job's on LD_LIBRARY_PATH");
    blas.create = dlsym(library, "cublasCreate_v2");
    blas.sgemm = dlsym(library, "cublasSgemm_v2");
    blas.dgemm = dlsym(library, "cublasDgemm_v2");
    return blas.create(&blas.handle) == CUBLAS_STATUS_SUCCESS ||
           error_set(error, "cublasCreate failed");
}

/* Every bit of a fraction is random, as power and droop depend on how many of them toggle. */
static bool fill(const struct operands *operands, CUdeviceptr matrix, uint64_t seed,
                 struct error *error)
{
    for (size_t i = 0; i < (size_t)operands->size * operands->size; i++) {
        const double value = (double)(int64_t)random_next(&seed) * 0x1p-63;
        if (operands->is_double)
            ((double *)operands->host)[i] = value;
        else
            ((float *)operands->host)[i] = (float)value;
    }
    return DRIVER_CALL(error, cuMemcpyHtoD_v2, matrix, operands->host, bytes_of(operands));
}

static bool make_operands(struct operands *operands, struct error *error)
{
    const size_t bytes = bytes_of(operands);
    if (!(operands->host = malloc(bytes)))
        return error_set(error, "out of memory");
    if (!DRIVER_CALL(error, cuMemAlloc_v2, &operands->a, 3 * bytes))
        return false;
    operands->b = operands->a + bytes;
    operands->c = operands->b + bytes;
    return fill(operands, operands->a, random_mix(1), error) &&
           fill(operands, operands->b, random_mix(2), error);
}

static void free_operands(const struct operands *operands)
{
    free(operands->host);
    if (operands->a)
        cuda.cuMemFree_v2(operands->a);
}

static bool multiply(const struct operands *operands, double alpha, double beta,
                     struct error *error)
{
    const int n = (int)operands->size;
    void *a = (void *)operands->a, *b = (void *)operands->b, *c = (void *)operands->c;
    const cublasStatus_t status =
        operands->is_double
            ? blas.dgemm(blas.handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &alpha, a, n, b, n, &beta,
                         c, n)
            : blas.sgemm(blas.handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &(float){(float)alpha}, a,
                         n, b, n, &(float){(float)beta}, c, n);
    return status == CUBLAS_STATUS_SUCCESS ||
           error_set(error, "a product failed with status %d", (int)status);
}

static bool time_product(const struct operands *operands, double *seconds, struct error *error)
{
    static CUevent start, end;
    if (!start && !(DRIVER_CALL(error, cuEventCreate, &start, 0) &&
                    DRIVER_CALL(error, cuEventCreate, &end, 0)))
        return false;
    *seconds = INFINITY;
    for (int i = 0; i < TIMES_EACH; i++) {
        float milliseconds;
        if (!DRIVER_CALL(error, cuEventRecord, start, NULL) || !multiply(operands, 1, 0, error) ||
            !DRIVER_CALL(error, cuEventRecord, end, NULL) ||
            !DRIVER_CALL(error, cuEventSynchronize, end) ||
            !DRIVER_CALL(error, cuEventElapsedTime, &milliseconds, start, end))
            return false;
        *seconds = fmin(*seconds, milliseconds / 1e3);
    }
    return true;
}

static bool time_sizes(bool is_double, unsigned count, struct load_figures *figures,
                       struct error *error)
{
    /* 128, 192, 256, 384 and so on. */
    for (unsigned size = FIRST_SIZE; size <= LAST_SIZE; size += size / (powerof2(size) ? 2 : 3)) {
        struct operands operands = {.is_double = is_double, .size = size};
        struct timing *timing = &figures->timings[figures->timing_count];
        const bool fits = make_operands(&operands, error);
        const bool is_timed = fits && time_product(&operands, &timing->seconds, error);
        free_operands(&operands);
        if (!is_timed)
            return !fits && count == 0 && size > ENOUGH_SIZE;
        timing->size = size;
        if (++figures->timing_count == count ||
            (count == 0 && size >= ENOUGH_SIZE && timing->seconds >= ENOUGH_SECONDS))
            break;
    }
    return true;
}

static bool ask_watcher(int watcher, enum request_kind kind, struct error *error)
{
    struct reply reply;
    return protocol_ask(watcher, &(struct request){.kind = kind}, &reply) ||
           error_set(error, "%s", reply.refusal.message);
}

/* C takes turns at being A B and nothing, so an error in any product stays in it to the end. */
static bool burst(const struct operands *operands, unsigned repeats, const struct meter *meter,
                  struct load_figures *figures, struct error *error)
{
    CUevent nearly_done;
    if (!DRIVER_CALL(error, cuEventCreate, &nearly_done, CU_EVENT_DISABLE_TIMING))
        return false;
    for (unsigned i = 0; i < repeats; i++)
        if ((i == repeats - 1 && !DRIVER_CALL(error, cuEventRecord, nearly_done, NULL)) ||
            !multiply(operands, i % 2 ? 1 : -1, 1, error))
            return false;
    return DRIVER_CALL(error, cuEventSynchronize, nearly_done) &&
           meter_clock(meter, &figures->clock_mhz, error) &&
           meter_celsius(meter, &figures->celsius, error) && DRIVER_CALL(error, cuCtxSynchronize);
}

/* Only the burst runs at the level that is being tried, as only products will. */
static bool make_trial(const char *uuid, struct operands *operands, unsigned repeats,
                       struct load_figures *figures, struct error *error)
{
    struct meter meter;
    struct reading before, start;
    const int watcher = protocol_connect();
    if (!meter_open(&meter, uuid, error) || !make_operands(operands, error) ||
        !multiply(operands, 1, 0, error) || !DRIVER_CALL(error, cuCtxSynchronize) ||
        !meter_read(&meter, &before, error) || !ask_watcher(watcher, REQUEST_BURST, error) ||
        !meter_read(&meter, &start, error) || !burst(operands, repeats, &meter, figures, error) ||
        !meter_read_since(&meter, start, &figures->spent, error) ||
        !ask_watcher(watcher, REQUEST_REST, error) ||
        !DRIVER_CALL(error, cuMemcpyDtoH_v2, operands->host, operands->c, bytes_of(operands)))
        return false;
    figures->switch_seconds = fmax(start.seconds - before.seconds, 0);
    struct digest digest = {0};
    digest_add(&digest, operands->host, bytes_of(operands));
    printf("%08x\n", digest.checksum);
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        fputs("this program is a part of `cushion energy profile`\n", stderr);
        return 2;
    }
    static struct operands operands;
    struct load_figures figures = {0};
    struct error error;
    operands.is_double = strcmp(argv[2], subject_kind_names[SUBJECT_FP64]) == 0;
    operands.size = (unsigned)strtoul(argv[3], NULL, 10);
    const unsigned count = (unsigned)strtoul(argv[4], NULL, 10);
    if (open_card(&error) &&
        (operands.size ? make_trial(argv[1], &operands, count, &figures, &error)
                       : time_sizes(operands.is_double, count, &figures, &error)) &&
        file_replace(argv[5], &figures, sizeof figures, FILE_DISPOSABLE, &error))
        return 0;
    log_message("%s", error.message);
    return 1;
}
