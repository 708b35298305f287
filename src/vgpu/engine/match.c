/* Finds the row of the instruction tables that runs a statement. See struct instruction. */
#include "vgpu/engine/match.h"

#include <string.h>

#include "base/macros.h"
#include "vgpu/engine/ops/ops.h"

enum width width_of(enum ptx_type type)
{
    if (type == PTX_PRED)
        return WIDTH_PREDICATE;
    return ptx_types[type].bits > 32 ? WIDTH_64 : WIDTH_32;
}

static bool add_piece(struct pieces *pieces, const struct ptx_operand *operand,
                      const struct ptx_operand *address)
{
    bool is_register = operand->kind == PTX_OPERAND_REGISTER;
    if (operand->kind == PTX_OPERAND_NONE || operand->kind > PTX_OPERAND_SINK ||
        (is_register && (operand->text || operand->value)) ||
        (operand->negated && !(is_register && operand->reg->type == PTX_PRED)))
        return false;
    unsigned halves = is_register && operand->reg->type == PTX_B128 ? 2 : 1;
    for (unsigned half = 0; half < halves; half++) {
        if (pieces->count == MAX_PIECES)
            return false;
        pieces->at[pieces->count++] = (struct piece){
            operand, address, half, is_register ? width_of(operand->reg->type) : WIDTH_64};
    }
    return true;
}

static bool flatten(struct pieces *pieces, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_ADDRESS)
        return operand->count == 1 && add_piece(pieces, operand->elements, operand);
    if (operand->kind != PTX_OPERAND_VECTOR && operand->kind != PTX_OPERAND_PAIR)
        return add_piece(pieces, operand, NULL);
    for (unsigned i = 0; i < operand->count; i++) {
        if (!add_piece(pieces, &operand->elements[i], NULL))
            return false;
    }
    return true;
}

static bool has_result(const struct ptx_statement *statement)
{
    const struct ptx_form *form = statement->form;
    if (form->opcode == PTX_OP_BAR || form->opcode == PTX_OP_BARRIER)
        return ptx_has(form, PTX_MOD_RED);
    return ptx_is(form, PTX_DEST) && statement->operands[0].kind != PTX_OPERAND_ADDRESS;
}

static bool flatten_statement(const struct ptx_statement *statement, struct pieces *pieces)
{
    pieces->count = pieces->out_count = 0;
    for (unsigned i = 0; i + statement->form->has_cache_hint < statement->operand_count; i++) {
        if (statement->operands[i].kind == PTX_OPERAND_LABEL && ptx_is(statement->form, PTX_JUMPS))
            continue;
        if (!flatten(pieces, &statement->operands[i]))
            return false;
        if (i == 0 && has_result(statement))
            pieces->out_count = pieces->count;
    }
    for (unsigned i = 0; i < pieces->out_count; i++) {
        enum ptx_operand_kind kind = pieces->at[i].operand->kind;
        if (kind != PTX_OPERAND_REGISTER && kind != PTX_OPERAND_SINK)
            return false;
    }
    return true;
}

/* A piece that is no register takes the letter's width. */
static bool piece_fits(struct piece *piece, char letter)
{
    enum width width = letter == 'i' ? WIDTH_32 : letter == 'p' ? WIDTH_PREDICATE : WIDTH_64;
    if ((letter == 'm') != (piece->address != NULL))
        return false;
    if (piece->operand->kind != PTX_OPERAND_REGISTER) {
        piece->width = width;
        return true;
    }
    if (letter == 'm')
        return piece->width != WIDTH_PREDICATE;
    return letter == 'x' || piece->width == width;
}

/* Returns what follows the letters, or NULL if they do not fit the pieces. */
static const char *letters_fit(const char *letters, struct piece *piece, struct piece *end)
{
    for (; *letters && *letters != '='; letters++) {
        char letter = *letters, mark = letters[1];
        letters += mark == '?' || mark == '*';
        bool found = piece < end && piece_fits(piece, letter);
        if (!found && mark != '?')
            return NULL;
        piece += found;
        while (mark == '*' && piece < end && piece_fits(piece, letter))
            piece++;
    }
    return piece == end ? letters : NULL;
}

static bool operands_fit(const char *letters, struct pieces *pieces)
{
    struct piece *sources = pieces->at + pieces->out_count;
    letters = letters_fit(letters, pieces->at, sources);
    return letters && letters_fit(letters + 1, sources, pieces->at + pieces->count);
}

static bool group_has(const char *group, const char *word, size_t length)
{
    for (group += *group == '?';; group++) {
        size_t size = strcspn(group, "| ");
        if (size == length && !memcmp(group, word, length))
            return true;
        group += size;
        if (*group != '|')
            return false;
    }
}

static const char *next_group(const char *group)
{
    group += strcspn(group, " ");
    return group + (*group == ' ');
}

static bool is_word(const char *word, size_t length, const char *name)
{
    return !strncmp(word, name, length) && !name[length];
}

/* Marks the first free group that has the word, from group `from` on, and returns its number. */
static int claim_group(const char *groups, uint32_t *claimed, int from, const char *word,
                       size_t length)
{
    for (int i = 0; *groups; i++, groups = next_group(groups)) {
        if (i >= from && !(*claimed >> i & 1) && group_has(groups, word, length)) {
            *claimed |= 1U << i;
            return i;
        }
    }
    return -1;
}

static bool words_fit(const char *groups, const struct ptx_form *form)
{
    uint32_t claimed = 0;
    unsigned types = 0;
    int after_type = 0;
    size_t length;
    for (const char *word = form->text + strlen(ptx_opcodes[form->opcode].name); *word;
         word += length) {
        length = strcspn(++word, ".");
        if (!strncmp(word, "L1::", 4) || !strncmp(word, "L2::", 4))
            continue;
        bool is_type =
            types < form->type_count && is_word(word, length, ptx_types[form->types[types]].name);
        int group = claim_group(groups, &claimed, is_type ? after_type : 0, word, length);
        if (group < 0)
            return false;
        types += is_type;
        after_type = is_type ? group : after_type;
    }
    for (; *groups; claimed >>= 1, groups = next_group(groups)) {
        if (*groups != '?' && !(claimed & 1))
            return false;
    }
    return true;
}

const struct instruction *match_statement(const struct ptx_statement *statement,
                                          enum vgpu_vectors vectors, struct pieces *pieces)
{
#define BY_LEVEL(table)                                                                            \
    (const struct instruction *[]){table##_avx512, table##_avx2, table##_sse2}[vectors]
    const struct instruction *const tables[] = {
        BY_LEVEL(vector_integer), BY_LEVEL(vector_float),  BY_LEVEL(vector_memory),
        control_instructions,     barrier_instructions,    memory_instructions,
        integer_instructions,     bit_instructions,        float_instructions,
        convert_instructions,     warp_instructions,       atomic_instructions,
        async_instructions,       BY_LEVEL(vector_matrix), video_instructions,
    };
    if (!flatten_statement(statement, pieces))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct instruction *row = tables[i]; row->opcode; row++) {
            if (row->opcode == statement->form->opcode && operands_fit(row->operands, pieces) &&
                words_fit(row->words, statement->form))
                return row;
        }
    }
    return NULL;
}
