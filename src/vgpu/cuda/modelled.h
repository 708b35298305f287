/* The driver's part of --virtual-card: work takes modelled time and energy, and fails when the
 * voltage is too low. Without that option these calls do nothing. */
#pragma once

#include "vgpu/cuda/task.h"

bool modelled_set_up(struct error *error);

/* A process is one of a card's users while it has a context there. */
CUresult modelled_add_context(struct device *device);
void modelled_remove_context(struct device *device);

/* After a fork: the child is no user. */
void modelled_disown(struct device *device);

/* Called as the task's work starts, and as its grid ends. They may set the context's fault, or end
 * the process. False means a hang: the task must never finish. */
bool modelled_start(struct task *task, struct vgpu_launch *launch);
bool modelled_grid_done(struct task *task, const struct vgpu_result *result);

/* The time that events show for a task that has just finished. */
uint64_t modelled_event_ns(const struct task *task);
