#include "gemm/evidence.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/json.h"
#include "base/macros.h"
#include "gemm/operands.h"

enum {
    EVIDENCE_VERSION = 1
};
#define OPERANDS_SUFFIX ".operands"

/* The numbers of a specimen, each under the name of its member. A pointer is stored as an offset
 * into the operands. */
static const struct field {
    const char *key;
    size_t offset, size;
    uint64_t largest;
    bool is_pointer;
} fields[] = {
#define MEMBER(member)                                                                             \
#member, offsetof(struct specimen, member), sizeof(((struct specimen *)0)->member)
#define NUMBER(member, largest)                                                                    \
    {                                                                                              \
        MEMBER(member), largest, false                                                             \
    }
#define POINTER(member)                                                                            \
    {                                                                                              \
        MEMBER(member), 1ULL << 44, true                                                           \
    }
#define MATRIX(x)                                                                                  \
    POINTER(product.x.data), NUMBER(product.x.rows, 1ULL << 40),                                   \
        NUMBER(product.x.columns, 1ULL << 40), NUMBER(product.x.leading, 1ULL << 40),              \
        NUMBER(product.x.stride, 1ULL << 44), NUMBER(product.x.type, UINT8_MAX),                   \
        NUMBER(product.x.by_rows, 1)
#define SCALAR(x)                                                                                  \
    POINTER(product.x.on_device), NUMBER(product.x.bytes[0], UINT64_MAX),                          \
        NUMBER(product.x.bytes[1], UINT64_MAX)
#define PLAN(i) NUMBER(plan.data[i], UINT64_MAX)
    NUMBER(call.major, 13),
    NUMBER(call.workspace_size, 1ULL << 40),
    NUMBER(settings.a_operation, CUBLAS_OP_C),
    NUMBER(settings.b_operation, CUBLAS_OP_C),
    NUMBER(settings.compute, UINT8_MAX),
    NUMBER(settings.algorithm, UINT32_MAX),
    NUMBER(settings.math_mode, UINT8_MAX),
    NUMBER(settings.epilogue, UINT32_MAX),
    NUMBER(settings.sm_target, SM_LIMIT),
    NUMBER(settings.fast_accumulation, UINT8_MAX),
    NUMBER(settings.has_side_outputs, 1),
    NUMBER(product.batch, INT32_MAX),
    NUMBER(product.scale_type, UINT8_MAX),
    MATRIX(a),
    MATRIX(b),
    MATRIX(c),
    MATRIX(d),
    MATRIX(bias),
    SCALAR(alpha),
    SCALAR(beta),
    NUMBER(has_plan, 1),
    PLAN(0),
    PLAN(1),
    PLAN(2),
    PLAN(3),
    PLAN(4),
    PLAN(5),
    PLAN(6),
    PLAN(7),
};

void specimen_move(struct specimen *specimen, CUdeviceptr address)
{
    struct carver carver = {.base = address};
    specimen->product = carve_inputs(&carver, &specimen->product);
    specimen->address = address;
    specimen->size = carver.used;
}

static bool make_folder(struct path *folder, struct error *error)
{
    struct path state;
    if (!path_of_state(&state, error) || !file_make_folder(state.text, error) ||
        !path_format(folder, error, "%s/evidence-%u", state.text, (unsigned)geteuid()))
        return false;
    struct stat status;
    if ((mkdir(folder->text, S_IRWXU) != 0 && errno != EEXIST) || lstat(folder->text, &status) != 0)
        return error_set(error, "cannot create %.900s: %s", folder->text, strerror(errno));
    return (S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
            !(status.st_mode & (S_IRWXG | S_IRWXO))) ||
           error_set(error, "%.900s is not a private folder", folder->text);
}

static bool save_operands(const struct specimen *specimen, const char *json, struct error *error)
{
    struct path path;
    CUstream stream = NULL;
    char *bytes = malloc(specimen->size);
    const bool saved = (bytes || error_set(error, "out of memory")) &&
                       DRIVER_CALL(error, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING) &&
                       DRIVER_CALL(error, cuMemcpyDtoHAsync_v2, bytes, specimen->address,
                                   specimen->size, stream) &&
                       DRIVER_CALL(error, cuStreamSynchronize, stream) &&
                       path_format(&path, error, "%s" OPERANDS_SUFFIX, json) &&
                       file_replace(path.text, bytes, specimen->size, FILE_DISPOSABLE, error);
    if (stream)
        cuda.cuStreamDestroy_v2(stream);
    free(bytes);
    return saved;
}

bool evidence_save(const struct specimen *specimen, const struct gpu *gpu, struct path *path,
                   struct error *error)
{
    static atomic_uint saved_before;
    struct path folder;
    if (!make_folder(&folder, error) ||
        !path_format(path, error, "%s/%lld-%d-%u.json", folder.text, (long long)time(NULL),
                     (int)getpid(), saved_before++) ||
        !save_operands(specimen, path->text, error))
        return false;
    json_object *document = json_new_document(EVIDENCE_VERSION);
    json_object_object_add(document, "gpu", json_object_new_string(gpu->uuid));
    json_object_object_add(document, "call", json_object_new_string(specimen->call.name));
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        uint64_t value = 0;
        memcpy(&value, (const char *)specimen + field->offset, field->size);
        value -= field->is_pointer && value ? specimen->address : 0;
        json_object_object_add(document, field->key, json_object_new_uint64(value));
    }
    const bool saved = json_save(path->text, document, FILE_DURABLE, error);
    json_object_put(document);
    return saved;
}

static bool read_fields(const json_object *document, struct specimen *specimen,
                        char uuid[GPU_UUID_SIZE], struct error *error)
{
    json_object *gpu = json_member(document, "gpu", json_type_string);
    json_object *call = json_member(document, "call", json_type_string);
    *specimen = (struct specimen){0};
    if (!gpu || !call || !gemm_call_named(json_object_get_string(call), &specimen->call))
        return error_set(error, "it names no GPU, or no call that Cushion knows");
    snprintf(uuid, GPU_UUID_SIZE, "%s", json_object_get_string(gpu));
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        json_object *member = json_member(document, field->key, json_type_int);
        const uint64_t value = json_object_get_uint64(member);
        if (!member || json_object_get_int64(member) < 0 || value > field->largest)
            return error_set(error, "\"%s\" is missing or out of range", field->key);
        memcpy((char *)specimen + field->offset, &value, field->size);
    }
    return true;
}

static bool has_shape(const struct matrix *matrix, int64_t rows, int64_t columns, int64_t batch)
{
    const double span = ((double)matrix->leading + (double)matrix_line_length(matrix)) *
                        (double)matrix_line_count(matrix) * (double)batch;
    return matrix->rows == rows && matrix->columns == columns && rows > 0 && columns > 0 &&
           matrix->size && span < 1e13 &&
           (matrix->leading >= matrix_line_length(matrix) || matrix_line_count(matrix) == 1);
}

static bool check_product(struct product *product, struct error *error)
{
    const int64_t m = product->d.rows, n = product->d.columns, k = product->a.columns;
    const int64_t batch = product->batch;
    for (enum operand i = 0; i < OPERAND_COUNT; i++) {
        struct matrix *each = (struct matrix *)operand_of(product, i);
        each->size = type_size(each->type);
    }
    product->d.data = NULL;
    return (batch > 0 && product->a.data && product->b.data && type_size(product->scale_type) &&
            has_shape(&product->a, m, k, batch) && has_shape(&product->b, k, n, batch) &&
            has_shape(&product->d, m, n, batch) &&
            (!product->c.data || has_shape(&product->c, m, n, batch)) &&
            (!product->bias.data || has_shape(&product->bias, m, 1, batch))) ||
           error_set(error, "its matrices do not make a product");
}

bool evidence_load(const char *path, struct specimen *specimen, char uuid[GPU_UUID_SIZE],
                   struct error *error)
{
    json_object *document = json_load(path, EVIDENCE_VERSION, error);
    if (!document)
        return false;
    const bool is_sound =
        read_fields(document, specimen, uuid, error) && check_product(&specimen->product, error);
    json_object_put(document);
    if (!is_sound)
        return error_wrap(error, "%.500s", path);
    specimen_move(specimen, 0);
    return true;
}

char *evidence_load_operands(const char *path, const struct specimen *specimen, struct error *error)
{
    struct path operands;
    size_t size = 0;
    char *bytes = path_format(&operands, error, "%s" OPERANDS_SUFFIX, path)
                      ? file_read(operands.text, specimen->size, &size, error)
                      : NULL;
    if (!bytes || size == specimen->size)
        return bytes;
    free(bytes);
    error_set(error, "%.900s is cut short", operands.text);
    return NULL;
}
