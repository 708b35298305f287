/* The energy that a run takes, for `cushion energy measure` and `cushion energy run`. */
#pragma once

#include "report/ledger_host.h"

/* On that GPU, or with NULL on that of --gpu, or else on all. */
bool measurement_open(const struct gpu *only, struct error *error);

bool measurement_start(struct error *error);
bool measurement_stop(struct error *error);

/* Prints it, and writes the file of --measurement. */
bool measurement_show(const struct ledger *ledger, bool undervolts, struct error *error);
