#pragma once

#include "report/rollback_report.h"

/* Puts SMs that the blocks' own evidence convicts into the fault map. Without such evidence the
 * self-test decides, since a block also keeps failing if its kernel is wrong. */
void accusation_try(const struct accusation *accusation);
