/* Describes a call of driver/calls.def to trace/watch.h. Handles are known by their parameters'
 * types, and sizes from the route's details, so a new row needs nothing here. */
#pragma once

#include "preload/signature.h"
#include "trace/watch.h"

static inline void take_stream(struct call *call, const void *parameter)
{
    const CUstream *stream = parameter;
    if (!call->stream)
        call->stream = *stream ? *stream : call->default_stream;
}

static inline void take_config(struct call *call, const void *parameter)
{
    const CUlaunchConfig *config = *(const CUlaunchConfig *const *)parameter;
    if (config && call_starts_work(call->record.site))
        take_stream(call, &config->hStream);
}

static inline void take_nothing(struct call *call, const void *parameter)
{
    (void)call, (void)parameter;
}

#define DEFINE_TAKE(member)                                                                        \
    static inline void take_##member(struct call *call, const void *parameter)                     \
    {                                                                                              \
        call->member = *(const __typeof__(call->member) *)parameter;                               \
    }
DEFINE_TAKE(context)
DEFINE_TAKE(event)
DEFINE_TAKE(function)
DEFINE_TAKE(graph)
DEFINE_TAKE(exec)
DEFINE_TAKE(new_stream)
DEFINE_TAKE(new_exec)

// clang-format off
#define TAKE(name) \
    _Generic(name, \
             CUstream: take_stream, \
             const CUlaunchConfig *: take_config, \
             CUcontext: take_context, \
             CUevent: take_event, \
             CUfunction: take_function, \
             CUgraph: take_graph, \
             CUgraphExec: take_exec, \
             CUstream *: take_new_stream, \
             CUgraphExec *: take_new_exec, \
             default: take_nothing)(&call_, &(name))
// clang-format on

#define TAKE_PARAMETERS(pairs) (JOIN_PAIRS(TAKE_A pairs))
#define TAKE_A(type, ...) , ((void)0 __VA_OPT__(, TAKE(__VA_ARGS__)))TAKE_B
#define TAKE_B(type, ...) , ((void)0 __VA_OPT__(, TAKE(__VA_ARGS__)))TAKE_A
#define TAKE_A_END
#define TAKE_B_END

/* A kind of route that has no SIZES_ macro gives the last choice, which does nothing. */
#define TAKE_SIZES(route) TAKE_SIZES_SPREAD(ROUTE_UNWRAP route)
#define TAKE_SIZES_SPREAD(...) TAKE_SIZES_OF(__VA_ARGS__, )
#define TAKE_SIZES_OF(kind, ...) SECOND_CHOICE(SIZES_##kind(__VA_ARGS__), (void)0, )
#define SECOND_CHOICE(...) SECOND_OF(__VA_ARGS__)
#define SECOND_OF(first, second, ...) second

#define SIZES_MEMORY(shape, ...) , watch_transfer(&call_, shape)
#define SIZES_BLOCKING SIZES_MEMORY
#define SIZES_LOAD(kind, image, path, ...) , watch_code(&call_, image, path)

#define WATCHED(call_name, default_stream, route, pairs, forward)                                  \
    ({                                                                                             \
        static struct call_site site_ = {.name = #call_name};                                      \
        struct call call_;                                                                         \
        watch_open(&call_, &site_, default_stream);                                                \
        TAKE_PARAMETERS(pairs);                                                                    \
        TAKE_SIZES(route);                                                                         \
        watch_begin(&call_);                                                                       \
        watch_end(&call_, forward);                                                                \
    })
