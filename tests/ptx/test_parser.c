/* What the parser makes of good text, what it says of bad text, and editing. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ptx/edit.h"
#include "ptx/support.h"

static void decodes_modifiers_in_any_order(void **state)
{
    (void)state;
    struct ptx_module *module =
        parse_kernel("", "cvt.f32.f64.ftz.rz %f0, %d0;"
                         "ld.v2.nc.L2::128B.global.u32 {%r0, _}, [%in+-8];"
                         "setp.lo.u32 %p0|%p1, %r0, 1; mul.lo.u32 %r0, %r0, 2;"
                         "mma.m16n8k16.row.col.f32.f16.f16.f32; frob.x.u8 %r0;");
    const struct ptx_function *k = module->functions;
    const struct ptx_statement *at = find_instruction(k, "cvt.f32.f64.ftz.rz");
    assert_true(at->form->types[0] == PTX_F32 && at->form->types[1] == PTX_F64);
    assert_true(at->form->rounding == PTX_ROUND_RZ && ptx_has(at->form, PTX_MOD_FTZ));
    assert_int_equal(at->line, 7);
    at = at->next;
    assert_true(at->form->vector == 2 && at->form->space == PTX_SPACE_GLOBAL);
    assert_null(at->form->unknown_word);
    assert_int_equal(at->operands[0].elements[1].kind, PTX_OPERAND_SINK);
    assert_int_equal(at->operands[1].value, -8);
    at = at->next;
    assert_true(at->form->comparison == PTX_CMP_LO && at->operands[0].kind == PTX_OPERAND_PAIR);
    at = at->next;
    assert_true(!at->form->comparison && ptx_has(at->form, PTX_MOD_LO));
    at = at->next;
    assert_true(at->form->m == 16 && at->form->n == 8 && at->form->k == 16);
    assert_true(!at->form->column_major[0] && at->form->column_major[1]);
    assert_int_equal(at->next->form->opcode, PTX_OP_UNKNOWN);
    ptx_free(module);
}

static void resolves_names_through_scopes(void **state)
{
    (void)state;
    struct ptx_module *module = parse_kernel(
        "", "L: not.b32 %r1, %tid.y; { .reg .b32 %r<2>; bra L; or.b32 %r1, %r2, 0; L: }"
            "xor.b32 %r1, %r2, 0; bra.uni L;");
    const struct ptx_function *k = module->functions;
    const struct ptx_statement *outer = find_instruction(k, "not.b32");
    const struct ptx_statement *inner = find_instruction(k, "or.b32");
    const struct ptx_statement *later = find_instruction(k, "xor.b32");
    assert_int_equal(outer->operands[1].special, PTX_SR_TID_Y);
    assert_ptr_not_equal(inner->operands[0].reg, outer->operands[0].reg);
    assert_ptr_equal(later->operands[0].reg, outer->operands[0].reg);
    assert_ptr_equal(inner->operands[1].reg, later->operands[1].reg);
    assert_ptr_equal(find_instruction(k, "bra")->operands[0].label, inner->next);
    assert_ptr_equal(find_instruction(k, "bra.uni")->operands[0].label, outer->previous);
    ptx_free(module);
}

static void lays_out_initialisers(void **state)
{
    (void)state;
    struct ptx_module *module = parse(HEADER ".global .u16 a[][3] = {{1}, {2, -1}};"
                                             ".global .f32 b[9] = {0.5, 0f40000000};"
                                             ".global .u8 c[2] = {7, 0xFF00(generic(b) + 4)};"
                                             ".extern .shared .align 16 .b8 d[];");
    const struct ptx_variable *a = ptx_find_variable(module, "a");
    assert_true(a->size == 12 && a->alignment == 2 && a->initial_size == 10);
    assert_memory_equal(a->initial, ((const uint16_t[]){1, 0, 0, 2, 0xFFFF}), 10);
    assert_memory_equal(a->next->initial, ((const float[]){0.5F, 2}), 8);
    const struct ptx_relocation *relocation = ptx_find_variable(module, "c")->relocations;
    assert_true(relocation->offset == 1 && relocation->size == 1 && relocation->shift == 8);
    assert_true(relocation->generic && relocation->target.value == 4);
    assert_ptr_equal(relocation->target.variable, a->next);
    assert_int_equal(ptx_find_variable(module, "d")->size, 0);
    ptx_free(module);
}

/* Frees the text. */
static void assert_refused(char *text, const char *message)
{
    struct error error;
    assert_null(ptx_parse(text, strlen(text), &error));
    assert_contains(error.message, message);
    free(text);
}

static void says_where_the_error_is(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {".entry k() {\n\tmov.u32 1 2;}",
         "PTX line 5: expected ',' or ';', in column 12: mov.u32 1 2;}"},
        {".entry k() { .reg .b32 %r<2>; mov.u32 %r2, 0; }", "%r2 is not declared"},
        {".entry k() { bra away; }", "away is not declared"},
        {".entry k() { call away; }", "call needs a declared target"},
        {".entry k() { ret;", "but the text ends here"},
        {".entry k() { .reg .b32 %r<4000000000>; }", "over the limit of 16777216"},
        {".entry k() {} .entry k() {}", "k is already defined"},
        {".global .u8 a[2] = {1, 2, 3};", "more values than the array has"},
        {".global .u64 a[1 << 40];", "larger than the limit"},
        {".global .u8 a[2][1 << 35] = {{1}, {1}};", "far more memory"},
        {".global .u8 a<16000000>;", "far more memory"},
        {".global .u64 a = 1 / 0;", "division by zero"},
        {".global .u64 a = 99999999999999999999;", "does not fit"},
        {"/* open", "never closed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *text = NULL;
        assert_true(asprintf(&text, HEADER "%s", cases[i][0]) > 0);
        assert_refused(text, cases[i][1]);
    }
    assert_refused(strdup(""), "expected .version");
}

static char *followed_by_many(const char *start, char character, size_t count)
{
    const size_t length = strlen(start);
    char *text = calloc(length + count + 1, 1);
    memset((char *)mempcpy(text, start, length), character, count);
    return text;
}

static void refuses_deep_and_oversized_text(void **state)
{
    (void)state;
    assert_refused(followed_by_many(HEADER ".entry k() ", '{', 1000000), "nested more than 128");
    assert_refused(followed_by_many(HEADER ".global .u8 a = ", '(', 1000000), "nested more than");
    assert_refused(followed_by_many(HEADER ".global .u8 a = ", '-', 1000000), "nested more than");
    assert_refused(followed_by_many(HEADER, ' ', PTX_MAX_TEXT), "larger than the limit of 256 MiB");
}

static void reads_any_prefix_without_overrunning_it(void **state)
{
    (void)state;
    size_t size = 0;
    char *text = read_under("SOURCE", "tests/ptx/syntax.ptx", &size);
    const size_t kernel_start = (size_t)(strstr(text, ".visible .entry") - text);
    for (size_t length = 1; length < size - 1; length++) {
        struct error error;
        char *prefix = memcpy(malloc(length), text, length);
        struct ptx_module *module = ptx_parse(prefix, length, &error);
        assert_true(!module || length <= kernel_start);
        ptx_free(module);
        free(prefix);
    }
    free(text);
}

static void reads_text_saved_on_windows(void **state)
{
    (void)state;
    run_expecting(
        0, "{ printf '\\xef\\xbb\\xbf'; sed 's/$/\\r/' $SOURCE/tests/ptx/syntax.ptx; } >crlf");
    char *texts[] = {read_under("SOURCE", "tests/ptx/syntax.ptx", NULL),
                     read_under(NULL, "crlf", NULL)};
    char *printed[2];
    for (int i = 0; i < 2; i++) {
        struct ptx_module *module = parse(texts[i]);
        printed[i] = print(module);
        ptx_free(module);
        free(texts[i]);
    }
    assert_string_equal(printed[0], printed[1]);
    free(printed[0]);
    free(printed[1]);
}

static void inserts_code_written_as_text(void **state)
{
    (void)state;
    struct ptx_module *module = parse_kernel("", "{ .reg .b32 t; not.b32 t, %ctaid.x; } ret;");
    struct ptx_statement *target = find_instruction(module->functions, "not.b32");
    struct ptx_cursor top = ptx_at_top(module);
    struct ptx_cursor cursor = ptx_before(module, target);
    ptx_emit(&top, ".global .u32 shift;");
    ptx_emit(&cursor, "ld.global.u32 t, [shift];");
    const struct ptx_statement *sum =
        ptx_emit(&cursor, "add.u32 t, t, %s;", ptx_operand_text(module, &target->operands[1]));
    target->operands[1] = sum->operands[0];
    assert_int_equal(sum->line, target->line);
    char *text = print(module);
    assert_contains(text,
                    "\tld.global.u32 t, [shift];\n\tadd.u32 t, t, %ctaid.x;\n\tnot.b32 t, t;");
    free(text);

    struct error error;
    cursor = ptx_after(module, target->next); /* past the closing brace */
    assert_null(ptx_emit(&cursor, "not.b32 t, t;"));
    assert_null(ptx_emit(&cursor, "ret;"));
    assert_null(ptx_print(module, NULL, &error));
    assert_contains(error.message, "t is not declared");
    ptx_free(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decodes_modifiers_in_any_order),
        cmocka_unit_test(resolves_names_through_scopes),
        cmocka_unit_test(lays_out_initialisers),
        cmocka_unit_test(says_where_the_error_is),
        cmocka_unit_test(refuses_deep_and_oversized_text),
        SCRATCH_TEST(reads_any_prefix_without_overrunning_it),
        SCRATCH_TEST(reads_text_saved_on_windows),
        cmocka_unit_test(inserts_code_written_as_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
