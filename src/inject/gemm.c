#include "inject/gemm.h"

#include <limits.h>
#include <math.h>

#include "inject/gemm_fault.h"
#include "inject/injector.h"
#include "report/ledger.h"

extern const unsigned char gemm_fault_image[];

static struct gemm_output output_of(const struct product *product)
{
    const struct matrix *d = &product->d;
    const unsigned parts = type_is_complex(d->type) ? 2 : 1;
    return (struct gemm_output){.first = d->data,
                                .each = d->listed ? (void *const *)d->data : NULL,
                                .rows = matrix_line_length(d) * parts,
                                .columns = matrix_line_count(d),
                                .leading = d->leading * parts,
                                .stride = d->stride * parts,
                                .batch = product->batch,
                                .element_size = d->size / parts};
}

static bool prepare(CUstream stream, CUkernel *kernel, CUdeviceptr *state, struct error *error)
{
    static CUlibrary library;
    CUcontext context;
    struct driver_visit visit;
    if (!DRIVER_CALL(error, cuStreamGetCtx, stream, &context) ||
        !driver_enter(&visit, context, error))
        return false;
    injector_lock();
    const struct injection_site *site = injector_site(error);
    const bool prepared =
        site &&
        (library || DRIVER_CALL(error, cuLibraryLoadData, &library, gemm_fault_image, NULL, NULL, 0,
                                NULL, NULL, 0)) &&
        DRIVER_CALL(error, cuLibraryGetKernel, kernel, library, "cushion_gemm_fault");
    *state = site ? site->state : 0;
    injector_unlock();
    driver_leave(&visit);
    return prepared;
}

static struct gemm_fault describe(const struct fault *fault, const struct gemm_output *output)
{
    const uint64_t mask = fault_mask(fault, 8 * output->element_size);
    return (struct gemm_fault){
        .output = *output,
        .sms = fault->sms,
        .lanes = fault->lanes,
        .set = fault->damage == DAMAGE_STUCK_AT_1 ? mask : 0,
        .clear = fault->damage == DAMAGE_STUCK_AT_0 ? mask : 0,
        .flip = fault->damage == DAMAGE_FLIP ? mask : 0,
        .pattern = fault->pattern,
        .pattern_mask = fault->pattern_mask,
        .seed = fault_random(fault, 0),
        .threshold = fault->rate > 0 ? (uint64_t)ldexp(fault->rate, 64) : UINT64_MAX,
        .count = fault->count,
        .after_ns = fault->after_ns,
    };
}

static int64_t tiles_along(int64_t length)
{
    return (length + GEMM_FAULT_TILE - 1) / GEMM_FAULT_TILE;
}

static bool damage(const struct injector *injector, const char *name,
                   const struct gemm_output *output, CUstream stream, launch_function *launch,
                   struct error *error)
{
    const int64_t tiles = tiles_along(output->rows) * tiles_along(output->columns) * output->batch;
    CUkernel kernel;
    CUdeviceptr state;
    if (tiles <= 0)
        return true;
    if (!prepare(stream, &kernel, &state, error))
        return false;
    for (unsigned i = 0; state && i < injector->faults.count; i++) {
        const struct fault *fault = &injector->faults.faults[i];
        if (fault->unit != UNIT_GEMM || !fault_selects_kernel(fault, name))
            continue;
        struct gemm_fault argument = describe(fault, output);
        argument.state = state;
        argument.index = i;
        ledger_own_entry()->instrumented++;
        ledger_own_entry()->applied |= 1U << i;
        if (!driver_check(launch((CUfunction)kernel, (unsigned)(tiles < INT_MAX ? tiles : INT_MAX),
                                 1, 1, GEMM_FAULT_TILE, 1, 1, 0, stream, (void *[]){&argument},
                                 NULL),
                          "cuLaunchKernel", error))
            return false;
    }
    return true;
}

bool inject_wants_products(void)
{
    const struct injector *injector = driver_attach() ? injector_get() : NULL;
    return injector && injector->in_products;
}

void inject_into_product(const struct gemm_call *call, launch_function *launch)
{
    struct product product;
    struct gemm_settings settings;
    struct error error;
    if (!inject_wants_products())
        return;
    if (!gemm_call_describe(call, &product, &settings) || !product.d.size) {
        error_set(&ledger_own_entry()->passed_over,
                  "%s has a tiled layout, or an output of an unknown type", call->name);
        return;
    }
    const struct gemm_output output = output_of(&product);
    if (!damage(injector_get(), call->name, &output, gemm_call_stream(call), launch, &error))
        injector_refuse(&error);
}
