/* The run-time compiler's options, and the calls of its linker. */
#include "vgpu/cuda/linker.h"
#include "vgpu/cuda/module.h"

struct CUlinkState_st {
    struct object object;
    struct link_units units;
    struct image_ptx ptx;
};

static void clean_up_link(void *object)
{
    CUlinkState link = object;
    link_units_free(&link->units);
    free(link->ptx.text);
}

static const struct object_type link_type = {sizeof(struct CUlinkState_st), clean_up_link};

static void clear_log(unsigned count, const CUjit_option *options, void **values,
                      CUjit_option buffer_option, CUjit_option size_option)
{
    char *buffer = NULL;
    bool has_room = false;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == buffer_option)
            buffer = values[i];
        if (options[i] == size_option) {
            has_room = (unsigned)(uintptr_t)values[i] > 0;
            values[i] = NULL; /* the length of the log */
        }
    }
    if (buffer && has_room)
        *buffer = '\0';
}

CUresult jit_clear_logs(unsigned count, const CUjit_option *options, void **values)
{
    REQUIRE(count == 0 || (options && values));
    clear_log(count, options, values, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES);
    clear_log(count, options, values, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
    return CUDA_SUCCESS;
}

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values, CUlinkState *link)
{
    ENTER_CONTEXT();
    REQUIRE(link);
    TRY(jit_clear_logs(count, options, values));
    REQUIRE_MEMORY(*link = object_create(&link_type, NULL));
    return CUDA_SUCCESS;
}
SAME_AS(cuLinkCreate_v2, cuLinkCreate);

static CUresult check_input(CUlinkState link, CUjitInputType type)
{
    REQUIRE_HANDLE(link, link_type);
    REQUIRE(!link->ptx.text);
    if (type > CU_JIT_INPUT_FATBINARY)
        return unsupported("linking objects or archives at run time");
    return CUDA_SUCCESS;
}

static CUresult link_failed(const struct error *error)
{
    log_load_failure(error);
    return CUDA_ERROR_INVALID_PTX;
}

static CUresult add_unit(CUlinkState link, struct image_ptx unit)
{
    struct error error;
    return link_units_add(&link->units, unit, &error) ? CUDA_SUCCESS : link_failed(&error);
}

CUresult cuLinkAddData_v2(CUlinkState link, CUjitInputType type, void *data, size_t size,
                          const char *name, unsigned count, CUjit_option *options, void **values)
{
    (void)name;
    ENTER();
    TRY(check_input(link, type));
    TRY(jit_clear_logs(count, options, values));
    struct image_ptx unit;
    TRY(ptx_from_image(data, size, &unit));
    return add_unit(link, unit);
}
SAME_AS(cuLinkAddData_v2, cuLinkAddData);

CUresult cuLinkAddFile_v2(CUlinkState link, CUjitInputType type, const char *path, unsigned count,
                          CUjit_option *options, void **values)
{
    ENTER();
    TRY(check_input(link, type));
    TRY(jit_clear_logs(count, options, values));
    struct image_ptx unit;
    TRY(ptx_from_file(path, &unit));
    return add_unit(link, unit);
}
SAME_AS(cuLinkAddFile_v2, cuLinkAddFile);

/* PTX is this card's machine code. */
CUresult cuLinkComplete(CUlinkState link, void **image, size_t *size)
{
    ENTER();
    REQUIRE_HANDLE(link, link_type);
    REQUIRE(link->units.count);
    struct error error;
    if (!link->ptx.text && !link_units_join(&link->units, &link->ptx, &error))
        return link_failed(&error);
    if (size)
        *size = link->ptx.size + 1;
    return ANSWER(image, link->ptx.text);
}

CUresult cuLinkDestroy(CUlinkState link)
{
    ENTER();
    REQUIRE_HANDLE(link, link_type);
    object_destroy(link);
    return CUDA_SUCCESS;
}
