#include "vgpu/cuda/observer.h"

#include "base/clock.h"
#include "vgpu/cuda/module.h"
#include "vgpu/extensions.h"

static const struct work_observer *_Atomic observer;

void cushionVirtualObserve(const struct work_observer *wanted)
{
    observer = wanted;
}

void observe_creation(struct task *task)
{
    const struct work_kind *kind = task->work ? task->work->kind : NULL;
    if (observer && (kind == &kernel_work || kind == &copy_work || kind == &memset_work))
        task->observed.mark = observer->submitted();
}

void observe_start(struct task *task)
{
    if (task->observed.mark)
        task->observed.start_ns = (uint64_t)clock_ns();
}

void observe_finish(const struct task *task)
{
    if (!task->observed.start_ns)
        return;
    const struct work *work = task->work;
    struct finished_work finished = {
        .params = &work->params,
        .mark = task->observed.mark,
        .device = (unsigned)task->context->device->ordinal,
        .graph_node = task->observed.graph_node,
        .start_ns = task->observed.start_ns,
        .end_ns = task->finished_ns,
    };
    const CUDA_MEMSET_NODE_PARAMS_v2 *fill = &work->params.memset;
    if (work->kind == &kernel_work)
        finished.name = function_name(work->function);
    else if (work->kind == &copy_work)
        finished.bytes = copy_describe(work, &finished.to, &finished.from);
    else
        finished.bytes = fill->width * fill->height * fill->elementSize;
    observer->finished(&finished);
}
