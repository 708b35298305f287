/* What the program's code can do to the fence. Loading a module that uses dynamic parallelism
 * widens every green context, and the grids that such a kernel launches ignore green contexts
 * altogether. */
#pragma once

#include "fence/card.h"

enum {
    CURRENT_DEVICE = -1
};

/* Before a call that would load a library lazily. They load it now, so that the next proof sees the
 * effect. `kernel` may be a CUkernel or a CUfunction. */
void code_will_use_library(CUlibrary library);
void code_will_use_kernel(void *kernel, CUdevice device);
void code_will_use_node(CUkernel kernel, CUcontext context);

/* The same, with the card's lock. */
void code_load(struct card *card, void *kernel);

/* A module or library is about to be unloaded, after which its handles may be reused. */
void code_forget(const void *module_or_library);

/* Refuses a kernel that can escape the fence, and gives the cluster size that it was compiled for,
 * or 1. Needs the card's lock, after card_partition. */
bool code_admit(struct card *card, const struct kernel_call *call, unsigned *cluster_size,
                struct error *error);

/* "kernel <name>", for messages. */
struct kernel_label {
    char text[256];
};
struct kernel_label code_label(CUfunction function);
