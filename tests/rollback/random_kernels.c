/* Writes seeded kernels with every mix of branches, loops, barriers, early returns and checkpoints,
 * runs them through the driver API, and prints a digest for each.
 *
 *   random_kernels COUNT [FIRST_SEED] */
#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"

enum {
    BLOCKS = 3,
    THREADS = 72,
    WORDS = BLOCKS * THREADS * 2,
    DEEPEST = 3,
};

struct writer {
    FILE *out;
    uint64_t seed;
    unsigned labels;
};

static unsigned draw(struct writer *writer, unsigned limit)
{
    return (unsigned)(random_mix(writer->seed++) % limit);
}

static void write_statements(struct writer *writer, unsigned depth, bool is_uniform);

static void write_nested(struct writer *writer, unsigned depth, bool is_uniform)
{
    const unsigned label = writer->labels++;
    const bool varies = draw(writer, 2);
    fprintf(writer->out, "rem.u32 %%n%u, %s, 3;\n", depth, varies ? "%x" : "%block");
    if (draw(writer, 2)) {
        fprintf(writer->out, "again%u:\n", label);
        write_statements(writer, depth + 1, is_uniform && !varies);
        fprintf(writer->out,
                "sub.s32 %%n%1$u, %%n%1$u, 1; setp.ge.s32 %%p, %%n%1$u, 0; @%%p bra again%2$u;\n",
                depth, label);
        return;
    }
    fprintf(writer->out, "setp.eq.u32 %%p, %%n%u, 1; @%%p bra else%u;\n", depth, label);
    write_statements(writer, depth + 1, is_uniform && !varies);
    fprintf(writer->out, "bra end%1$u; else%1$u:\n", label);
    write_statements(writer, depth + 1, is_uniform && !varies);
    fprintf(writer->out, "end%u:\n", label);
}

static void write_statements(struct writer *writer, unsigned depth, bool is_uniform)
{
    static const char *const statements[] = {
        "{ .reg .b32 cushion_checkpoint; mov.b32 cushion_checkpoint, 1; }",
        "{ .reg .b32 cushion_checkpoint; mov.b32 cushion_checkpoint, 2; }",
        "ld.global.u32 %t, [%own]; add.u32 %x, %x, %t; st.global.u32 [%own], %x;",
        "and.b32 %t, %x, 4; setp.eq.u32 %p, %t, 0; @%p st.u8 [%own+5], %x;",
        "rem.u32 %t, %x, 7; setp.eq.u32 %p, %t, 3; @%p ret;",
        "red.global.add.u32 [%total], %x;",
        "ld.local.u32 %t, [kept+4]; st.local.u32 [kept+4], %x; xor.b32 %x, %x, %t;",
        /* The rest need all threads that have not returned. */
        ("st.shared.u32 [%mine], %x; bar.sync 0; ld.shared.u32 %t, [%next]; bar.sync 0; add.u32 "
         "%x, "
         "%x, %t;"),
        "setp.lt.s32 %p, %x, 0; vote.sync.ballot.b32 %t, %p, -1; add.u32 %x, %x, %t;",
        ("setp.lt.s32 %p, %x, 0; vote.sync.ballot.b32 %t, %p, %tile; and.b32 %t, %t, %tile;"
         "add.u32 %x, %x, %t;"),
        "setp.lt.s32 %p, %x, 0; bar.red.popc.u32 %t, 0, %p; add.u32 %x, %x, %t;",
    };
    for (unsigned left = 1 + draw(writer, depth ? 3 : 6); left > 0; left--) {
        if (depth < DEEPEST && draw(writer, 3) == 0)
            write_nested(writer, depth, is_uniform);
        else
            fprintf(writer->out, "%s mad.lo.u32 %%x, %%x, 747796405, 12345;\n",
                    statements[draw(writer, is_uniform ? 11 : 7)]);
    }
}

static char *write_kernel(unsigned seed)
{
    char *text = NULL;
    size_t size;
    struct writer writer = {open_memstream(&text, &size), (uint64_t)seed << 32, 0};
    fprintf(
        writer.out,
        ".version 8.0\n.target sm_75\n.address_size 64\n"
        ".visible .entry random(.param .u64 data, .param .u64 total) {\n"
        ".reg .pred %%p; .reg .b32 %%x, %%t, %%block, %%mine, %%next, %%tile, %%n<%1$d>; .reg .b64 "
        "%%own, "
        "%%total, %%base;\n"
        ".shared .u32 cells[%2$d]; .local .u32 kept[2];\n"
        "mov.u32 %%t, %%tid.x; mov.u32 %%block, %%ctaid.x; mad.lo.u32 %%x, %%block, %2$d, %%t;\n"
        "and.b32 %%tile, %%t, 16; shl.b32 %%tile, 0xffff, %%tile;\n"
        "ld.param.u64 %%base, [data]; mad.wide.u32 %%own, %%x, 8, %%base; ld.param.u64 %%total, "
        "[total];\n"
        "mov.u32 %%next, cells; mad.lo.u32 %%mine, %%t, 4, %%next; add.u32 %%t, %%t, 41; rem.u32 "
        "%%t, %%t, %2$d;\n"
        "mad.lo.u32 %%next, %%t, 4, %%next; st.shared.u32 [%%mine], %%x; st.local.u32 [kept+4], "
        "%%x; bar.sync 0;\n",
        DEEPEST, THREADS);
    write_statements(&writer, 0, true);
    fprintf(writer.out, "{ .reg .b32 cushion_assert; mov.b32 cushion_assert, 0; } st.global.u32 "
                        "[%%own+4], %%x; }\n");
    fclose(writer.out);
    return text;
}

static void check(CUresult result)
{
    if (result == CUDA_SUCCESS)
        return;
    printf("CUDA error %d\n", (int)result);
    exit(1);
}

static void run(unsigned seed, CUdeviceptr *buffers)
{
    char *text = write_kernel(seed);
    CUmodule module;
    CUfunction kernel;
    size_t size = 2 * sizeof *buffers;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffers, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    uint32_t words[WORDS + 1] = {0};
    check(cuMemcpyHtoD(buffers[0], words, WORDS * sizeof *words));
    check(cuMemcpyHtoD(buffers[1], words, sizeof *words));
    check(cuModuleLoadData(&module, text));
    check(cuModuleGetFunction(&kernel, module, "random"));
    check(cuLaunchKernel(kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, NULL, NULL, extra));
    check(cuMemcpyDtoH(words, buffers[0], WORDS * sizeof *words));
    check(cuMemcpyDtoH(words + WORDS, buffers[1], sizeof *words));
    check(cuModuleUnload(module));
    uint64_t digest = 0;
    for (int i = 0; i <= WORDS; i++)
        digest = random_mix(digest ^ words[i]);
    printf("%u:%08x\n", seed, (unsigned)digest);
    fflush(stdout);
    free(text);
}

int main(int argc, char **argv)
{
    const unsigned count = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1;
    const unsigned first = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) : 0;
    CUcontext context;
    CUdeviceptr buffers[2];
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuMemAlloc(&buffers[0], WORDS * sizeof(uint32_t)));
    check(cuMemAlloc(&buffers[1], sizeof(uint32_t)));
    for (unsigned seed = first; seed < first + count; seed++)
        run(seed, buffers);
    return 0;
}
