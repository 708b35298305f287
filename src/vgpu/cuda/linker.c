/* A module may declare a name external both before and after defining it, so linking is printing
 * one unit after another, less repeated weak definitions, and with clashing private names changed.
 */
#include "vgpu/cuda/linker.h"

#include <fatbinary_section.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "ptx/ir.h"

enum {
    UNIT_LIMIT = 4096
};

struct linker {
    struct ptx_module **modules;
    size_t count;
    FILE *out;
    struct error *error;
};

bool link_units_add(struct link_units *units, struct image_ptx unit, struct error *error)
{
    bool fits = units->count < UNIT_LIMIT && units->text_size + unit.size <= PTX_MAX_TEXT;
    struct image_ptx *larger = fits ? reallocarray(units->at, units->count + 1, sizeof unit) : NULL;
    if (!larger) {
        free(unit.text);
        return fits ? error_set(error, "no memory to link")
                    : error_set(error, "a link takes at most %d units and %d MiB of PTX",
                                UNIT_LIMIT, PTX_MAX_TEXT >> 20);
    }
    units->at = larger;
    units->at[units->count++] = unit;
    units->text_size += unit.size;
    return true;
}

void link_units_free(struct link_units *units)
{
    for (size_t i = 0; i < units->count; i++)
        free(units->at[i].text);
    free(units->at);
    *units = (struct link_units){0};
}

/* False if the module has no such name. */
static bool find_linkage(const struct ptx_module *module, const char *name,
                         enum ptx_linkage *linkage)
{
    const struct ptx_function *function = ptx_find_function(module, name);
    const struct ptx_variable *variable = ptx_find_variable(module, name);
    if (function || variable)
        *linkage = function ? function->linkage : variable->linkage;
    return function || variable;
}

/* A private name is kept by the first unit that has it, unless it is public in another. */
static bool must_rename(const struct linker *linker, size_t unit, const char *name)
{
    enum ptx_linkage linkage;
    if (!find_linkage(linker->modules[unit], name, &linkage) || linkage != PTX_LINK_INTERNAL)
        return false;
    for (size_t other = 0; other < linker->count; other++) {
        if (find_linkage(linker->modules[other], name, &linkage) &&
            (other < unit || linkage != PTX_LINK_INTERNAL))
            return true;
    }
    return false;
}

static bool is_public(enum ptx_linkage linkage)
{
    return linkage != PTX_LINK_INTERNAL && linkage != PTX_LINK_EXTERN;
}

/* A strong definition that comes second is kept, for the parser to refuse. */
static bool repeats_weakly(const struct linker *linker, size_t unit, const char *name,
                           enum ptx_linkage linkage)
{
    if (linkage != PTX_LINK_WEAK && linkage != PTX_LINK_COMMON)
        return false;
    for (size_t earlier = 0; earlier < unit; earlier++) {
        if (find_linkage(linker->modules[earlier], name, &linkage) && is_public(linkage))
            return true;
    }
    return false;
}

static bool is_needed(const struct linker *linker, size_t unit, const struct ptx_statement *at)
{
    if (at->kind == PTX_DIRECTIVE)
        return strncmp(at->text, ".alias", strlen(".alias")) == 0;
    if (at->kind == PTX_DEFINITION)
        return !repeats_weakly(linker, unit, at->function->name, at->function->linkage);
    return at->kind != PTX_DECLARATION || !at->variable ||
           !repeats_weakly(linker, unit, at->variable->name, at->variable->linkage);
}

static void drop_unneeded(const struct linker *linker, size_t unit)
{
    for (struct ptx_statement **link = &linker->modules[unit]->statements.first; *link;) {
        if (is_needed(linker, unit, *link))
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
}

/* Dots count as letters, so that no part of a mnemonic passes for a name. */
static bool put_unit(const struct linker *linker, size_t unit)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$%.";
    drop_unneeded(linker, unit);
    char *text = ptx_print(linker->modules[unit], NULL, linker->error);
    if (!text)
        return false;
    for (char *word = text; *word;) {
        char *end = word + MAX(strspn(word, letters), 1), next = *end;
        *end = '\0';
        fputs(word, linker->out);
        if (must_rename(linker, unit, word))
            fprintf(linker->out, "$unit%zu", unit);
        *end = next;
        word = end;
    }
    free(text);
    return true;
}

static bool put_units(struct linker *linker, const struct link_units *units)
{
    unsigned version = 0, architecture = 0;
    for (size_t i = 0; i < units->count; i++) {
        struct ptx_module *module =
            ptx_parse(units->at[i].text, units->at[i].size + 1, linker->error);
        if (!module)
            return error_wrap(linker->error, "unit %zu of the link", i + 1);
        linker->modules[linker->count++] = module;
        version = MAX(version, module->version);
        architecture = MAX(architecture, module->architecture);
    }
    fprintf(linker->out, ".version %u.%u\n.target sm_%u\n.address_size 64\n", version / 10,
            version % 10, architecture);
    for (size_t i = 0; i < units->count; i++) {
        if (!put_unit(linker, i))
            return false;
    }
    return true;
}

bool link_units_join(const struct link_units *units, struct image_ptx *linked, struct error *error)
{
    *linked = (struct image_ptx){0};
    error_set(error, "no memory to link"); /* unless something says more */
    if (units->count == 1) {               /* as it is, so that it keeps its line numbers */
        *linked = (struct image_ptx){.text = strdup(units->at->text), .size = units->at->size};
        return linked->text;
    }
    struct linker linker = {
        .modules = (struct ptx_module **)calloc(units->count + 1, sizeof(struct ptx_module *)),
        .out = open_memstream(&linked->text, &linked->size),
        .error = error};
    bool joined = linker.modules && linker.out && put_units(&linker, units) && !ferror(linker.out);
    joined &= linker.out && fclose(linker.out) == 0;
    for (size_t i = 0; i < linker.count; i++)
        ptx_free(linker.modules[i]);
    free((void *)linker.modules);
    if (!joined) {
        free(linked->text);
        *linked = (struct image_ptx){0};
    }
    return joined;
}

enum image_status image_extract_linked_ptx(const void *image, size_t size, unsigned architecture,
                                           struct image_ptx *ptx, struct error *error)
{
    enum image_status status = image_extract_ptx(image, size, architecture, ptx, error);
    __fatBinC_Wrapper_t wrapper = {0};
    if (status == IMAGE_NO_PTX && size == IMAGE_SIZE_UNKNOWN)
        memcpy(&wrapper, image, sizeof wrapper); /* fatbins and cubins are longer */
    if (wrapper.magic != FATBINC_MAGIC || wrapper.version != FATBINC_LINK_VERSION ||
        !wrapper.filename_or_fatbins)
        return status;

    struct link_units units = {0};
    for (const void *const *fatbin = (const void *const *)wrapper.filename_or_fatbins; *fatbin;
         fatbin++) {
        struct image_ptx unit;
        status = image_extract_ptx(*fatbin, size, architecture, &unit, error);
        if (status == IMAGE_HAS_PTX && !link_units_add(&units, unit, error))
            status = IMAGE_INVALID;
        if (status != IMAGE_HAS_PTX)
            break;
    }
    /* NVIDIA's device runtime has PTX only for the newest GPUs. */
    if (status == IMAGE_NO_PTX && units.count)
        error_set(
            error,
            "a linked unit has no PTX for sm_%u: either the program uses dynamic parallelism, "
            "which is not supported, or that unit needs nvcc -arch=sm_%u",
            architecture, architecture);
    if (status == IMAGE_HAS_PTX && !link_units_join(&units, ptx, error))
        status = IMAGE_INVALID;
    link_units_free(&units);
    return status;
}
