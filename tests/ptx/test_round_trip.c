/* Parsing and printing keeps a module: ptxas makes the same of both texts. */
#include <elf.h>
#include <nvrtc.h>
#include <stdlib.h>
#include <string.h>

#include "ptx/support.h"

/* With debug information, a cubin also holds the PTX text and places in it. */
static bool describes_the_text(const char *section)
{
    return strstr(section, "nv_debug_ptx_txt") || strstr(section, "nv_debug_line_sass");
}

static void assert_same_sections(const char *first, const char *second)
{
    const Elf64_Ehdr *headers[] = {(const void *)first, (const void *)second};
    const Elf64_Shdr *a = (const void *)(first + headers[0]->e_shoff);
    const Elf64_Shdr *b = (const void *)(second + headers[1]->e_shoff);
    const char *names = first + a[headers[0]->e_shstrndx].sh_offset;
    assert_int_equal(headers[0]->e_shnum, headers[1]->e_shnum);
    unsigned code_sections = 0;
    for (unsigned i = 0; i < headers[0]->e_shnum; i++) {
        const char *name = names + a[i].sh_name;
        /* ptxas puts line numbers and the text's checksum into the names that it makes up. */
        if (describes_the_text(name) || a[i].sh_type == SHT_STRTAB || a[i].sh_type == SHT_SYMTAB)
            continue;
        const bool has_bytes = a[i].sh_type != SHT_NOBITS && !strstr(name, ".nv.shared") &&
                               strcmp(name, ".nv.global") != 0;
        if (a[i].sh_size != b[i].sh_size ||
            (has_bytes &&
             memcmp(first + a[i].sh_offset, second + b[i].sh_offset, a[i].sh_size) != 0))
            fail_msg("section %s differs", name);
        code_sections += (a[i].sh_flags & SHF_EXECINSTR) != 0;
    }
    assert_true(code_sections > 0);
}

/* Frees the text. */
static void assert_kept(char *text, const char *flags)
{
    struct ptx_module *module = parse(text);
    char *printed = print(module);
    assemble(text, flags);
    char *original = read_under(NULL, "module.cubin", NULL);
    assemble(printed, flags);
    char *again = read_under(NULL, "module.cubin", NULL);
    assert_same_sections(original, again);
    free(original);
    free(again);
    free(printed);
    ptx_free(module);
    free(text);
}

static void keeps_what_nvcc_emits(void **state)
{
    (void)state;
    assert_kept(read_under("BUILD", "ptx/plain.ptx", NULL), "");
    assert_kept(read_under("BUILD", "ptx/debug.ptx", NULL), "-g");
    assert_kept(read_under("BUILD", "ptx/lineinfo.ptx", NULL), "-lineinfo");
    assert_kept(read_under("BUILD", "ptx/relocatable.ptx", NULL), "-c");
}

static void keeps_wgmma_tma_and_tcgen05(void **state)
{
    (void)state;
    assert_kept(read_under("BUILD", "ptx/hopper.ptx", NULL), "");
    assert_kept(read_under("BUILD", "ptx/blackwell.ptx", NULL), "");
}

static void keeps_what_triton_emits(void **state)
{
    (void)state;
    assert_kept(read_under("SOURCE", "tests/ptx/triton/softmax.ptx", NULL), "-lineinfo");
    assert_kept(read_under("SOURCE", "tests/ptx/triton/matmul.ptx", NULL), "-lineinfo");
}

static void keeps_what_people_write(void **state)
{
    (void)state;
    assert_kept(read_under("SOURCE", "tests/ptx/syntax.ptx", NULL), "");
}

static void keeps_what_nvrtc_emits(void **state)
{
    (void)state;
    const char *const options[] = {"-arch=compute_90", "-lineinfo", "-I" CUDA_HOME "/include",
                                   "-I" CUDA_HOME "/include/cccl"};
    char *source = read_under("SOURCE", "tests/ptx/everyday.cu", NULL);
    nvrtcProgram program = NULL;
    size_t size = 0;
    assert_int_equal(nvrtcCreateProgram(&program, source, "everyday.cu", 0, NULL, NULL), 0);
    assert_int_equal(nvrtcCompileProgram(program, COUNT_OF(options), options), 0);
    assert_int_equal(nvrtcGetPTXSize(program, &size), 0);
    char *text = malloc(size);
    assert_int_equal(nvrtcGetPTX(program, text), 0);
    assert_kept(text, "-lineinfo");
    nvrtcDestroyProgram(&program);
    free(source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(keeps_what_nvcc_emits),   SCRATCH_TEST(keeps_wgmma_tma_and_tcgen05),
        SCRATCH_TEST(keeps_what_triton_emits), SCRATCH_TEST(keeps_what_people_write),
        SCRATCH_TEST(keeps_what_nvrtc_emits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
