#include "energy/tally.h"

#include "base/options.h"
#include "gemm/operands.h"
#include "product/call.h"
#include "report/ledger.h"

bool tally_is_on(void)
{
    static atomic_int known; /* 1 for off, 2 for on */
    if (!atomic_load_explicit(&known, memory_order_relaxed))
        known = options_variable(TALLY_VARIABLE) ? 2 : 1;
    return atomic_load_explicit(&known, memory_order_relaxed) == 2;
}

/* `+=` would need libatomic. */
static void add(_Atomic double *sum, double more)
{
    double old = *sum;
    while (!atomic_compare_exchange_weak(sum, &old, old + more))
        continue;
}

void tally_product(const struct gemm_call *call)
{
    struct ledger_energy *tally = &ledger_own_entry()->energy;
    struct product product;
    struct gemm_settings settings;
    CUstreamCaptureStatus capture;
    CUdevice device;
    tally->products++;
    if (driver_attach() && gemm_call_describe(call, &product, &settings) &&
        cuda.cuStreamIsCapturing(gemm_call_stream(call), &capture) == CUDA_SUCCESS && !capture &&
        cuda.cuCtxGetDevice(&device) == CUDA_SUCCESS && (unsigned)device < GPU_LIMIT)
        add(&tally->operations[device], product_operations(&product));
    else
        tally->uncounted++;
}
