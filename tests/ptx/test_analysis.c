/* Control flow, liveness and memory effects. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ptx/effects.h"
#include "ptx/flow.h"
#include "ptx/support.h"

static bool leads_to(const struct ptx_flow *flow, const char *from, const char *to)
{
    const unsigned target = flow->block_of[find_instruction(flow->function, to)->index];
    const unsigned source = flow->block_of[find_instruction(flow->function, from)->index];
    for (const struct ptx_edge *edge = flow->blocks[source].out; edge; edge = edge->next_out) {
        if (edge->to->last->kind == PTX_TARGETS)
            edge = edge->to->out;
        if (edge->to->index == target)
            return true;
    }
    return false;
}

static void links_blocks(void **state)
{
    (void)state;
    struct ptx_module *module =
        parse_kernel("", "top: not.b32 %r0, %r0; @%p0 bra top; cases: .branchtargets one, two;"
                         "brx.idx %r0, cases; brkpt; one: ret; two: neg.s32 %r0, %r0;");
    struct ptx_flow flow;
    struct error error;
    assert_true(ptx_flow_build(&flow, module->functions, &error));
    assert_true(leads_to(&flow, "bra", "not.b32") && leads_to(&flow, "bra", "brx.idx"));
    assert_true(leads_to(&flow, "brx.idx", "ret") && leads_to(&flow, "brx.idx", "neg.s32"));
    assert_false(leads_to(&flow, "brx.idx", "brkpt") || leads_to(&flow, "ret", "neg.s32"));
    assert_true(flow.blocks[flow.block_count - 1].may_leave && !flow.blocks[0].may_leave);
    ptx_flow_free(&flow);
    ptx_free(module);
}

enum {
    LENGTH = 24,
    REGISTERS = 5
};

/* Line i of a random program: `[@p] add d, s, 1` or `[@p] bra target`. */
struct line {
    bool is_branch, is_guarded;
    unsigned destination, source, target;
};

static bool is_read_from(const struct line *lines, unsigned at, unsigned reg, bool *seen)
{
    if (at == LENGTH || seen[at])
        return false;
    seen[at] = true;
    const struct line *line = &lines[at];
    if (line->is_branch)
        return is_read_from(lines, line->target, reg, seen) ||
               (line->is_guarded && is_read_from(lines, at + 1, reg, seen));
    /* A guarded write counts as a read, since the old value may stay. */
    if (line->source == reg || (line->destination == reg && line->is_guarded))
        return true;
    return line->destination != reg && is_read_from(lines, at + 1, reg, seen);
}

static struct ptx_module *random_program(struct line *lines, unsigned *seed)
{
    char body[LENGTH * 48];
    int length = 0;
    for (unsigned i = 0; i < LENGTH; i++) {
        struct line *line = &lines[i];
        *line =
            (struct line){rand_r(seed) % 4 == 0, rand_r(seed) % 3 == 0, rand_r(seed) % REGISTERS,
                          rand_r(seed) % REGISTERS, rand_r(seed) % (LENGTH / 3) * 3};
        if (i % 3 == 0)
            length += sprintf(body + length, "L%u: ", i);
        length += sprintf(body + length, "%s", line->is_guarded ? "@%p0 " : "");
        length += line->is_branch ? sprintf(body + length, "bra L%u;\n", line->target)
                                  : sprintf(body + length, "add.u32 %%r%u, %%r%u, 1;\n",
                                            line->destination, line->source);
    }
    return parse_kernel("", body);
}

static void liveness_agrees_with_a_search_of_all_paths(void **state)
{
    (void)state;
    for (unsigned round = 0, seed = 1; round < 300; round++) {
        struct line lines[LENGTH];
        struct ptx_module *module = random_program(lines, &seed);
        const struct ptx_function *k = module->functions;
        struct ptx_flow flow;
        struct error error;
        assert_true(ptx_flow_build(&flow, k, &error));
        struct ptx_liveness *liveness = ptx_liveness_build(&flow, &error);
        for (const struct ptx_statement *at = k->body.first; at; at = at->next) {
            if (at->kind != PTX_INSTRUCTION || at->form->opcode != PTX_OP_ADD)
                continue;
            bool live[16];
            ptx_live_after(liveness, at, live);
            for (unsigned i = 0; i < k->register_count; i++) {
                const char *name = k->registers[i]->name;
                bool seen[LENGTH] = {false};
                if (name[1] == 'r') /* the body starts on line 7 */
                    assert_int_equal(live[i],
                                     is_read_from(lines, at->line - 6, name[2] - '0', seen));
            }
        }
        ptx_liveness_free(liveness);
        ptx_flow_free(&flow);
        ptx_free(module);
    }
}

static void finds_what_memory_is_touched(void **state)
{
    (void)state;
    struct ptx_module *module = parse_kernel(
        ".shared .b8 tile[64];",
        "mov.u32 %r0, tile; loop: mad.lo.u32 %r1, %r2, 4, %r0; add.u32 %r0, %r0, 4; @%p0 bra loop;"
        "cvta.to.global.u64 %d0, %in; cp.async.ca.shared.global [%r1], [%d0+8], 4;"
        "selp.b64 %d1, %in, %out, %p0; red.add.u32 [%d1], 1; frobnicate %r3;");
    const struct ptx_function *k = module->functions;
    struct ptx_origin *origins = ptx_find_origins(k);
    struct ptx_access access[PTX_MAX_ACCESSES];
    assert_int_equal(ptx_accesses(find_instruction(k, "cp.async.ca.shared.global"), access), 2);
    assert_true(access[0].writes && !access[0].reads && access[0].space == PTX_SPACE_SHARED);
    assert_true(access[1].reads && !access[1].writes && access[1].space == PTX_SPACE_GLOBAL);
    assert_ptr_equal(ptx_origin_of(origins, access[0].address).variable, module->variables);
    assert_ptr_equal(ptx_origin_of(origins, access[1].address).variable, k->parameters);

    assert_int_equal(ptx_accesses(find_instruction(k, "red.add.u32"), access), 1);
    assert_int_equal(ptx_origin_of(origins, access[0].address).kind, PTX_ORIGIN_MIXED);
    assert_int_equal(ptx_accesses(find_instruction(k, "frobnicate"), access), 1);
    assert_true(access[0].reads && access[0].writes && !access[0].address);
    assert_int_equal(ptx_accesses(find_instruction(k, "selp.b64"), access), 0);
    free(origins);
    ptx_free(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_blocks),
        cmocka_unit_test(liveness_agrees_with_a_search_of_all_paths),
        cmocka_unit_test(finds_what_memory_is_touched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
