/* Which virtual cards there are, and what they are called. The driver and NVML must agree. */
#pragma once

#include "base/error.h"

#define CARD_NAME "Cushion Virtual GPU"

enum {
    CARD_LIMIT = 64,
    CARD_UUID_BYTES = 16,
};

/* From --virtual-gpus and --virtual. */
bool cards_count(unsigned *cards, unsigned *sm_count, struct error *error);

struct card_uuid {
    char bytes[CARD_UUID_BYTES];
    char text[41]; /* "GPU-..." */
};

/* A card with another SM count is another card: a fault map of one must not apply to the other. */
struct card_uuid card_uuid_of(unsigned card, unsigned sm_count);
