/* Tells a profiler of the kernels, copies and memsets that tasks run. */
#pragma once

#include "vgpu/cuda/task.h"

void observe_creation(struct task *task);
void observe_start(struct task *task);
void observe_finish(const struct task *task);
