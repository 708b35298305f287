/* Runs the passes over a module, or finds what they made of it before. */
#include "passes/rewrite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "passes/block_traits.h"
#include "passes/cache.h"
#include "passes/remap.h"

extern const char rewriter_digest[];

static const struct cache cache = {"ptx", 256 << 20};

/* A cached value is PTX, or this mark and the reason why there is none. */
static const char nothing_mark = '!';

static void put_fault(FILE *key, const struct fault *fault)
{
    const uint64_t numbers[] = {fault->unit,     fault->damage,  fault->mask,
                                fault->lanes,    fault->seed,    fault->count,
                                fault->after_ns, fault->pattern, fault->pattern_mask};
    fwrite(numbers, sizeof numbers, 1, key);
    fwrite(&fault->rate, sizeof fault->rate, 1, key);
    fwrite(&fault->sms, sizeof fault->sms, 1, key);
    fwrite(fault->kernel, strlen(fault->kernel) + 1, 1, key);
}

/* Everything that the result depends on. Returns malloc'ed bytes, or NULL. */
static char *make_key(const struct image_ptx *source, const struct rewrite_options *options,
                      size_t *size)
{
    char *bytes = NULL;
    FILE *key = open_memstream(&bytes, size);
    if (!key)
        return NULL;
    const struct fault_list *faults = options->injection.faults;
    const unsigned fault_count = faults ? faults->count : 0;
    fprintf(key, "%s %d %d %u %u\n", rewriter_digest, options->remaps, options->injection.real_card,
            fault_count, options->kernel_count);
    fprintf(key, "%d %d\n", options->checkpointing.scope, options->checkpointing.detector);
    for (unsigned i = 0; i < fault_count; i++)
        put_fault(key, &faults->faults[i]);
    for (unsigned i = 0; i < options->kernel_count; i++)
        fprintf(key, "%s %u\n", options->kernels[i].kernel, options->kernels[i].registers);
    const bool complete = fwrite(source->text, 1, source->size, key) == source->size;
    if (fclose(key) == 0 && complete)
        return bytes;
    free(bytes);
    return NULL;
}

static bool is_provided_by_driver(const char *function)
{
    return !strcmp(function, "vprintf") || !strcmp(function, "malloc") ||
           !strcmp(function, "free") || !strcmp(function, "__assertfail") ||
           !strncmp(function, "__cuda_syscall", strlen("__cuda_syscall"));
}

/* Rewritten text is loaded alone, so it cannot rely on the device linker. */
static bool stands_alone(const struct ptx_module *module, struct error *error)
{
    const char *missing = NULL;
    for (const struct ptx_function *function = module->functions; function;
         function = function->next)
        if (function->linkage == PTX_LINK_EXTERN && !function->is_defined &&
            !is_provided_by_driver(function->name))
            missing = function->name;
    for (const struct ptx_variable *variable = module->variables; variable;
         variable = variable->next)
        if (variable->linkage == PTX_LINK_EXTERN && variable->space != PTX_SPACE_SHARED)
            missing = variable->name;
    return !missing ||
           error_set(error, "the module needs %.200s from another; build it without -rdc", missing);
}

static enum pass_result after(enum pass_result earlier, enum pass_result later)
{
    return later == PASS_NOTHING_TO_DO ? earlier : later;
}

/* Checkpoints come first, so that no rollback restores the injector's state and repeats a fault.
 * Remapping comes last, so that a twin has its kernel's faults and limits. */
static enum pass_result transform(struct ptx_module *module, const struct rewrite_options *options,
                                  struct error *error)
{
    for (unsigned i = 0; i < options->kernel_count; i++)
        hold_occupancy(module, &options->kernels[i]);
    enum pass_result result = PASS_NOTHING_TO_DO;
    if (options->checkpointing.scope != CHECKPOINT_OFF)
        result = add_checkpoints(module, &options->checkpointing, error);
    if (result == PASS_FAILED)
        return result;
    uint32_t *traits = options->remaps ? find_block_traits(module) : NULL;
    if (options->remaps && !traits) {
        error_set(error, "out of memory for the PTX");
        return PASS_FAILED;
    }
    if (options->injection.faults)
        result = after(result, inject_faults(module, &options->injection, error));
    if (options->remaps && result != PASS_FAILED)
        result = after(result, remap_blocks(module, traits, error));
    free(traits);
    return result;
}

static enum pass_result run_passes(const struct image_ptx *source,
                                   const struct rewrite_options *options,
                                   struct image_ptx *rewritten, struct error *error)
{
    struct ptx_module *module = ptx_parse(source->text, source->size + 1, error);
    if (!module)
        return PASS_FAILED;
    enum pass_result result = PASS_NOTHING_TO_DO;
    if (stands_alone(module, error))
        result = transform(module, options, error);
    if (result == PASS_CHANGED) {
        rewritten->text = ptx_print(module, &rewritten->size, error);
        result = rewritten->text ? PASS_CHANGED : PASS_FAILED;
    }
    ptx_free(module);
    return result;
}

static enum pass_result recall_or_run(const struct image_ptx *source, struct bytes key,
                                      const struct rewrite_options *options,
                                      struct image_ptx *rewritten, struct error *error)
{
    struct image_ptx cached;
    cached.text = cache_load(&cache, key, &cached.size);
    if (cached.text && cached.text[0] != nothing_mark) {
        *rewritten = cached;
        return PASS_CHANGED;
    }
    if (cached.text) {
        error_set(error, "%s", cached.text + 1);
        free(cached.text);
        return PASS_NOTHING_TO_DO;
    }

    const enum pass_result result = run_passes(source, options, rewritten, error);
    if (result == PASS_CHANGED)
        cache_store(&cache, key, (struct bytes){rewritten->text, rewritten->size});
    if (result == PASS_NOTHING_TO_DO) {
        char reason[1 + sizeof error->message];
        const int length = snprintf(reason, sizeof reason, "%c%s", nothing_mark, error->message);
        cache_store(&cache, key, (struct bytes){reason, (size_t)length});
    }
    return result;
}

/* Code under `#if __CUDA_ARCH__` can be missing from older PTX, and would silently not run. */
static bool is_what_would_run(const struct image_ptx *source, const void *image, size_t size,
                              const unsigned *others, struct error *error)
{
    bool same = !source->is_superseded;
    for (; same && others && *others; others++) {
        struct image_ptx other;
        same = image_extract_ptx(image, size, *others, &other, error) == IMAGE_HAS_PTX &&
               !other.is_superseded && strcmp(other.text, source->text) == 0;
        free(other.text);
    }
    return same ||
           error_set(error, "its PTX is not for the same target as the code that would run");
}

enum pass_result rewrite_module(const void *image, size_t size,
                                const struct rewrite_options *options, struct image_ptx *rewritten,
                                struct error *error)
{
    *rewritten = (struct image_ptx){0};
    struct image_ptx source;
    const enum image_status status =
        image_extract_ptx(image, size, options->architecture, &source, error);
    enum pass_result result = status == IMAGE_NO_PTX ? PASS_NOTHING_TO_DO : PASS_FAILED;
    if (status == IMAGE_HAS_PTX && options->remaps && !options->injection.faults &&
        !is_what_would_run(&source, image, size, options->other_architectures, error)) {
        result = PASS_NOTHING_TO_DO;
    } else if (status == IMAGE_HAS_PTX) {
        size_t key_size = 0;
        char *key = make_key(&source, options, &key_size);
        if (key)
            result =
                recall_or_run(&source, (struct bytes){key, key_size}, options, rewritten, error);
        else
            error_set(error, "out of memory for the PTX");
        free(key);
    }
    free(source.text);
    if (result == PASS_NOTHING_TO_DO) {
        const struct error reason = *error;
        error_set(error, "nothing to instrument, because %s", reason.message);
    }
    return result;
}
