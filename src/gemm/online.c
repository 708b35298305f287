#include "gemm/online.h"

#include <sys/param.h>

#include "gemm/operands.h"

enum {
    FAULTS_PER_PANEL = 2,
    DEPTH_STEP = 64, /* keeps every panel as well aligned as the first */
};

int64_t online_panel_count(void)
{
    return parts_of(verify_options.expected_faults, FAULTS_PER_PANEL);
}

/* A 16-bit output would be rounded again after each panel. */
int64_t online_panel_depth(const struct gemm_call *call, const struct product *product,
                           int64_t panels)
{
    const int64_t k = product->a.columns;
    if (gemm_call_is_lt(call) || call->listed || product->d.size < 4)
        return k;
    return roundup(parts_of(k, MAX(panels, 1)), DEPTH_STEP);
}

struct gemm_call online_panel(const struct gemm_call *call, const struct product *product,
                              int64_t start, int64_t depth, struct station *station)
{
    struct gemm_call panel = *call;
    panel.k = MIN(depth, call->k - start);
    panel.a = product->a.data + matrix_offset(&product->a, 0, start);
    panel.b = product->b.data + matrix_offset(&product->b, start, 0);
    if (start == 0)
        return panel;
    /* Pinned memory serves both pointer modes. Each type's place only ever gets one value. */
    const cudaDataType type = product->scale_type;
    struct one *one = &station->office->ones[type == CUDA_R_32I                         ? 0
                                             : type == CUDA_R_64F || type == CUDA_C_64F ? 1
                                                                                        : 2];
    one->bytes[0] = scalar_one(type).bytes[0];
    panel.beta = one->bytes;
    return panel;
}
