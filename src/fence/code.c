#include "fence/code.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "fence/fence.h"

/* A handle whose code is in the card's primary context. */
struct code {
    const void *owner; /* its library or module, which has an entry too */
    bool in_library;
    bool examined;
    bool launches_grids;
    unsigned cluster_size;
};

static struct code *remember(struct card *card, const void *handle, const void *owner,
                             bool in_library)
{
    struct code *code = malloc(sizeof *code);
    if (!code || !pointer_map_add(&card->code, handle, code)) {
        free(code);
        return NULL;
    }
    *code = (struct code){.owner = owner, .in_library = in_library};
    return code;
}

static bool load_library(struct card *card, CUlibrary library, struct error *error)
{
    if (pointer_map_get(&card->code, library))
        return true;
    struct driver_visit visit;
    if (!driver_enter(&visit, card->steering.primary, error))
        return false;
    CUmodule module;
    cards_begin_doubt();
    const CUresult result = cuda.cuLibraryGetModule(&module, library);
    cards_end_doubt();
    driver_leave(&visit);
    /* A library with no code for this GPU is the program's trouble, and its own call will say so.
     */
    if (result == CUDA_SUCCESS)
        remember(card, library, library, true);
    return true;
}

/* A function can only come from a module that is loaded, but perhaps not by a call that we saw. */
static void note_module(struct card *card, CUmodule module)
{
    if (pointer_map_get(&card->code, module))
        return;
    cards_begin_doubt();
    cards_end_doubt();
    remember(card, module, module, false);
}

/* `*code` stays NULL when the driver cannot use the handle either. */
static bool find_or_load(struct card *card, void *kernel, struct code **code, struct error *error)
{
    *code = pointer_map_get(&card->code, kernel);
    if (*code || !kernel)
        return true;
    CUlibrary library;
    CUmodule module;
    if (cuda.cuKernelGetLibrary(&library, kernel) == CUDA_SUCCESS) {
        if (!load_library(card, library, error))
            return false;
        if (!pointer_map_get(&card->code, library))
            return true;
        *code = remember(card, kernel, library, true);
    } else if (cuda.cuFuncGetModule(&module, kernel) == CUDA_SUCCESS) {
        note_module(card, module);
        *code = remember(card, kernel, module, false);
    } else {
        return error_set(error, "the driver knows it neither as a kernel nor as a function");
    }
    return *code || error_set(error, "out of memory");
}

/* Until there is a partition there is nothing to widen, and its first proof will see everything. */
static struct card *lock_if_steering(CUdevice device)
{
    if (!fence_is_up() ||
        (device == CURRENT_DEVICE && cuda.cuCtxGetDevice(&device) != CUDA_SUCCESS))
        return NULL;
    struct card *card = card_of_device(device);
    if (!card || !card->fenced)
        return NULL;
    pthread_mutex_lock(&card->lock);
    if (card->steering.primary)
        return card;
    pthread_mutex_unlock(&card->lock);
    return NULL;
}

void code_will_use_library(CUlibrary library)
{
    struct card *card = library ? lock_if_steering(CURRENT_DEVICE) : NULL;
    if (!card)
        return;
    struct error ignored;
    load_library(card, library, &ignored);
    pthread_mutex_unlock(&card->lock);
}

void code_load(struct card *card, void *kernel)
{
    struct code *code;
    struct error ignored;
    if (card->steering.primary)
        find_or_load(card, kernel, &code, &ignored);
}

void code_will_use_kernel(void *kernel, CUdevice device)
{
    struct card *card = kernel ? lock_if_steering(device) : NULL;
    if (!card)
        return;
    code_load(card, kernel);
    pthread_mutex_unlock(&card->lock);
}

void code_will_use_node(CUkernel kernel, CUcontext context)
{
    const struct card *card = kernel && fence_is_up() ? card_of_context(context) : NULL;
    code_will_use_kernel(kernel, card ? card->device : CURRENT_DEVICE);
}

struct unloading {
    const void *owner;
    bool is_library;
};

static bool free_if_unloading(void *value, const void *argument)
{
    const struct unloading *unloading = argument;
    struct code *code = value;
    /* A library's functions are filed under its module, so it takes all of those with it. */
    const bool goes =
        code->owner == unloading->owner || (unloading->is_library && !code->in_library);
    if (goes)
        free(code);
    return goes;
}

void code_forget(const void *module_or_library)
{
    struct card *card;
    for (CUdevice device = 0; (card = card_of_device(device)); device++) {
        pthread_mutex_lock(&card->lock);
        const struct code *owner = pointer_map_get(&card->code, module_or_library);
        const struct unloading unloading = {module_or_library, !owner || owner->in_library};
        pointer_map_drop_if(&card->code, free_if_unloading, &unloading);
        remapper_forget_code(&card->remapper);
        pthread_mutex_unlock(&card->lock);
    }
}

static bool may_link_device_runtime(CUfunction function)
{
    CUmodule module;
    CUdeviceptr address;
    return cuda.cuFuncGetModule(&module, function) != CUDA_SUCCESS ||
           cuda.cuModuleGetGlobal_v2(&address, NULL, module, "__CNPRT_VERSION_NUMBER__") !=
               CUDA_ERROR_NOT_FOUND;
}

static bool graph_of_one(CUgraph *graph, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    CUgraphNode node;
    return cuda.cuGraphCreate(graph, 0) == CUDA_SUCCESS &&
           cuda.cuGraphAddKernelNode_v2(&node, *graph, NULL, 0, kernel) == CUDA_SUCCESS;
}

/* No attribute says whether a kernel uses dynamic parallelism, but the driver will not update a
 * graph from a kernel that does not to one that does. Asking runs nothing. */
static bool is_as_plain_as_the_probe(struct probe *probe, CUfunction function,
                                     const struct kernel_call *call, const unsigned *grid)
{
    const CUlaunchConfig *shape = call->config;
    unsigned limit = 0;
    const CUDA_KERNEL_NODE_PARAMS plain = {
        probe->kernel, 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]){&probe->reached, &limit}};
    const CUDA_KERNEL_NODE_PARAMS asked = {function,
                                           grid[0],
                                           grid[1],
                                           grid[2],
                                           shape->blockDimX,
                                           shape->blockDimY,
                                           shape->blockDimZ,
                                           .kernelParams = call->arguments,
                                           .extra = call->extra};
    CUgraph graphs[2] = {NULL, NULL};
    CUgraphExec exec = NULL;
    CUgraphExecUpdateResultInfo outcome;
    const bool updated = graph_of_one(&graphs[0], &plain) && graph_of_one(&graphs[1], &asked) &&
                         cuda.cuGraphInstantiateWithFlags(&exec, graphs[0], 0) == CUDA_SUCCESS &&
                         cuda.cuGraphExecUpdate_v2(exec, graphs[1], &outcome) == CUDA_SUCCESS;
    if (exec)
        cuda.cuGraphExecDestroy(exec);
    for (size_t i = 0; i < COUNT_OF(graphs); i++)
        if (graphs[i])
            cuda.cuGraphDestroy(graphs[i]);
    return updated;
}

static bool examine(struct card *card, struct code *code, const struct kernel_call *call,
                    struct error *error)
{
    CUfunction function = call->function;
    if (code->in_library && !DRIVER_CALL(error, cuKernelGetFunction, &function, (CUkernel)function))
        return false;
    static const CUfunction_attribute cluster_axes[] = {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
                                                        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
                                                        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH};
    unsigned cluster[COUNT_OF(cluster_axes)];
    for (size_t axis = 0; axis < COUNT_OF(cluster_axes); axis++) {
        int blocks = 0;
        cuda.cuFuncGetAttribute(&blocks, cluster_axes[axis], function);
        cluster[axis] = blocks > 0 ? (unsigned)blocks : 1;
    }
    code->launches_grids =
        may_link_device_runtime(function) &&
        !is_as_plain_as_the_probe(&card->steering.survey.probe, function, call, cluster);
    code->cluster_size = cluster[0] * cluster[1] * cluster[2];
    code->examined = true;
    return true;
}

bool code_admit(struct card *card, const struct kernel_call *call, unsigned *cluster_size,
                struct error *error)
{
    struct code *code;
    *cluster_size = 1;
    if (!find_or_load(card, call->function, &code, error))
        return false;
    if (!code)
        return true;
    if (!code->examined) {
        struct driver_visit visit;
        if (!driver_enter(&visit, card->steering.primary, error))
            return false;
        const bool examined = examine(card, code, call, error);
        driver_leave(&visit);
        if (!examined)
            return false;
    }
    *cluster_size = code->cluster_size;
    return !code->launches_grids ||
           error_set(error,
                     "it uses dynamic parallelism, and grids launched from the GPU run on "
                     "every SM, bad SM %s included",
                     smset_format(&card->bad).text);
}

struct kernel_label code_label(CUfunction function)
{
    const char *name = NULL;
    if (cuda.cuFuncGetName(&name, function) != CUDA_SUCCESS)
        cuda.cuKernelGetName(&name, (CUkernel)function);
    struct kernel_label label;
    snprintf(label.text, sizeof label.text, "kernel %s", name ? name : "without a name");
    return label;
}
