/* The block-remapping pass, which serves every strategy. passes/remap_launch.h says how to launch
 * what it makes. */
#pragma once

#include "passes/pass.h"
#include "ptx/ir.h"

/* `as_it_came` is from find_block_traits, before any other pass: their code waits for no block. */
enum pass_result remap_blocks(struct ptx_module *module, const uint32_t *as_it_came,
                              struct error *error);
