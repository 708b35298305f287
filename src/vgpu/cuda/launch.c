/* Launching kernels: their arguments, attributes and limits. */
#include <inttypes.h>

#include "vgpu/cuda/module.h"
#include "vgpu/cuda/stream.h"

/* The packed arguments that `extra` gives, if it does. */
static CUresult read_extra(void **extra, const char **buffer, size_t *size)
{
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        REQUIRE(extra[1]);
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            *buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            *size = *(const size_t *)extra[1];
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

/* The storage holds the packed arguments, then a pointer to each for a graph to read back. */
static CUresult copy_arguments(struct work *work, const struct vgpu_kernel_info *info)
{
    CUDA_KERNEL_NODE_PARAMS_v3 *params = &work->params.kernel;
    const char *buffer = NULL;
    size_t size = 0;
    TRY(read_extra(params->extra, &buffer, &size));
    REQUIRE(!buffer || !params->kernelParams);
    REQUIRE(!info->parameter_count || params->kernelParams ||
            (buffer && size >= info->parameter_bytes));
    size_t packed_size = roundup(info->parameter_bytes, sizeof(void *));
    char *packed = work->storage =
        calloc(1, packed_size + (info->parameter_count + 1) * sizeof(void *));
    REQUIRE_MEMORY(packed);
    void **pointers = (void **)(packed + packed_size);
    for (unsigned i = 0; i < info->parameter_count; i++) {
        struct vgpu_parameter parameter = info->parameters[i];
        const void *value = buffer ? buffer + parameter.offset : params->kernelParams[i];
        REQUIRE(value);
        pointers[i] = memcpy(packed + parameter.offset, value, parameter.size);
    }
    params->kernelParams = pointers;
    params->extra = NULL;
    return CUDA_SUCCESS;
}

static CUresult adopt_kernel(struct work *work)
{
    CUDA_KERNEL_NODE_PARAMS_v3 *params = &work->params.kernel;
    const void *handle = params->func ? (const void *)params->func : params->kern;
    TRY(function_get(handle, work->context, &params->func));
    CUfunction function = work->function = params->func;
    work->function_id = function->object.id;
    params->kern = function_kernel(function);
    params->ctx = work->context;
    return copy_arguments(work, function_info(function));
}

static bool function_is_loaded(const struct work *work)
{
    return object_is(work->function, &function_type) &&
           work->function->object.id == work->function_id;
}

static void run_host_block(const struct work *work, const struct host_job *job, uint64_t block,
                           unsigned sm)
{
    const struct host_kernel *kernel = work->function->module->library->host;
    CUresult status = kernel->run(work->storage, job->faults, block, sm);
    if (status == CUDA_SUCCESS)
        return;
    LOCK();
    const char *cause;
    struct error error;
    cuGetErrorString(status, &cause);
    error_set(&error, "%s in kernel %s, block %" PRIu64, cause, kernel->name, block);
    context_set_fault(work->context, status, error.message);
}

static CUresult describe(const struct work *work, struct vgpu_launch *launch)
{
    const CUDA_KERNEL_NODE_PARAMS_v3 *params = &work->params.kernel;
    if (!function_is_loaded(work))
        return CUDA_ERROR_INVALID_HANDLE;
    launch->kernel = work->function->code;
    launch->parameters = work->storage;
    launch->grid = (struct vgpu_dim){params->gridDimX, params->gridDimY, params->gridDimZ};
    launch->block = (struct vgpu_dim){params->blockDimX, params->blockDimY, params->blockDimZ};
    launch->dynamic_shared = params->sharedMemBytes;
    launch->cooperative = work->options.cooperative;
    launch->sms = work->context->sms;
    return function_cluster(work->function, work->options.cluster, &launch->cluster);
}

static CUresult check_kernel(const struct work *work)
{
    struct vgpu_launch launch = {0};
    TRY(describe(work, &launch));
    CUfunction function = work->function;
    REQUIRE(volume(launch.grid) && volume(launch.block));
    REQUIRE(launch.dynamic_shared <=
            (size_t)function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
    if (volume(launch.cluster) > function_largest_cluster(function, work->context))
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    struct error error;
    return launch.kernel ? vgpu_check_launch(work->context->full->engine, &launch, &error)
                         : CUDA_SUCCESS;
}

static void plan_kernel(const struct work *work, struct vgpu_launch *launch, struct host_job *job)
{
    job->refused = describe(work, launch) != CUDA_SUCCESS;
    if (!job->refused && !launch->kernel)
        *job = (struct host_job){
            .blocks = volume(launch->grid), .on_sms = true, .run = run_host_block};
}

const struct work_kind kernel_work = {
    .adopt = adopt_kernel, .check = check_kernel, .plan = plan_kernel};

/* The rest are hints, or allow an overlap that the card need not use. */
CUresult launch_option_set(struct launch_options *options, CUlaunchAttributeID id,
                           const CUlaunchAttributeValue *value)
{
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        options->cooperative = value->cooperative;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
        options->priority = priority_clamped(value->priority);
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        options->cluster =
            (struct vgpu_dim){value->clusterDim.x, value->clusterDim.y, value->clusterDim.z};
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        return value->deviceUpdatableKernelNode.deviceUpdatable
                   ? unsupported("updating graph nodes from a kernel")
                   : CUDA_SUCCESS;
    default:
        REQUIRE(id <= CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING);
        return CUDA_SUCCESS;
    }
}

CUlaunchAttributeValue launch_option_get(const struct launch_options *options,
                                         CUlaunchAttributeID id)
{
    CUlaunchAttributeValue value = {.pad = {0}};
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        value.cooperative = options->cooperative;
    if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        value.priority = options->priority;
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        memcpy(&value.clusterDim, &options->cluster, sizeof value.clusterDim);
    return value;
}

CUresult launch_options_read(struct launch_options *options, const CUlaunchConfig *config)
{
    REQUIRE(config->attrs || config->numAttrs == 0);
    for (unsigned i = 0; i < config->numAttrs; i++)
        TRY(launch_option_set(options, config->attrs[i].id, &config->attrs[i].value));
    return CUDA_SUCCESS;
}

/* These events may fire before the kernel ends, and at the latest when it does. */
static CUresult record_launch_events(const CUlaunchConfig *config)
{
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
            config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            TRY(cuEventRecord(config->attrs[i].value.programmaticEvent.event, config->hStream));
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra)
{
    REQUIRE(config);
    CUstream stream = config->hStream;
    ENTER_STREAM(stream);
    struct launch_options options = {.priority = stream->priority};
    TRY(launch_options_read(&options, config));
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_KERNEL,
                                .kernel = {function, config->gridDimX, config->gridDimY,
                                           config->gridDimZ, config->blockDimX, config->blockDimY,
                                           config->blockDimZ, config->sharedMemBytes, arguments,
                                           extra, NULL, NULL}};
    SCOPED_WORK work = NULL;
    TRY(work_create(&params, stream->context, &options, &work));
    TRY(stream_submit(stream, work, SUBMIT_AND_RETURN));
    return record_launch_events(config);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **arguments, void **extra)
{
    CUlaunchConfig config = {grid_x,  grid_y, grid_z, block_x, block_y,
                             block_z, shared, stream, NULL,    0};
    return cuLaunchKernelEx(&config, function, arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared, CUstream stream,
                                   void **arguments)
{
    CUlaunchAttribute together = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {grid_x,  grid_y, grid_z, block_x,   block_y,
                             block_z, shared, stream, &together, 1};
    return cuLaunchKernelEx(&config, function, arguments, NULL);
}
