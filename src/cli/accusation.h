#pragma once

#include "report/rollback_report.h"

/* Runs the self-test on the accused SM's GPU, which puts what is faulty into the fault map. A block
 * also keeps failing if its assertion is wrong, so its word alone fences nothing. */
void accusation_try(const struct accusation *accusation);
