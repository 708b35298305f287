#pragma once

#include "driver/gpu.h"

/* Stores the list for inventory_recall, or forgets it when given NULL. It may fail, silently. */
void inventory_remember(const struct gpu_list *list);
