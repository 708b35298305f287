/* A specimen on disk, for `cushion check --evidence`: a JSON file, and the operands beside it. */
#pragma once

#include "base/paths.h"
#include "gemm/specimen.h"

/* The operands are the user's data, so only the user may enter their folder. Needs the specimen's
 * context to be current. */
bool evidence_save(const struct specimen *specimen, const struct gpu *gpu, struct path *path,
                   struct error *error);

/* Gives the malloc'ed operands, and a specimen that is laid out for them at the address 0. */
char *evidence_load(const char *path, struct specimen *specimen, char uuid[GPU_UUID_SIZE],
                    struct error *error);

/* Lays the specimen out anew, for operands at this address. */
void specimen_move(struct specimen *specimen, CUdeviceptr address);
