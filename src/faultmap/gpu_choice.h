/* Which GPU the user means: a CUDA index, a UUID, or the start of one. Letter case, blanks around
 * it and the "GPU-" in front do not matter. */
#pragma once

#include "driver/gpu.h"

bool gpu_choice_is_index(const char *choice);

/* Whether it is a whole UUID, which is then written as nvidia-smi writes it. */
bool gpu_choice_is_uuid(const char *choice, char uuid[GPU_UUID_SIZE]);

/* NULL when it names none of these GPUs, or several. */
const struct gpu *gpu_choice_find(const char *choice, const struct gpu_list *list,
                                  struct error *error);
