/* Joins units of PTX, as nvcc -rdc leaves them, into one module. */
#pragma once

#include "ptx/fatbin.h"

struct link_units {
    struct image_ptx *at;
    size_t count, text_size;
};

/* Takes over the unit's text, even when it fails. */
bool link_units_add(struct link_units *units, struct image_ptx unit, struct error *error);
void link_units_free(struct link_units *units);

/* A name that no unit defines stays external, and is an error for the thread that reaches it. */
bool link_units_join(const struct link_units *units, struct image_ptx *linked, struct error *error);

/* As image_extract_ptx. nvcc's device link keeps no PTX of its own, but points to its units. */
enum image_status image_extract_linked_ptx(const void *image, size_t size, unsigned architecture,
                                           struct image_ptx *ptx, struct error *error);
