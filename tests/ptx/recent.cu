/* Instructions of sm_90a and sm_100a that the virtual GPU cannot run, but that must be kept. */
#include <cuda.h>

__global__ void __cluster_dims__(2, 1, 1)
    copy_tile(const __grid_constant__ CUtensorMap map, float *out)
{
    __shared__ __align__(128) float tile[256];
    __shared__ unsigned long long arrived;
    const unsigned tile_address = __cvta_generic_to_shared(tile);
    const unsigned barrier = __cvta_generic_to_shared(&arrived);
    asm volatile("{ .reg .pred leader, done; .reg .b32 lane;\n"
                 "elect.sync lane|leader, -1;\n"
                 "@leader mbarrier.init.shared::cta.b64 [%1], 1;\n"
                 "fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;\n"
                 "@leader mbarrier.arrive.expect_tx.shared::cta.b64 _, [%1], 1024;\n"
                 "@leader cp.async.bulk.tensor.2d.shared::cluster.global.tile"
                 ".mbarrier::complete_tx::bytes [%0], [%2, {%3, 0}], [%1];\n"
                 "mbarrier.try_wait.parity.shared::cta.b64 done, [%1], 0; @!done trap; }"
                 :
                 : "r"(tile_address), "r"(barrier), "l"(&map), "r"(blockIdx.x)
                 : "memory");
    out[threadIdx.x] = tile[threadIdx.x] * 3;
}

__global__ void multiply(float4 *out, unsigned long long a, unsigned long long b)
{
    float4 sum = out[threadIdx.x];
#if __CUDA_ARCH__ == 900
    asm volatile("wgmma.fence.sync.aligned;\n"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5,"
                 " 1, 1, -1, 0, 0;\n"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(sum.x), "+f"(sum.y), "+f"(sum.z), "+f"(sum.w)
                 : "l"(a), "l"(b));
#else
    asm volatile("tcgen05.mma.cta_group::1.kind::f16 [%4], %5, %6, %4, 1;\n"
                 "tcgen05.ld.sync.aligned.32x32b.x4.b32 {%0, %1, %2, %3}, [%4];\n"
                 "tcgen05.wait::ld.sync.aligned;"
                 : "+f"(sum.x), "+f"(sum.y), "+f"(sum.z), "+f"(sum.w)
                 : "r"(blockIdx.x), "l"(a), "l"(b));
#endif
    out[threadIdx.x] = sum;
}
