/* Expands a family into its forms, and writes the kernel that runs each. */
#include <stdlib.h>
#include <string.h>

#include "forms.h"

static unsigned choice_count(const char *open)
{
    unsigned count = 1;
    for (; *open != '>'; open++)
        count += *open == '|';
    return count;
}

unsigned family_size(const struct family *family)
{
    unsigned size = 1;
    for (const char *open = strchr(family->code, '<'); open; open = strchr(open + 1, '<'))
        size *= choice_count(open);
    return size;
}

char *family_form(const struct family *family, unsigned index)
{
    char *form = calloc(strlen(family->code) + 1, 1), *end = form;
    for (const char *at = family->code; *at; at++) {
        if (*at != '<') {
            *end++ = *at;
            continue;
        }
        unsigned count = choice_count(at), choice = 0;
        for (at++; *at != '>'; at++) {
            if (*at == '|')
                choice++;
            else if (choice == index % count)
                *end++ = *at;
        }
        index /= count;
    }
    return form;
}

static void declare(FILE *out, char prefix, const char *letters, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (letters[i] == 'p')
            fprintf(out, ".reg .pred %c%u;\n", prefix, i);
        else
            fprintf(out, ".reg .b%u %c%u;\n", 8 * operand_bytes(letters[i]), prefix, i);
    }
}

static void load_input(FILE *out, char letter, unsigned i)
{
    unsigned bytes = operand_bytes(letter), offset = i * PLANE_BYTES;
    fprintf(out, "mad.wide.u32 at, id, %u, in;\n", bytes);
    if (letter == 'p')
        fprintf(out, "ld.global.u8 t, [at+%u]; setp.ne.u32 i%u, t, 0;\n", offset, i);
    else
        fprintf(out, "ld.global.b%u i%u, [at+%u];\n", 8 * bytes, i, offset);
}

static void store_output(FILE *out, char letter, unsigned i)
{
    unsigned bytes = operand_bytes(letter), offset = i * PLANE_BYTES;
    fprintf(out, "mad.wide.u32 at, id, %u, out;\n", bytes);
    if (letter == 'p')
        fprintf(out, "selp.u32 t, 1, 0, o%u; st.global.u8 [at+%u], t;\n", i, offset);
    else
        fprintf(out, "st.global.b%u [at+%u], o%u;\n", 8 * bytes, offset, i);
}

/* Forms may use: t, u, v, w (32 bits), q and r (64), p; lane; gp, the thread's global scratch; wp,
 * the warp's 4 KiB of shared memory; sp, the lane's 16 bytes at its start; and the local `stack`.
 */
static void write_prologue(FILE *out, unsigned index)
{
    fprintf(out,
            ".visible .entry k%u(.param .u64 inputs, .param .u64 outputs, .param .u64 scratch)\n{\n"
            ".shared .align 128 .b8 tile[%d];\n.local .align 16 .b8 stack[32];\n"
            ".reg .b32 id, lane, t, u, v, w, wp, sp;\n.reg .b64 in, out, at, gp, q, r;\n"
            ".reg .pred p;\n"
            "ld.param.u64 in, [inputs]; ld.param.u64 out, [outputs]; ld.param.u64 gp, [scratch];\n"
            "mov.u32 t, %%tid.x; mov.u32 u, %%ctaid.x; mad.lo.u32 id, u, %d, t;\n"
            "mad.wide.u32 gp, id, %d, gp; and.b32 lane, t, 31; shr.u32 t, t, 5;\n"
            "mov.u32 wp, tile; mad.lo.u32 wp, t, 4096, wp; mad.lo.u32 sp, lane, 16, wp;\n",
            index, BLOCK_THREADS / 32 * 4096, BLOCK_THREADS, SCRATCH_BYTES);
}

static void write_kernel(const struct family *family, unsigned index, FILE *out)
{
    const char *outputs = family->operands, *inputs = strchr(outputs, '=') + 1;
    unsigned output_count = (unsigned)(inputs - outputs - 1),
             input_count = (unsigned)strlen(inputs);
    write_prologue(out, index);
    declare(out, 'o', outputs, output_count);
    declare(out, 'i', inputs, input_count);
    for (unsigned i = 0; i < input_count; i++)
        load_input(out, inputs[i], i);

    char *form = family_form(family, index);
    fputs(form, out);
    if (!strchr(form, ';')) {
        fputs(output_count == 2 ? " o0|o1" : " o0", out);
        for (unsigned i = 0; i < input_count; i++)
            fprintf(out, ", i%u", i);
        fputc(';', out);
    }
    fputc('\n', out);
    free(form);

    for (unsigned i = 0; i < output_count; i++)
        store_output(out, outputs[i], i);
    fputs("ret;\n}\n", out);
}

void family_write_ptx(const struct family *family, FILE *out)
{
    fputs(".version 8.5\n.target sm_90\n.address_size 64\n", out);
    for (unsigned i = 0; i < family_size(family); i++)
        write_kernel(family, i, out);
}
