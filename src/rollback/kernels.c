#include "rollback/kernels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/pointer_map.h"
#include "passes/kernel_name.h"
#include "report/ledger.h"
#include "rollback/discovery.h"

#define NOTE_START "\n// "

struct code {
    void *handle;
    CUcontext context; /* of a module; NULL for a library, which is in every context */
    bool was_armed;
    const char *notes;
    unsigned long serial; /* backups have been given to those up to their `code_armed` */
};

static struct pointer_map codes;
static struct pointer_map kernels; /* by CUfunction */
static unsigned long last_serial;

bool kernels_add_code(void *handle, bool is_library, const char *text, struct error *error)
{
    struct code *code = malloc(sizeof *code);
    if (!code || !pointer_map_add(&codes, handle, code)) {
        free(code);
        return error_set(error, "out of memory");
    }
    *code =
        (struct code){.handle = handle, .notes = strstr(text, NOTES_MARK), .serial = ++last_serial};
    struct backups *backups;
    return is_library ||
           (DRIVER_CALL(error, cuCtxGetCurrent, &code->context) && kernels_arm(&backups, error));
}

/* The driver uses handles again. */
void kernels_forget_code(const void *handle)
{
    free(pointer_map_take(&codes, handle));
    pointer_map_clear(&kernels, free);
}

struct arming {
    const struct backups *backups;
    struct error *error;
};

/* A module that has had other backups ended with its context. */
static bool arm(void *value, void *argument)
{
    struct code *code = value;
    const struct arming *arming = argument;
    const struct backups *backups = arming->backups;
    if (code->serial <= backups->code_armed ||
        (code->context && (code->context != backups->context || code->was_armed)))
        return true;
    CUdeviceptr symbol;
    code->was_armed = true;
    return (code->context ? DRIVER_CALL(arming->error, cuModuleGetGlobal_v2, &symbol, NULL,
                                        code->handle, BACKUPS_SYMBOL)
                          : DRIVER_CALL(arming->error, cuLibraryGetGlobal, &symbol, NULL,
                                        code->handle, BACKUPS_SYMBOL)) &&
           driver_write(symbol, &backups->pool, sizeof backups->pool, arming->error);
}

bool kernels_arm(struct backups **backups, struct error *error)
{
    *backups = codes.entries ? backups_get(error) : NULL;
    if (!*backups || (*backups)->code_armed == last_serial)
        return *backups || !codes.entries;
    if ((*backups)->code_armed == 0) /* a context may have ended, and its functions with it */
        pointer_map_clear(&kernels, free);
    if (!pointer_map_all(&codes, arm, &(struct arming){*backups, error}))
        return false;
    (*backups)->code_armed = last_serial;
    return true;
}

struct search {
    CUmodule module;
    const char *symbol;
    const char *note;
};

static bool lacks_note(void *value, void *argument)
{
    const struct code *code = value;
    struct search *search = argument;
    const size_t length = strlen(search->symbol);
    for (const char *line = code->notes; (line = strstr(line, NOTE_START)); line++) {
        const char *symbol = strchrnul(line + strlen(NOTE_START), ' ');
        if (!*symbol || strncmp(symbol + 1, search->symbol, length) != 0 ||
            symbol[1 + length] != ' ')
            continue;
        CUmodule module = code->handle;
        if ((code->context || cuda.cuLibraryGetModule(&module, code->handle) == CUDA_SUCCESS) &&
            module == search->module)
            search->note = line + strlen(NOTE_START);
    }
    return !search->note;
}

static CUfunction twin_of(const struct search *search, const char *suffix)
{
    char name[strlen(search->symbol) + strlen(suffix) + 1];
    snprintf(name, sizeof name, "%s%s", search->symbol, suffix);
    CUfunction twin = NULL;
    return cuda.cuModuleGetFunction(&twin, search->module, name) == CUDA_SUCCESS ? twin : NULL;
}

static void read_note(struct kernel *kernel, const struct search *search)
{
    struct ledger_kernel *record = kernel->record;
    char *at = strchr(strchr(search->note, ' ') + 1, ' ');
    kernel->status = search->note[0] == 'p'   ? KERNEL_PROTECTED
                     : search->note[0] == 'r' ? KERNEL_REFUSED
                                              : KERNEL_UNPROTECTED;
    if (kernel->status == KERNEL_PROTECTED) {
        snprintf(record->detector, sizeof record->detector, "%s",
                 detector_names[strtoul(at, &at, 10) % DETECT_BY_KERNEL]);
        record->checkpoints = (uint32_t)strtoul(at, &at, 10);
        kernel->logs = (enum log_use)strtoul(at, &at, 10);
        kernel->read = strtoull(at, &at, 16);
        kernel->written = strtoull(at, &at, 16);
        kernel->deferred = strtoull(at, &at, 16);
        kernel->thread_bytes[0] = strtoul(at, &at, 10);
        kernel->thread_bytes[1] = strtoul(at, &at, 10);
        kernel->unlogged = twin_of(search, UNLOGGED_SUFFIX);
        kernel->unprotected = twin_of(search, UNPROTECTED_SUFFIX);
    }
    at += *at == ' ';
    snprintf(record->remark, sizeof record->remark, "%.*s", (int)strcspn(at, "\n"), at);
}

/* Says once what the user might not expect of a kernel. */
static void publish(struct kernel *kernel)
{
    struct ledger_rollback *ledger = &ledger_own_entry()->rollback;
    const struct ledger_kernel *own = &kernel->own_record;
    for (unsigned i = 0; i < ledger->kernel_count && i < LEDGER_KERNELS_KEPT; i++) {
        if (memcmp(&ledger->kernels[i], own, offsetof(struct ledger_kernel, launches)) == 0) {
            kernel->record = &ledger->kernels[i];
            return;
        }
    }
    if (ledger->kernel_count++ >= LEDGER_KERNELS_KEPT)
        return;
    kernel->record = &ledger->kernels[ledger->kernel_count - 1];
    *kernel->record = *own;
    if (own->remark[0] && kernel->status != KERNEL_REFUSED)
        log_message("kernel %s%s: %s", own->name, own->detector[0] ? "" : " is not protected",
                    own->remark);
}

static void describe(struct kernel *kernel)
{
    struct search search = {0};
    if (cuda.cuFuncGetName(&search.symbol, kernel->function) != CUDA_SUCCESS ||
        cuda.cuFuncGetModule(&search.module, kernel->function) != CUDA_SUCCESS)
        return;
    struct ledger_kernel *record = kernel->record;
    snprintf(record->name, sizeof record->name, "%.255s", kernel_name_of(search.symbol).text);
    pointer_map_all(&codes, lacks_note, &search);
    if (search.note)
        read_note(kernel, &search);
    else if (rollback_options()->scope == CHECKPOINT_AUTO &&
             strncmp(search.symbol, "cushion_", strlen("cushion_")) != 0) /* those are our checks */
        snprintf(record->remark, sizeof record->remark,
                 "its module has no PTX that Cushion can rewrite for this GPU");
    else
        return;
    publish(kernel);
}

struct kernel *kernels_find(CUfunction handle)
{
    struct kernel *kernel = pointer_map_get(&kernels, handle);
    CUfunction function = handle;
    const char *name;
    if (!kernel && cuda.cuKernelGetName(&name, (CUkernel)handle) == CUDA_SUCCESS) {
        if (cuda.cuKernelGetFunction(&function, (CUkernel)handle) != CUDA_SUCCESS)
            return NULL;
        kernel = pointer_map_get(&kernels, function);
    }
    if (kernel)
        return kernel;
    kernel = calloc(1, sizeof *kernel);
    if (!kernel || !pointer_map_add(&kernels, function, kernel)) {
        free(kernel);
        return NULL;
    }
    kernel->function = function;
    kernel->record = &kernel->own_record;
    describe(kernel);
    return kernel;
}
