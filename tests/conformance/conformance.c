/* Runs every instruction form on the same operands and prints a digest of each one's results, so
 * that two GPUs can be compared. Lines of forms that PTX leaves approximate start with '~'.
 *
 *   conformance                   print the digests
 *   conformance --dump FILE       and keep the raw results
 *   conformance --compare FILE    show the cases that differ from a dump
 *   conformance --ptx FOLDER      only write the kernels */
#include <cuda.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "forms.h"

enum {
    SHOWN_CASES = 6
};

struct run {
    CUdeviceptr inputs, outputs, scratch;
    uint8_t input[MAX_OPERANDS][PLANE_BYTES], output[MAX_OPERANDS][PLANE_BYTES];
    FILE *dump;
    const char *reference; /* the rest of a dump: for each form a line with its code, then its
                              output planes */
    size_t reference_size;
};

static void check(CUresult status, const char *what)
{
    if (status == CUDA_SUCCESS)
        return;
    fprintf(stderr, "conformance: CUDA error %d in %s\n", (int)status, what);
    exit(1);
}

static FILE *open_file(const char *path, const char *mode)
{
    FILE *file = fopen(path, mode);
    if (!file) {
        perror(path);
        exit(1);
    }
    return file;
}

static size_t plane_size(char letter)
{
    return (size_t)operand_bytes(letter) * CASES;
}

static void print_value(const void *plane, char letter, size_t index)
{
    uint64_t value = 0;
    size_t bytes = operand_bytes(letter);
    memcpy(&value, (const char *)plane + index * bytes, bytes);
    printf(" %0*" PRIx64, (int)(2 * bytes), value);
}

static void compare(struct run *run, const struct family *family, const char *form)
{
    char heading[2048];
    size_t length = (size_t)snprintf(heading, sizeof heading, "\n%s\n", form);
    const char *plane = memmem(run->reference, run->reference_size, heading, length);
    if (!plane) {
        printf("%s: not in the dump\n", form);
        return;
    }
    plane += length;
    run->reference_size -= (size_t)(plane - run->reference);
    run->reference = plane;
    const char *letters = family->operands, *inputs = strchr(letters, '=') + 1;
    unsigned differing = 0;
    for (unsigned o = 0; letters[o] != '='; plane += plane_size(letters[o++])) {
        size_t bytes = operand_bytes(letters[o]);
        for (size_t i = 0; i < CASES; i++) {
            if (!memcmp(plane + i * bytes, run->output[o] + i * bytes, bytes) ||
                differing++ >= SHOWN_CASES)
                continue;
            printf("    case %zu:", i);
            for (unsigned k = 0; inputs[k]; k++)
                print_value(run->input[k], inputs[k], i);
            printf(" gives o%u", o);
            print_value(run->output[o], letters[o], i);
            printf(", dump");
            print_value(plane, letters[o], i);
            putchar('\n');
        }
    }
    if (differing)
        printf("%s%u differ in %s\n", family->approximate ? "~" : "", differing, form);
}

static void report(const struct run *run, const struct family *family, const char *form)
{
    uint64_t digest = 0xcbf29ce484222325; /* FNV-1a */
    if (run->dump)
        fprintf(run->dump, "\n%s\n", form);
    for (unsigned o = 0; family->operands[o] != '='; o++) {
        size_t size = plane_size(family->operands[o]);
        for (size_t i = 0; i < size; i++)
            digest = (digest ^ run->output[o][i]) * 0x100000001b3;
        if (run->dump)
            fwrite(run->output[o], 1, size, run->dump);
    }
    printf("%s%016" PRIx64 " %s\n", family->approximate ? "~" : "", digest, form);
}

static void run_form(struct run *run, const struct family *family, CUmodule module, unsigned index)
{
    char name[16], *form = family_form(family, index);
    snprintf(name, sizeof name, "k%u", index);
    CUfunction kernel;
    void *arguments[] = {&run->inputs, &run->outputs, &run->scratch};
    check(cuModuleGetFunction(&kernel, module, name), form);
    check(cuLaunchKernel(kernel, CASES / BLOCK_THREADS, 1, 1, BLOCK_THREADS, 1, 1, 0, NULL,
                         arguments, NULL),
          form);
    check(cuMemcpyDtoH(run->output, run->outputs, strcspn(family->operands, "=") * PLANE_BYTES),
          form);
    if (run->reference)
        compare(run, family, form);
    else
        report(run, family, form);
    free(form);
}

static void run_family(struct run *run, const struct family *family)
{
    const char *inputs = strchr(family->operands, '=') + 1;
    for (unsigned i = 0; inputs[i]; i++)
        operand_fill(inputs[i], i, run->input[i]);
    check(cuMemcpyHtoD(run->inputs, run->input, strlen(inputs) * PLANE_BYTES), family->code);

    char *ptx;
    size_t size;
    FILE *text = open_memstream(&ptx, &size);
    family_write_ptx(family, text);
    fclose(text);
    CUmodule module;
    check(cuModuleLoadData(&module, ptx), family->code);
    for (unsigned i = 0; i < family_size(family); i++)
        run_form(run, family, module, i);
    check(cuModuleUnload(module), family->code);
    free(ptx);
}

static void run_all(struct run *run)
{
    CUdevice device;
    CUcontext context;
    check(cuInit(0), "cuInit");
    check(cuDeviceGet(&device, 0), "cuDeviceGet");
    check(cuDevicePrimaryCtxRetain(&context, device), "cuDevicePrimaryCtxRetain");
    check(cuCtxSetCurrent(context), "cuCtxSetCurrent");
    check(cuMemAlloc(&run->inputs, sizeof run->input), "cuMemAlloc");
    check(cuMemAlloc(&run->outputs, sizeof run->output), "cuMemAlloc");
    check(cuMemAlloc(&run->scratch, (size_t)CASES * SCRATCH_BYTES), "cuMemAlloc");
    for (size_t i = 0; i < family_count; i++)
        run_family(run, &families[i]);
}

static void read_reference(struct run *run, const char *path)
{
    FILE *file = open_file(path, "rb");
    fseek(file, 0, SEEK_END);
    size_t size = (size_t)ftell(file);

    run->reference = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    run->reference_size = run->reference == MAP_FAILED ? 0 : size;
    fclose(file);
}

static void write_kernels(const char *folder)
{
    for (size_t i = 0; i < family_count; i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%zu.ptx", folder, i);
        FILE *file = open_file(path, "w");
        family_write_ptx(&families[i], file);
        fclose(file);
    }
}

int main(int argc, char **argv)
{
    static struct run run;
    const char *option = argc == 3 ? argv[1] : "";
    if (!strcmp(option, "--ptx")) {
        write_kernels(argv[2]);
        return 0;
    }
    if (!strcmp(option, "--dump")) {
        run.dump = open_file(argv[2], "wb");
    } else if (!strcmp(option, "--compare")) {
        read_reference(&run, argv[2]);
    } else if (argc != 1) {
        fputs("usage: conformance [--dump FILE | --compare FILE | --ptx FOLDER]\n", stderr);
        return 2;
    }
    run_all(&run);
    return run.dump && fclose(run.dump) != 0;
}
