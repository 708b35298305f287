/* How `cushion map` shows a card. */
#pragma once

#include "faultmap/map.h"

struct card_view {
    struct gpu card;
    int index; /* CUDA's, or -1 when the card is not visible */
    struct fault_maps maps;
};

/* A heading, the SMs as a grid, and the records. */
void map_view_print(const struct card_view *view);

json_object *map_view_json(const struct card_view *view);
