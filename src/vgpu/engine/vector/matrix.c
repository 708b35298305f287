/* The tensor cores: mma, wmma, and the moves of their fragments. */
#include "vgpu/engine/vector/vector.h"

/* The rows admit only whole tiles, which the analyser cannot know. */
// NOLINTBEGIN(clang-analyzer-core.*)

enum {
    MAX_SIDE = 32,
    MAX_FACTOR = 16 * 256, /* elements of A or B */
    MAX_PRODUCT = 256,
};

enum role {
    ROLE_A,
    ROLE_B,
    ROLE_C
};

/* A matrix that is spread over a warp's registers. A is m x k, B is k x n and C is m x n. */
struct fragment {
    enum role role;
    enum ptx_type type;
    unsigned rows, columns;
    unsigned bits, per_register;
    const struct operand *registers;
    unsigned count;
};

struct place {
    unsigned row, column;
};

static struct fragment fragment_of(const struct ptx_form *form, enum role role, enum ptx_type type,
                                   const struct operand *registers)
{
    struct fragment fragment = {role,
                                type,
                                role == ROLE_B ? form->k : form->m,
                                role == ROLE_A ? form->k : form->n,
                                ptx_types[type].bits,
                                1,
                                registers,
                                0};
    if (fragment.bits < 32)
        fragment.per_register = 32 / fragment.bits;
    fragment.count = fragment.rows * fragment.columns / LANES / fragment.per_register;
    return fragment;
}

/* Four lanes share a row of A, a column of B or a row of C, in tiles of eight such. */
static struct place upright_place(const struct fragment *fragment, unsigned index, unsigned part,
                                  unsigned lane)
{
    unsigned group = lane / 4, per = fragment->per_register;
    if (fragment->role == ROLE_C) {
        unsigned element = index * per + part, tile = element / 2;
        unsigned down = fragment->rows / 8, column = lane % 4 * 2 + element % 2;
        return (struct place){group + tile % down * 8, column + tile / down * 8};
    }
    unsigned along = lane % 4 * per + part;
    if (fragment->role == ROLE_B) {
        unsigned steps = fragment->rows / (4 * per);
        return (struct place){along + index % steps * 4 * per, group + index / steps * 8};
    }
    unsigned pair = fragment->rows > 8 ? 2 : 1, steps = fragment->columns / (4 * per);
    unsigned tile = index / pair / steps * pair + index % pair;
    return (struct place){group + tile * 8, along + index / pair % steps * 4 * per};
}

/* The card computes m8n32k16 as the transpose of m32n8k16. */
static struct place place_of(const struct fragment *fragment, unsigned index, unsigned part,
                             unsigned lane)
{
    if (fragment->role == ROLE_A || fragment->columns != MAX_SIDE)
        return upright_place(fragment, index, part, lane);
    struct fragment turned = *fragment;
    turned.role = fragment->role == ROLE_B ? ROLE_A : ROLE_C;
    turned.rows = fragment->columns;
    turned.columns = fragment->rows;
    struct place place = upright_place(&turned, index, part, lane);
    return (struct place){place.column, place.row};
}

static unsigned position_of(const struct fragment *fragment, unsigned index, unsigned part,
                            unsigned lane)
{
    struct place place = place_of(fragment, index, part, lane);
    return place.row * fragment->columns + place.column;
}

/* How far each lane's elements are from lane 0's, which is the same for all of them. */
static void find_distances(const struct fragment *fragment, unsigned *distances)
{
    unsigned small = position_of(fragment, 0, 0, 1), large = position_of(fragment, 0, 0, 4);
    EVERY_LANE(lane)
    distances[lane] = lane / 4 * large + lane % 4 * small;
}

/* Between registers and a matrix of raw elements, row by row. */
static void unpack(const struct warp *warp, const struct fragment *fragment, uint64_t *matrix)
{
    unsigned distances[LANES];
    uint64_t kept = low_bits(UINT64_MAX, fragment->bits);
    find_distances(fragment, distances);
    for (unsigned index = 0; index < fragment->count; index++) {
        struct operand source = fragment->registers[index];
        for (unsigned part = 0; part < fragment->per_register; part++) {
            uint64_t *start = matrix + position_of(fragment, index, part, 0);
            unsigned shift = part * fragment->bits;
            EVERY_LANE(lane)
            start[distances[lane]] = read_lane(warp, source, lane) >> shift & kept;
        }
    }
}

/* Registers past the fragment's own repeat it, as wmma's f16 factors do. */
static void pack(struct warp *warp, const struct fragment *fragment, unsigned registers,
                 const uint64_t *matrix)
{
    unsigned distances[LANES];
    find_distances(fragment, distances);
    for (unsigned index = 0; index < fragment->count; index++) {
        uint64_t values[LANES] = {0};
        for (unsigned part = 0; part < fragment->per_register; part++) {
            const uint64_t *start = matrix + position_of(fragment, index, part, 0);
            EVERY_LANE(lane)
            values[lane] |= start[distances[lane]] << part * fragment->bits;
        }
        for (unsigned copy = index; copy < registers; copy += fragment->count) {
            struct operand target = fragment->registers[copy];
            EVERY_LANE(lane)
            write_lane(warp, target, lane, values[lane]);
        }
    }
}

struct product {
    struct fragment a, b, c, d;
    uint64_t left[MAX_FACTOR], right[MAX_FACTOR], sums[MAX_PRODUCT];
};

static void multiply_integers(const struct ptx_form *form, struct product *product)
{
    unsigned bits = product->a.bits;
    bool a_signed = type_is_signed(product->a.type), b_signed = type_is_signed(product->b.type);
    bool differences = ptx_has(form, PTX_MOD_XOR);
    for (unsigned i = 0; i < form->m * form->n; i++) {
        int64_t sum = (int32_t)product->sums[i];
        for (unsigned k = 0; k < form->k; k++) {
            uint64_t a = extend(product->left[i / form->n * form->k + k], bits, a_signed);
            uint64_t b = extend(product->right[k * form->n + i % form->n], bits, b_signed);
            sum += (int64_t)(differences ? a ^ b : a * b);
        }
        product->sums[i] =
            (uint32_t)(ptx_has(form, PTX_MOD_SATFINITE) ? saturate_to(sum, 32, true) : sum);
    }
}

static void multiply_doubles(const struct ptx_form *form, struct product *product)
{
    for (unsigned i = 0; i < form->m * form->n; i++) {
        for (unsigned k = 0; k < form->k; k++) {
            double a = f64_of(product->left[i / form->n * form->k + k]);
            double b = f64_of(product->right[k * form->n + i % form->n]);
            double c = f64_of(product->sums[i]);
            product->sums[i] = f64_result(fma(a, b, c), b, c, a);
        }
    }
}

/* The values, and for each the power of two that its exponent field stands for. */
static void decode(const struct fragment *fragment, const uint64_t *restrict raw,
                   double *restrict values, double *restrict scales)
{
    const struct format format = format_of(fragment->type);
    unsigned dropped =
        fragment->type == PTX_TF32 ? 32 - format.bits : 0; /* tf32 ignores its low bits */
    size_t count = fragment->rows * fragment->columns;
    double least = widen(UINT64_C(1) << format.fraction_bits, format);
    for (size_t i = 0; i < count; i++) {
        values[i] = widen(raw[i] >> dropped, format);
        double scale = f64_of(f64_bits(values[i]) & F64_INFINITY);
        scales[i] = ((scale > 0) & (scale < least)) ? least : scale;
    }
}

struct decoded {
    double values[16 * MAX_SIDE], scales[16 * MAX_SIDE];
};

/* The products that one step adds, out of `depth`. */
struct stretch {
    size_t first, end, depth;
};

/* As the card does: the products and the addend are aligned to the largest exponent among them,
 * cut to 25 bits after the point, and added exactly. This takes one row's sums. */
ALWAYS_INLINE void sum_row(const struct decoded *a, const struct decoded *b, struct decoded *c,
                           size_t row, size_t n, struct stretch along)
{
    double top[MAX_SIDE], unit[MAX_SIDE], sum[MAX_SIDE];
    for (size_t j = 0; j < n; j++)
        top[j] = c->scales[row * n + j];
    for (size_t k = along.first; k < along.end; k++) {
#pragma GCC unroll 1
        for (size_t j = 0; j < n; j++) {
            double scale = a->scales[row * along.depth + k] * b->scales[k * n + j];
            top[j] = scale > top[j] ? scale : top[j];
        }
    }
#pragma GCC unroll 1
    for (size_t j = 0; j < n; j++) {
        unit[j] = 0x1p25 / (((top[j] > 0) & (top[j] < INFINITY)) ? top[j] : 1);
        sum[j] = trunc(c->values[row * n + j] * unit[j]);
    }
    for (size_t k = along.first; k < along.end; k++) {
#pragma GCC unroll 1
        for (size_t j = 0; j < n; j++)
            sum[j] += trunc(a->values[row * along.depth + k] * b->values[k * n + j] * unit[j]);
    }
    for (size_t j = 0; j < n; j++)
        c->values[row * n + j] = sum[j] / unit[j];
}

static void add_products(const struct ptx_form *form, struct product *product, struct stretch along)
{
    struct decoded a, b, c;
    decode(&product->a, product->left, a.values, a.scales);
    decode(&product->b, product->right, b.values, b.scales);
    decode(&product->c, product->sums, c.values, c.scales);
    for (size_t row = 0; row < form->m; row++) {
        if (form->n == 8) /* lets the compiler keep the sums in registers */
            sum_row(&a, &b, &c, row, 8, along);
        else if (form->n == 16)
            sum_row(&a, &b, &c, row, 16, along);
        else
            sum_row(&a, &b, &c, row, MAX_SIDE, along);
    }
    /* An f32 is cut short, but overflows to infinity. No result is -0. */
    const struct format format = format_of(product->d.type);
    size_t count = form->m * form->n;
    unsigned mode = product->d.type == PTX_F32 ? _MM_ROUND_TOWARD_ZERO : _MM_ROUND_NEAREST;
    unsigned before = set_rounding(mode);
    for (size_t i = 0; i < count; i++) {
        double sum = c.values[i];
        uint64_t bits = narrow(fabs(sum) >= 0x1p128 ? sum * INFINITY : sum, format);
        product->sums[i] = bits == sign_bit(format) ? 0 : bits;
    }
    restore_rounding(mode, before);
}

static void multiply_floats(const struct ptx_form *form, struct product *product)
{
    bool in_two_steps = form->opcode == PTX_OP_WMMA_MMA && product->a.type == PTX_TF32;
    size_t step = in_two_steps ? form->k / 2 : form->k;
    for (size_t first = 0; first < form->k; first += step)
        add_products(form, product, (struct stretch){first, first + step, form->k});
}

/* Sources that repeat a fragment take up registers too. */
static unsigned registers_of(const struct op *op, const struct fragment *fragment)
{
    bool repeats = op->form->opcode != PTX_OP_MMA && fragment->role != ROLE_C;
    return repeats && fragment->type == PTX_F16 ? 8 : fragment->count;
}

static bool is_sound(const struct fragment *fragment)
{
    unsigned limit = fragment->bits >= 8 ? 16 * MAX_SIDE : MAX_FACTOR;
    unsigned depth = fragment->role == ROLE_B ? fragment->rows : fragment->columns;
    return fragment->count && fragment->rows * fragment->columns <= limit &&
           (fragment->role == ROLE_C || depth % (4 * fragment->per_register) == 0);
}

static void run_multiply(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct ptx_form *form = op->form;
    bool implied = form->type_count == 2; /* wmma leaves out f16 factors */
    struct product product;
    product.d = fragment_of(form, ROLE_C, form->types[0], op->out);
    product.a = fragment_of(form, ROLE_A, implied ? PTX_F16 : form->types[1], op->in);
    unsigned used = registers_of(op, &product.a);
    product.b = fragment_of(form, ROLE_B, implied ? PTX_F16 : form->types[2], op->in);
    used += registers_of(op, &product.b);
    product.c = fragment_of(form, ROLE_C, form->types[form->type_count - 1], op->in);
    if (!is_sound(&product.a) || !is_sound(&product.b) || op->out_count != product.d.count ||
        op->in_count != used + product.c.count)
        run_unsupported(warp, op, mask);
    product.b.registers += registers_of(op, &product.a);
    product.c.registers += used;

    unpack(warp, &product.a, product.left);
    unpack(warp, &product.b, product.right);
    unpack(warp, &product.c, product.sums);
    if (product.d.type == PTX_S32)
        multiply_integers(form, &product);
    else if (product.d.type == PTX_F64)
        multiply_doubles(form, &product);
    else
        multiply_floats(form, &product);
    pack(warp, &product.d, product.d.count, product.sums);
}

ALWAYS_INLINE void move_element(uint64_t *element, void *memory, unsigned size, bool stores)
{
    if (stores)
        memcpy(memory, element, size);
    else
        *element = size == 1   ? *(uint8_t *)memory
                   : size == 2 ? *(uint16_t *)memory
                   : size == 4 ? *(u32 *)memory
                               : *(u64 *)memory;
}

/* wmma.load and wmma.store. A stride, if there is one, is the last source. */
static void run_transfer(struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct ptx_form *form = op->form;
    bool stores = !op->out_count, by_columns = form->column_major[0];
    struct fragment fragment =
        fragment_of(form, (enum role)op->variant, form->types[0], stores ? op->in + 1 : op->out);
    unsigned registers = registers_of(op, &fragment), size = fragment.bits / 8;
    unsigned extra = stores ? op->in_count - 1U - registers : op->in_count - 1U;
    if (!is_sound(&fragment) || extra > 1 || (!stores && op->out_count != registers))
        run_unsupported(warp, op, mask);
    unsigned lane = first_lane(mask);
    uint64_t stride = by_columns ? fragment.rows : fragment.columns;
    if (extra)
        stride = (uint32_t)read_lane(warp, op->in[op->in_count - 1], lane);
    uint64_t matrix[16 * MAX_SIDE], base = lane_address(warp, op, 0, lane);
    if (stores) {
        unpack(warp, &fragment, matrix);
        note_write(warp, op->space, base, size);
    }
    unsigned length = by_columns ? fragment.rows : fragment.columns;
    for (unsigned line = 0; line < fragment.rows * fragment.columns / length; line++) {
        uint64_t address = base + line * stride * size;
        char *first = locate(warp, op, lane, op->space, address, size);
        locate(warp, op, lane, op->space, address + (length - 1) * size, size);
        uint64_t *elements = by_columns ? matrix + line : matrix + line * length;
        for (unsigned i = 0; i < length; i++)
            move_element(&elements[by_columns ? i * fragment.columns : i], first + i * size, size,
                         stores);
    }
    if (!stores)
        pack(warp, &fragment, registers, matrix);
}

/* An 8 x 8 matrix of 16-bit elements, which is also the bytes of a register. */
typedef uint16_t tile[8][8];

static void copy_tile(tile to, const void *source, bool transposed)
{
    const uint16_t(*from)[8] = source;
    for (unsigned row = 0; row < 8; row++) {
        for (unsigned column = 0; column < 8; column++)
            to[row][column] = transposed ? from[column][row] : from[row][column];
    }
}

/* ldmatrix and stmatrix: lanes 8i to 8i + 7 give the addresses of the rows of matrix i. */
static void run_move_tiles(struct warp *warp, const struct op *op, uint32_t mask)
{
    bool stores = !op->out_count, transposed = ptx_has(op->form, PTX_MOD_TRANS);
    unsigned count = stores ? op->in_count - 1U : op->out_count;
    void *rows[LANES];
    for (unsigned lane = 0; lane < 8 * count; lane++)
        rows[lane] = locate_first(warp, op, lane, sizeof(tile) / 8);
    for (unsigned i = 0; i < count; i++) {
        _Alignas(64) tile in_memory, in_register;
        if (stores)
            copy_tile(in_memory, SOURCE(uint32_t, 1 + i), transposed);
        for (unsigned row = 0; row < 8; row++)
            memcpy(stores ? rows[8 * i + row] : in_memory[row],
                   stores ? in_memory[row] : rows[8 * i + row], sizeof in_memory[row]);
        if (!stores) {
            copy_tile(in_register, in_memory, transposed);
            commit(warp, op->out[i], mask, in_register, sizeof(uint32_t));
        }
    }
}

static void run_transpose(struct warp *warp, const struct op *op, uint32_t mask)
{
    _Alignas(64) tile transposed;
    copy_tile(transposed, SOURCE(uint32_t, 0), true);
    commit(warp, op->out[0], mask, transposed, sizeof(uint32_t));
}

// NOLINTEND(clang-analyzer-core.*)

#define ALIGNED(name, words, letters, ...)                                                         \
    WARP(name, "sync ?aligned " words, letters, __VA_ARGS__, .flow = FLOW_ALIGNED)
#define MMA(words) ALIGNED(MMA, "row col " words, "x*=x*", run_multiply)
#define WMMA(words) ALIGNED(WMMA_MMA, "row|col row|col " words, "x*=x*", run_multiply)
#define WMMA_SHAPES "m16n16k16|m32n8k16|m8n32k16"
#define IN_MEMORY " row|col ?global|" SHARED " m16n16k8|m8n8k4|" WMMA_SHAPES " "
#define FACTORS "f16|bf16|tf32|f64|s8|u8"
#define SUMS "f16|f32|f64|s32"
#define TILES "m8n8 ?trans ?" SHARED " b16 "

VECTOR_TABLE(vector_matrix) = {
    MMA("m16n8k8|m16n8k16 f16|f32 f16 f16 f16|f32"),
    MMA("m16n8k8|m16n8k16 f32 bf16 bf16 f32"),
    MMA("m16n8k4|m16n8k8 f32 tf32 tf32 f32"),
    MMA("m16n8k32 f32 e4m3|e5m2 e4m3|e5m2 f32"),
    MMA("m8n8k4|m16n8k4|m16n8k8|m16n8k16 ?rn f64 f64 f64 f64"),
    MMA("m8n8k16|m16n8k16|m16n8k32 ?satfinite s32 s8|u8 s8|u8 s32"),
    MMA("m8n8k32|m16n8k32|m16n8k64 ?satfinite s32 s4|u4 s4|u4 s32"),
    MMA("m8n8k128|m16n8k128|m16n8k256 s32 b1 b1 s32 and|xor popc"),
    WMMA(WMMA_SHAPES " f16|f32 f16|f32"),
    WMMA(WMMA_SHAPES " f32 bf16 bf16 f32"),
    WMMA(WMMA_SHAPES " ?satfinite s32 s8|u8 s8|u8 s32"),
    WMMA("m16n16k8 f32 tf32 tf32 f32"),
    WMMA("m8n8k4 ?rn f64 f64 f64 f64"),
    ALIGNED(WMMA_LOAD, "a" IN_MEMORY FACTORS, "x*=mi?", run_transfer, .variant = ROLE_A),
    ALIGNED(WMMA_LOAD, "b" IN_MEMORY FACTORS, "x*=mi?", run_transfer, .variant = ROLE_B),
    ALIGNED(WMMA_LOAD, "c" IN_MEMORY SUMS, "x*=mi?", run_transfer, .variant = ROLE_C),
    ALIGNED(WMMA_STORE, "d" IN_MEMORY SUMS, "=mx*", run_transfer, .variant = ROLE_C),
    ALIGNED(LDMATRIX, TILES "x1|x2|x4", "ii?i?i?=m", run_move_tiles),
    ALIGNED(STMATRIX, TILES "x1|x2|x4", "=mii?i?i?", run_move_tiles),
    ALIGNED(MOVMATRIX, "m8n8 trans b16", "i=i", run_transpose),
    {0},
};
