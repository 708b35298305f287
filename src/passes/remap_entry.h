/* Private to the remapping pass: how a twin finds out which logical block it is. */
#pragma once

#include "passes/remap_launch.h"
#include "ptx/edit.h"

#define LAUNCH_PARAMETER "cushion_prologue_param_0" /* nvcc's name for it */
#define ASKING_LABEL "$cushion_asks"

/* `start` is before the twin's body, and `second_body` is ASKING_LABEL before a copy of it. A twin
 * of RANK_ORDERED has none. Afterwards both bodies have their index in %cushion_index0 to 5. */
void emit_entry(struct ptx_cursor start, int rank, struct ptx_statement *second_body);
