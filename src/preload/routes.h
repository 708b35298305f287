/* What happens to each kind of call in driver/calls.def. A route is an expression that gives the
 * call's result. It sees the call's parameters by name, and is passed:
 *   name      the call, for messages
 *   forward   an expression that makes the call, with the parameters as they then stand */
#pragma once

#include "energy/window.h"
#include "fence/contexts.h"
#include "fence/fence.h"
#include "fence/graphs.h"
#include "fence/launch.h"
#include "fence/work.h"
#include "gemm/lifeline.h"
#include "gemm/verifier.h"
#include "inject/modules.h"
#include "preload/imports.h"
#include "preload/loading.h"
#include "preload/lookup.h"
#include "preload/unlisted.h"
#include "remap/turn.h"
#include "rollback/launch.h"

#define OR_DEFAULT(stream) ((stream) ? (CUstream)(stream) : null_stream)

/* Evaluates to `then` if `first` succeeds, and otherwise to the failure. */
#define AND_THEN(first, then)                                                                      \
    ({                                                                                             \
        const CUresult first_ = (first);                                                           \
        first_ != CUDA_SUCCESS ? first_ : (then);                                                  \
    })

/* Evaluates `work`, which adds to the stream, between two whole launches of other threads. */
#define IN_TURN(stream, work)                                                                      \
    ({                                                                                             \
        struct turn turn_;                                                                         \
        const bool takes_turn_ =                                                                   \
            fence_state == FENCE_UP && fence_mode_has_rounds(fence_options.mode);                  \
        if (takes_turn_)                                                                           \
            turn_take(&turn_, stream);                                                             \
        const CUresult worked_ = (work);                                                           \
        if (takes_turn_)                                                                           \
            turn_end(&turn_);                                                                      \
        worked_;                                                                                   \
    })

#define IF_CHECKPOINTS(action)                                                                     \
    (atomic_load_explicit(&rollback_is_active, memory_order_relaxed) ? (action) : CUDA_SUCCESS)

/* `node` is any version of a kernel node's parameters that has `kern`. */
#define PREPARE_NODE(node)                                                                         \
    IF_CHECKPOINTS(rollback_prepare_node(                                                          \
        &(struct kernel_call){(node)->func ? (node)->func : (CUfunction)(node)->kern,              \
                              &(CUlaunchConfig){.sharedMemBytes = (node)->sharedMemBytes},         \
                              (node)->kernelParams, (node)->extra}))

/* A plugin may have been loaded since the last look, and have used a call that we do not see. */
static inline void check_late_imports(void)
{
    if (fence_state == FENCE_UP)
        imports_check();
}

#define ROUTE_PASS(name, forward, ...) (forward)

/* The program comes first: verification gives up its memory. */
#define ROUTE_ALLOCATE(name, forward, ...)                                                         \
    ({                                                                                             \
        const CUresult allocated_ = (forward);                                                     \
        allocated_ == CUDA_ERROR_OUT_OF_MEMORY &&verifier_give_back_memory() ? (forward)           \
                                                                             : allocated_;         \
    })
#define ROUTE_ALLOCATE_IN_STREAM(name, forward, ...)                                               \
    ROUTE_ALLOCATE(name, ROUTE_IN_STREAM(name, forward))

/* Start-up and discovery */

#define ROUTE_INIT(name, forward, ...) AND_THEN(forward, (imports_check(), fence_verdict()))
#define ROUTE_LOOKUP(name, forward, ...)                                                           \
    AND_THEN(forward, lookup_answer(symbol, address, version, flags))

#define ROUTE_PRIVATE_TABLE(name, forward, ...) (unlisted_note_table(id), forward)

/* Contexts and streams */

#define ROUTE_IN_STREAM(name, forward, ...)                                                        \
    fence_after_stream_call(IN_TURN(OR_DEFAULT(stream), forward))
#define ROUTE_CONTEXT_CREATE(name, forward, restricted, ...)                                       \
    (window_note_context(), context_needs_alias(device)                                            \
                                ? context_create_alias(context, flags, device, restricted)         \
                                : (forward))
#define ROUTE_CONTEXT_DESTROY(name, forward, ...)                                                  \
    (verifier_context_will_end(context), context && context_is_alias(context)                      \
                                             ? context_destroy_alias(context)                      \
                                             : (context_forget(context), forward))
#define ROUTE_GREEN_DESTROY(name, forward, ...)                                                    \
    (verifier_green_will_end(green), context_forget_green(green), forward)
#define ROUTE_PRIMARY_RETAIN(name, forward, ...)                                                   \
    AND_THEN(forward, (primary_retained(device, *context),                                         \
                       verifier_primary_retained(device, *context), CUDA_SUCCESS))
#define ROUTE_PRIMARY_RELEASE(name, forward, ...)                                                  \
    (verifier_primary_will_release(device), primary_will_release(device), forward)
#define ROUTE_PRIMARY_RESET(name, forward, ...)                                                    \
    AND_THEN((verifier_primary_will_reset(device), primary_will_reset(device)), forward)
#define ROUTE_CONTEXT_ATTACH(name, forward, ...)                                                   \
    (context_is_alias(NULL) ? context_attach_alias(context) : (forward))
#define ROUTE_CAPTURE_BEGIN(name, forward, ...)                                                    \
    (verifier_capture_will_begin(), verifier_capture_begun(forward))
#define ROUTE_CAPTURE_END(name, forward, ...)                                                      \
    ({                                                                                             \
        const bool was_capturing_ = verifier_is_capturing(OR_DEFAULT(stream));                     \
        verifier_capture_ended(forward, was_capturing_, OR_DEFAULT(stream));                       \
    })
#define ROUTE_STREAM_FORGET(name, forward, ...) (stream_forget(OR_DEFAULT(stream)), forward)
#define ROUTE_STREAM_CHANGE(name, forward, ...)                                                    \
    AND_THEN(forward, (stream_changed(OR_DEFAULT(stream)), CUDA_SUCCESS))

/* Code */

#define ROUTE_LOAD(name, forward, kind, image, path, instead, ...)                                 \
    ({                                                                                             \
        struct rewritten rewritten;                                                                \
        imports_check();                                                                           \
        cards_begin_doubt();                                                                       \
        CUresult loaded_ = loading_begin(image, path, &rewritten);                                 \
        if (rewritten.text)                                                                        \
            loaded_ = loading_end_##kind(cuda.instead, kind, &rewritten);                          \
        if (loaded_ == CUDA_SUCCESS && !rewritten.text)                                            \
            loaded_ = (forward);                                                                   \
        cards_end_doubt();                                                                         \
        fence_after_stream_call(loaded_);                                                          \
    })
#define ROUTE_UNLOAD(name, forward, handle, ...)                                                   \
    ({                                                                                             \
        struct rewritten rewritten_ = loading_detach(handle);                                      \
        code_forget(handle);                                                                       \
        const CUresult unloaded_ = (forward);                                                      \
        loading_release(&rewritten_);                                                              \
        unloaded_;                                                                                 \
    })
#define ROUTE_USE_LIBRARY(name, forward, ...) (code_will_use_library(library), forward)
#define ROUTE_LIBRARY_VARIABLE(name, forward, ...)                                                 \
    AND_THEN(context_check_variables(), (code_will_use_library(library), forward))
#define ROUTE_USE_KERNEL(name, forward, kernel, device, ...)                                       \
    (code_will_use_kernel(kernel, device), forward)
#define ROUTE_KERNEL_NODE(name, forward, ...)                                                      \
    (lifelines_distrust(),                                                                         \
     code_will_use_node(params && !params->func ? params->kern : NULL,                             \
                        params ? params->ctx : NULL),                                              \
     AND_THEN(params ? PREPARE_NODE(params) : CUDA_SUCCESS, forward))

/* Launches */

/* True once a product's replay has made the launch, on the SMs that it chose. */
#define IS_CONFINED(api, config, arguments, stream, extra)                                         \
    (confinement &&                                                                                \
     confine_launch(&(struct kernel_call){function, config, arguments, extra},                     \
                    (api) == LAUNCH_PLAIN || (api) == LAUNCH_CONFIGURED, OR_DEFAULT(stream)))
#define FENCED_LAUNCH(forward, api, config, arguments, stream, extra)                              \
    AND_THEN(                                                                                      \
        (check_late_imports(), inject_arm_libraries())                                             \
            ?: IF_CHECKPOINTS(rollback_prepare(                                                    \
                   &function, &(struct kernel_call){function, config, arguments, extra},           \
                   OR_DEFAULT(stream))),                                                           \
        IS_CONFINED(api, config, arguments, stream, extra) ? CUDA_SUCCESS                          \
        : fence_is_up()                                                                            \
            ? IN_TURN(OR_DEFAULT(stream),                                                          \
                      fence_launch(api, &(struct kernel_call){function, config, arguments, extra}, \
                                   OR_DEFAULT(stream)))                                            \
            : fence_after_stream_call(forward))
#define SHAPE(gx, gy, gz, bx, by, bz, shared)                                                      \
    (&(CUlaunchConfig){gx, gy, gz, bx, by, bz, shared, NULL, NULL, 0})

#define ROUTE_LAUNCH(name, forward, api, extra, ...)                                               \
    FENCED_LAUNCH(forward, api, SHAPE(grid_x, grid_y, grid_z, block_x, block_y, block_z, shared),  \
                  arguments, stream, extra)
#define ROUTE_LAUNCH_EX(name, forward, ...)                                                        \
    (config ? FENCED_LAUNCH(forward, LAUNCH_CONFIGURED, config, arguments, config->hStream, extra) \
            : CUDA_ERROR_INVALID_VALUE)
#define ROUTE_LAUNCH_GRID(name, forward, width, height, stream, ...)                               \
    FENCED_LAUNCH(forward, LAUNCH_LEGACY_GRID, SHAPE(width, height, 1, 1, 1, 1, 0), NULL, stream,  \
                  NULL)
#define ROUTE_LAUNCH_MULTI_DEVICE(name, forward, ...)                                              \
    AND_THEN(fence_is_up() ? fence_check_multi_device(launches, count) : CUDA_SUCCESS,             \
             fence_after_stream_call(forward))
#define ROUTE_CLUSTER_QUERY(name, forward, ...)                                                    \
    ({                                                                                             \
        CUlaunchConfig fenced_;                                                                    \
        !fence_is_up() || !config ? (forward)                                                      \
                                  : (fenced_ = *config, config = &fenced_,                         \
                                     AND_THEN(fence_for_query(function, &fenced_), forward));      \
    })

/* Memsets and copies */

#define BEGIN_MEMORY(stream) (check_late_imports(), hop_begin(&hop_, stream, &work_))
#define ROUTE_MEMORY(name, forward, shape, ...)                                                    \
    ({                                                                                             \
        struct memory_work work_ = {name, shape, .blocking = false};                               \
        struct hop hop_;                                                                           \
        IN_TURN(OR_DEFAULT(stream),                                                                \
                AND_THEN(BEGIN_MEMORY(OR_DEFAULT(stream)),                                         \
                         work_.is_done ? CUDA_SUCCESS                                              \
                                       : (stream = hop_.stream, hop_end(&hop_, forward))));        \
    })
/* The details end with a comma, so the twin's stream follows them directly. */
#define ROUTE_BLOCKING(name, forward, shape, twin, ...)                                            \
    ({                                                                                             \
        struct memory_work work_ = {name, shape, .blocking = true};                                \
        struct hop hop_;                                                                           \
        IN_TURN(null_stream,                                                                       \
                AND_THEN(BEGIN_MEMORY(null_stream),                                                \
                         work_.is_done ? CUDA_SUCCESS                                              \
                         : !hop_.lane  ? hop_end(&hop_, forward)                                   \
                                       : hop_end_blocking(                                         \
                                             &hop_, cuda.twin(__VA_ARGS__ hop_.stream), &work_)));  \
    })

/* Their shapes */
#define FILL(pitch, width, height) transfer_fill(to, pitch, value, sizeof value, width, height)
#define COPY transfer_copy((CUdeviceptr)to, (CUdeviceptr)from, size)
#define COPY_2D transfer_copy_2d(copy)
#define COPY_3D transfer_copy_3d((const CUDA_MEMCPY3D *)copy) /* that for peers has its layout */
#define OTHER_COPY(destination, source, bytes)                                                     \
    ((struct transfer){{.address = (CUdeviceptr)(destination)},                                    \
                       {.address = (CUdeviceptr)(source)},                                         \
                       bytes,                                                                      \
                       1,                                                                          \
                       1,                                                                          \
                       .has_shape = false})
#define BATCH_BYTES(items, bytes_of)                                                               \
    ({                                                                                             \
        size_t sum_ = 0;                                                                           \
        for (size_t i_ = 0; (items) && i_ < count; i_++)                                           \
            sum_ += bytes_of((items)[i_]);                                                         \
        sum_;                                                                                      \
    })
#define AS_GIVEN(size) (size)
/* An element of an array counts as one byte. */
#define BYTES_OF_3D(copy) ((copy).extent.width * (copy).extent.height * (copy).extent.depth)

/* The address at one end (src or dst) of a 3-D batch's first copy. */
#define FIRST_END_OF(copies, end)                                                                  \
    ((copies) && count && (copies)->end.type == CU_MEMCPY_OPERAND_TYPE_POINTER                     \
         ? (copies)->end.op.ptr.ptr                                                                \
         : 0)

/* Copies between arrays and device memory have no twin with a stream, except as one row in 2-D. */
#define ROW_COPY(...) (&(CUDA_MEMCPY2D){__VA_ARGS__, .WidthInBytes = size, .Height = 1})
#define IN_ARRAY(end, array, offset)                                                               \
    .end##MemoryType = CU_MEMORYTYPE_ARRAY, .end##Array = (array), .end##XInBytes = (offset)
#define IN_DEVICE(end, address)                                                                    \
    .end##MemoryType = CU_MEMORYTYPE_DEVICE, .end##Device = (address), .end##Pitch = size

/* Graphs */

#define ROUTE_CONDITION_CREATE(name, forward, ...)                                                 \
    AND_THEN(placement_fence_condition(&context), forward)
#define ROUTE_NODE_ADD(name, forward, ...)                                                         \
    ({                                                                                             \
        CUcontext own_;                                                                            \
        AND_THEN((params && params->type == CU_GRAPH_NODE_TYPE_KERNEL                              \
                      ? (lifelines_distrust(), PREPARE_NODE(&params->kernel))                      \
                      : CUDA_SUCCESS)                                                              \
                     ?: placement_node_begin(params, &own_),                                       \
                 placement_node_end(forward, node, params, own_));                                 \
    })
#define ROUTE_INSTANTIATE(name, forward, flags, ...)                                               \
    ({                                                                                             \
        struct graph_change change_;                                                               \
        AND_THEN(graph_instantiate_begin(&change_, graph, flags),                                  \
                 graph_instantiate_end(&change_, fence_after_stream_call(forward), exec, graph,    \
                                       flags));                                                    \
    })
#define ROUTE_GRAPH_UPDATE(name, forward, ...)                                                     \
    ({                                                                                             \
        struct graph_change change_;                                                               \
        AND_THEN(graph_update_begin(&change_, &exec, graph),                                       \
                 graph_update_end(&change_, forward, graph));                                      \
    })
#define ROUTE_GRAPH_LAUNCH(name, forward, ...)                                                     \
    ({                                                                                             \
        struct graph *graph_ = NULL;                                                               \
        const CUresult armed_ = (check_late_imports(), inject_arm_libraries())                     \
                                    ?: IF_CHECKPOINTS(rollback_prepare_context());                 \
        IN_TURN(OR_DEFAULT(stream),                                                                \
                AND_THEN(armed_ ? armed_ : graph_launch_begin(&graph_, &exec, OR_DEFAULT(stream)), \
                         graph_launch_end(fence_after_stream_call(forward), graph_,                \
                                          OR_DEFAULT(stream))));                                   \
    })
#define ROUTE_GRAPH_DESTROY(name, forward, ...) (graph_forget(exec), forward)
#define ROUTE_NODE_ENABLE(name, forward, ...) graph_enable_node(exec, node, enabled)
#define ROUTE_NODE_QUERY(name, forward, ...)                                                       \
    ({                                                                                             \
        struct graph *graph_ = graph_translate(&exec, &node);                                      \
        graph_end(forward, graph_);                                                                \
    })
#define ROUTE_NODE_UPDATE(name, forward, type, member, fields, context, ...)                       \
    (CU_GRAPH_NODE_TYPE_##type == CU_GRAPH_NODE_TYPE_KERNEL ? lifelines_distrust() : (void)0,      \
     fence_is_armed() ? graph_set_node(exec, node, CU_GRAPH_NODE_TYPE_##type,                      \
                                       offsetof(CUgraphNodeParams, member), fields,                \
                                       sizeof(__typeof__(*(fields))), context)                     \
                      : (forward))
#define ROUTE_NODE_UPDATE_ANY(name, forward, ...)                                                  \
    (lifelines_distrust(),                                                                         \
     fence_is_armed() && params                                                                    \
         ? graph_set_node(exec, node, params->type, 0, params, sizeof *params, NULL)               \
         : (forward))
