/* Code from several units, linked by nvcc -rdc or by the driver. */
#include <initializer_list>

#include "cases.cuh"
#include "linked.cuh"

__device__ int calls;
__device__ int (*weigher)(int) = weigh;
static __device__ int own = 100;

static __global__ void use_both_units(int *out, int letter)
{
    out[0] = weigh(3);
    out[1] = weigher(4);
    out[2] = own++;
    out[3] = (unsigned char)"first"[letter];
    out[4] = (unsigned char)other_name()[letter];
    out[5] = next_ticket();
    out[6] = other_next_ticket();
}

static void units_share_only_public_names(void)
{
    const int offset = 5, expected[] = {235, 246, 100, 'i', 't', 1, 2};
    int *out = shared_ints(7), counted;
    OK(cudaMemcpyToSymbol(weights, &offset, sizeof offset, sizeof offset));
    use_both_units<<<1, 1>>>(out, 1);
    OK(cudaMemcpyFromSymbol(&counted, calls, sizeof counted));
    EQUAL(counted, 2);
    for (int i = 0; i < 7; i++)
        EQUAL(out[i], expected[i]);
    OK(cudaMemcpyFromSymbol(&counted, own, sizeof counted));
    EQUAL(counted, 101);
}

#define HEADER ".version 8.0\n.target sm_75\n.address_size 64\n"

static const char caller[] = HEADER ".global .u32 number = 1;\n"
                                    ".extern .func (.param .u32 result) fetch();\n"
                                    ".visible .entry sum(.param .u64 out) {\n"
                                    "  .reg .u32 a, b; .reg .u64 p; .param .u32 fetched;\n"
                                    "  call (fetched), fetch, ();\n"
                                    "  ld.param.u32 a, [fetched];\n"
                                    "  ld.global.u32 b, [number];\n"
                                    "  ld.param.u64 p, [out];\n"
                                    "  add.u32 a, a, b;\n"
                                    "  st.u32 [p], a;\n"
                                    "}\n";
static const char callee[] = HEADER ".global .u32 number = 20;\n"
                                    ".visible .func (.param .u32 result) fetch() {\n"
                                    "  .reg .u32 a;\n"
                                    "  ld.global.u32 a, [number];\n"
                                    "  st.param.u32 [result], a;\n"
                                    "  ret;\n"
                                    "}\n";

/* The first error on the way. */
static int link_and_load(CUmodule *module, std::initializer_list<const char *> units)
{
    CUlinkState link;
    void *image = NULL;
    size_t size;
    int status = cuLinkCreate(0, NULL, NULL, &link);
    for (const char *unit : units) {
        if (!status)
            status = cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)unit, strlen(unit) + 1, "unit",
                                   0, NULL, NULL);
    }
    status = status ? status : cuLinkComplete(link, &image, &size);
    status = status ? status : cuModuleLoadData(module, image);
    OK(cuLinkDestroy(link));
    return status;
}

static void the_driver_links_in_any_order(void)
{
    CUmodule modules[2];
    int *out = shared_ints(1);
    void *arguments[] = {&out};
    OK(link_and_load(&modules[0], {caller, callee}));
    OK(link_and_load(&modules[1], {callee, caller}));
    for (CUmodule module : modules) {
        CUfunction sum;
        *out = 0;
        OK(cuModuleGetFunction(&sum, module, "sum"));
        OK(cuLaunchKernel(sum, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
        OK(cuCtxSynchronize());
        EQUAL(*out, 21);
    }
}

static void bad_links_are_refused(void)
{
    CUmodule module;
    OK(cudaFree(NULL));
    TRUE(link_and_load(&module, {caller, callee, callee}));
    TRUE(link_and_load(&module, {caller, HEADER ".func broken( {"}));
}

MAIN(CASE(units_share_only_public_names, ANY_GPU), CASE(the_driver_links_in_any_order, ANY_GPU),
     CASE(bad_links_are_refused, ANY_GPU))
