/* GreenMM's online scheme: a product as a sum of panels, each verified before the next is added. */
#pragma once

#include "gemm/station.h"

/* The panels that --expected-faults asks for. */
int64_t online_panel_count(void);

/* How much of the inner dimension one panel has; all of it for a product that cannot be split. */
int64_t online_panel_depth(const struct gemm_call *call, const struct product *product,
                           int64_t panels);

/* The panel that starts at `start`. */
struct gemm_call online_panel(const struct gemm_call *call, const struct product *product,
                              int64_t start, int64_t depth, struct station *station);
