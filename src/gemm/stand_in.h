/* Operands for a search, where there was no room to keep the program's, or to run it: random
 * numbers, in a product of the same kind that may be smaller. Both calls need the context to be
 * current. */
#pragma once

#include "gemm/specimen.h"

/* Replaces the specimen's operands. Release it after a failure too. */
bool stand_in_make(struct specimen *specimen, struct error *error);
void stand_in_release(const struct specimen *specimen);
