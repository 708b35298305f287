/* Reads NVIDIA's fatbin container, whose layout is as nvcc 12 and 13 write it. */
#include "ptx/fatbin.h"

#include <elf.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>

#include "ptx/ir.h"

static const uint32_t wrapper_magic = 0x466243B1;
static const uint32_t container_magic = 0xBA55ED50;
static const uint64_t max_container_size = (uint64_t)16 << 30;

struct wrapper {
    uint32_t magic;
    uint32_t version;
    const void *container;
};

struct container {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t size; /* of the entries */
};

struct entry {
    uint16_t kind;
    uint16_t version;
    uint32_t header_size;
    uint64_t padded_size;
    uint32_t compressed_size;
    uint32_t options_offset;
    uint32_t code_version;
    uint32_t architecture;
    uint32_t name_offset;
    uint32_t name_size;
    uint64_t flags;
    uint64_t reserved;
    uint64_t plain_size;
};

enum {
    WRAPPER_OF_DEVICE_LINK = 2,
    KIND_PTX = 1,
    KIND_CUBIN = 2,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_ONE_ARCHITECTURE = 0x100000, /* sm_90a */
    FLAG_ONE_FAMILY = 0x200000,       /* sm_100f */
};

static enum image_status invalid(struct error *error, const char *cause)
{
    error_set(error, "%s", cause);
    return IMAGE_INVALID;
}

static enum image_status too_large(struct error *error)
{
    error_set(error, "the PTX is larger than the limit of %d MiB", PTX_MAX_TEXT >> 20);
    return IMAGE_INVALID;
}

static enum image_status no_ptx(struct error *error, const char *cause, unsigned architecture)
{
    error_set(error,
              "%s; build it with nvcc -arch=sm_%u, or add -gencode arch=compute_%u,code=compute_%u",
              cause, architecture, architecture, architecture);
    return IMAGE_NO_PTX;
}

/* Higher is better; 0 when the GPU cannot run the entry. */
static uint64_t suitability(const struct entry *entry, unsigned kind, unsigned architecture)
{
    const bool exact = entry->flags & FLAG_ONE_ARCHITECTURE;
    const bool family = entry->flags & FLAG_ONE_FAMILY;
    if (entry->kind != kind || entry->architecture > architecture ||
        (exact && entry->architecture != architecture) ||
        ((family || kind == KIND_CUBIN) && entry->architecture / 10 != architecture / 10))
        return 0;
    return (uint64_t)entry->architecture * 4 + (exact ? 3 : 1 + family);
}

static enum image_status copy_text(const char *text, size_t size, struct image_ptx *ptx,
                                   struct error *error)
{
    ptx->size = strnlen(text, size <= PTX_MAX_TEXT ? size : PTX_MAX_TEXT + 1);
    if (ptx->size > PTX_MAX_TEXT)
        return too_large(error);
    ptx->text = strndup(text, ptx->size);
    return ptx->text ? IMAGE_HAS_PTX : invalid(error, "out of memory for the PTX");
}

/* Returns the size of the text, which is more than `plain_size` if the data is damaged. */
static size_t decompress(const struct entry *entry, const char *payload, char *text)
{
    if (entry->flags & FLAG_ZSTD)
        return ZSTD_decompress(text, entry->plain_size, payload, entry->compressed_size);
    return (size_t)LZ4_decompress_safe(payload, text, (int)entry->compressed_size,
                                       (int)entry->plain_size);
}

static enum image_status unpack(const struct entry *entry, const char *payload,
                                struct image_ptx *ptx, struct error *error)
{
    if (!(entry->flags & (FLAG_ZSTD | FLAG_LZ4)))
        return copy_text(payload, entry->padded_size, ptx, error);
    if (entry->compressed_size > entry->padded_size)
        return invalid(error, "the fatbin's compressed PTX is cut short");
    if (entry->plain_size > PTX_MAX_TEXT || entry->compressed_size > PTX_MAX_TEXT)
        return too_large(error);
    char *text = malloc(entry->plain_size + 1);
    if (!text)
        return invalid(error, "out of memory for the PTX");
    const size_t size = decompress(entry, payload, text);
    if (size > entry->plain_size) {
        free(text);
        return invalid(error, "the fatbin's compressed PTX is damaged");
    }
    text[size] = '\0';
    *ptx = (struct image_ptx){.text = text, .size = strlen(text)};
    return IMAGE_HAS_PTX;
}

static enum image_status read_entries(const char *at, uint64_t left, unsigned architecture,
                                      struct image_ptx *ptx, struct error *error)
{
    struct entry best = {0};
    const char *payload = NULL;
    bool has_ptx = false;
    uint64_t best_cubin = 0;
    while (left > 0) {
        struct entry entry = {0};
        memcpy(&entry, at, left < sizeof entry ? left : sizeof entry);
        if (entry.header_size < sizeof entry || entry.header_size > left ||
            entry.padded_size > left - entry.header_size)
            return invalid(error, "an entry of the fatbin is cut short or damaged");
        has_ptx |= entry.kind == KIND_PTX;
        const uint64_t as_cubin = suitability(&entry, KIND_CUBIN, architecture);
        best_cubin = as_cubin > best_cubin ? as_cubin : best_cubin;
        if (suitability(&entry, KIND_PTX, architecture) >
            suitability(&best, KIND_PTX, architecture)) {
            best = entry;
            payload = at + entry.header_size;
        }
        at += entry.header_size + entry.padded_size;
        left -= entry.header_size + entry.padded_size;
    }
    if (payload) {
        const enum image_status status = unpack(&best, payload, ptx, error);
        ptx->is_superseded = best_cubin > suitability(&best, KIND_PTX, architecture);
        return status;
    }
    return no_ptx(error,
                  has_ptx ? "the module has PTX only for other GPUs" : "the module has no PTX",
                  architecture);
}

static enum image_status read_container(const char *image, size_t size, unsigned architecture,
                                        struct image_ptx *ptx, struct error *error)
{
    struct container container;
    if (size < sizeof container)
        return invalid(error, "the fatbin is cut short");
    memcpy(&container, image, sizeof container);
    if (container.magic != container_magic || container.header_size < sizeof container ||
        container.size > max_container_size)
        return invalid(error, "the fatbin's header is damaged");
    if (container.header_size + container.size > size)
        return invalid(error, "the fatbin is cut short");
    return read_entries(image + container.header_size, container.size, architecture, ptx, error);
}

/* Stops at the first difference, so it never reads past the end of a short text. */
static bool starts_with(const void *image, size_t size, const void *magic)
{
    return size >= sizeof(uint32_t) && strncmp(image, magic, sizeof(uint32_t)) == 0;
}

enum image_wrapping image_wrapping(const void *image)
{
    struct wrapper wrapper;
    if (!starts_with(image, IMAGE_SIZE_UNKNOWN, &wrapper_magic))
        return IMAGE_BARE;
    memcpy(&wrapper, image, sizeof wrapper);
    return wrapper.version == WRAPPER_OF_DEVICE_LINK ? IMAGE_WRAPPED_BY_LINKER : IMAGE_WRAPPED;
}

/* After blanks, PTX opens with a comment, .version or a byte order mark. */
static bool looks_like_text(const char *image, size_t size)
{
    size_t first = 0;
    while (first < size && image[first] && strchr(" \t\r\n", image[first]))
        first++;
    return first < size && image[first] && strchr("/.\xEF", image[first]);
}

uint64_t image_size(const void *image)
{
    struct wrapper wrapper;
    struct container container;
    Elf64_Ehdr elf;
    if (starts_with(image, IMAGE_SIZE_UNKNOWN, &wrapper_magic)) {
        memcpy(&wrapper, image, sizeof wrapper);
        return wrapper.container ? image_size(wrapper.container) : 0;
    }
    if (starts_with(image, IMAGE_SIZE_UNKNOWN, &container_magic)) {
        memcpy(&container, image, sizeof container);
        return container.header_size + container.size;
    }
    if (!starts_with(image, IMAGE_SIZE_UNKNOWN, ELFMAG))
        return looks_like_text(image, IMAGE_SIZE_UNKNOWN) ? strlen(image) : 0;
    memcpy(&elf, image, sizeof elf); /* a cubin ends with one of its two tables */
    return MAX(elf.e_shoff + (uint64_t)elf.e_shnum * elf.e_shentsize,
               elf.e_phoff + (uint64_t)elf.e_phnum * elf.e_phentsize);
}

enum image_status image_extract_ptx(const void *image, size_t size, unsigned architecture,
                                    struct image_ptx *ptx, struct error *error)
{
    *ptx = (struct image_ptx){0};
    if (!image)
        return invalid(error, "the module's image is a null pointer");
    if (size == IMAGE_SIZE_UNKNOWN && starts_with(image, size, &wrapper_magic)) {
        struct wrapper wrapper;
        memcpy(&wrapper, image, sizeof wrapper);
        if (!wrapper.container)
            return invalid(error, "the fatbin's wrapper is empty");
        const enum image_status status =
            read_container(wrapper.container, size, architecture, ptx, error);
        if (status == IMAGE_NO_PTX && wrapper.version == WRAPPER_OF_DEVICE_LINK)
            error_set(error, "the module was linked from relocatable code, and has no PTX of its "
                             "own; build it without -rdc");
        return status;
    }
    if (starts_with(image, size, &container_magic))
        return read_container(image, size, architecture, ptx, error);
    if (starts_with(image, size, ELFMAG))
        return no_ptx(error, "the module is a cubin, which has no PTX", architecture);
    if (looks_like_text(image, size))
        return copy_text(image, size, ptx, error);
    return invalid(error, "the module is not a fatbin, a cubin or PTX text");
}
