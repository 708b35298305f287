/* Runs after a product, where the product ran, with one block for each tile of its output. A block
 * that lands on a faulty SM damages its tile, so a fence around that SM prevents the damage. */
#include "inject/gemm_fault.h"
#include "passes/injection_state.h"

typedef unsigned long long word;

static __device__ word mix(word x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
    return x ^ x >> 31;
}

static __device__ bool has_started(const struct gemm_fault *fault, struct injection_state *state)
{
    word now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    const word epoch = atomicCAS((word *)&state->epoch_ns, 0, now);
    return epoch && now > epoch && now - epoch >= fault->after_ns;
}

static __device__ bool claim(const struct gemm_fault *fault, struct injection_state *state)
{
    return atomicAdd((word *)&state->claims[fault->index], 1) < fault->count &&
           atomicAdd_system((word *)state->run_claims + fault->index, 1) < fault->count;
}

/* Byte by byte, so that one loop serves every element size. */
static __device__ bool damage(const struct gemm_fault *fault, struct injection_state *state,
                              unsigned char *element)
{
    const unsigned size = fault->output.element_size;
    word value = 0;
    for (unsigned byte = 0; byte < size; byte++)
        value |= (word)element[byte] << 8 * byte;
    const word damaged = ((value | fault->set) & ~fault->clear) ^ fault->flip;
    if (damaged == value || (value & fault->pattern_mask) != fault->pattern ||
        (fault->count && !claim(fault, state)))
        return false;
    for (unsigned byte = 0; byte < size; byte++)
        element[byte] = (unsigned char)(damaged >> 8 * byte);
    return true;
}

extern "C" __global__ void cushion_gemm_fault(const __grid_constant__ struct gemm_fault fault)
{
    unsigned sm;
    word launch;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    asm volatile("mov.u64 %0, %%gridid;" : "=l"(launch));
    struct injection_state *state = (struct injection_state *)fault.state;
    if (!(fault.sms.words[sm / 64] >> sm % 64 & 1) || !(fault.lanes >> threadIdx.x % 32 & 1) ||
        (fault.after_ns && !has_started(&fault, state)))
        return;

    const struct gemm_output *output = &fault.output;
    const int64_t down = (output->rows + GEMM_FAULT_TILE - 1) / GEMM_FAULT_TILE;
    const int64_t across = (output->columns + GEMM_FAULT_TILE - 1) / GEMM_FAULT_TILE;
    const int64_t row = blockIdx.x % down * GEMM_FAULT_TILE + threadIdx.x;
    const int64_t left = blockIdx.x / down % across * GEMM_FAULT_TILE;
    const int64_t matrix = blockIdx.x / down / across;
    unsigned char *base = output->each ? (unsigned char *)output->each[matrix]
                                       : (unsigned char *)output->first +
                                             matrix * output->stride * output->element_size;
    const word place = mix(mix(fault.seed + state->salt + launch) +
                           (word)blockIdx.x * GEMM_FAULT_TILE + threadIdx.x);
    word fired = 0;
    for (int64_t column = left;
         row < output->rows && column < min(left + GEMM_FAULT_TILE, output->columns); column++)
        if (mix(place + column) <= fault.threshold)
            fired += damage(&fault, state,
                            base + (column * output->leading + row) * output->element_size);
    if (fired)
        atomicAdd((word *)&((struct injection_mirror *)state->mirror)->in_products, fired);
}
