/* A specimen on disk, for `cushion check --evidence`: a JSON file, and the operands beside it. */
#pragma once

#include "base/paths.h"
#include "gemm/specimen.h"

/* The operands are the user's data, so only the user may enter their folder. Needs the specimen's
 * context to be current. */
bool evidence_save(const struct specimen *specimen, const struct gpu *gpu, struct path *path,
                   struct error *error);

/* The specimen is laid out for operands at the address 0. */
bool evidence_load(const char *path, struct specimen *specimen, char uuid[GPU_UUID_SIZE],
                   struct error *error);

/* Gives them malloc'ed. */
char *evidence_load_operands(const char *path, const struct specimen *specimen,
                             struct error *error);

/* Lays the specimen out anew, for operands at this address. */
void specimen_move(struct specimen *specimen, CUdeviceptr address);
