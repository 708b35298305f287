/* Sends a card's work through the strategies that rewrite kernels, where they can take it. */
#pragma once

#include "fence/work.h"

#define ONLY_PLAIN_TRANSFERS                                                                       \
    "it is not a valid copy or fill within one allocation on the GPU of its stream"

/* Whether the options and the fault map, as it now stands, let this card remap. */
bool remapping_is_allowed(const struct card *card);

/* Whether modules that load now need twins. */
bool remapping_is_foreseen(void);

/* False when the kernel is left to the partition. `why_not` then has the reason, unless the card
 * does not remap at all. Otherwise `result` is the launch's. */
bool remapping_launch(struct card *card, const struct origin *origin,
                      const struct kernel_call *call, CUresult *result, struct error *why_not);

/* The same. It sets `work->is_done`, unless the driver can do the work without any SM. */
bool remapping_transfer(struct card *card, const struct origin *origin, struct memory_work *work,
                        CUresult *result, struct error *why_not);

/* Puts `why_not` before the partition's own reason for a refusal. */
void remapping_explain(const struct card *card, const struct error *why_not, struct error *error);

/* The calls below need the card's lock. */

void remapping_forget_stream(struct card *card, CUstream stream);

bool remapping_is_chosen(struct card *card, CUcontext context);

/* After success, release `remapped->twin`. */
bool remapping_prepare(struct card *card, const struct kernel_call *call, struct remapped *remapped,
                       struct error *why_not);

/* The kernel for transfers, or NULL. */
CUfunction remapping_transfer_kernel(struct card *card, struct error *why_not);

struct lease *remapping_take_lease(struct card *card, size_t size, struct error *why_not);
