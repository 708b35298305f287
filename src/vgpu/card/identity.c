#include "vgpu/card/identity.h"

#include <stdio.h>
#include <string.h>

#include "base/options.h"
#include "base/smset.h"

enum {
    DEFAULT_SM_COUNT = 16
};

bool cards_count(unsigned *cards, unsigned *sm_count, struct error *error)
{
    long sms = DEFAULT_SM_COUNT, gpus = 1;
    if (!option_number(OPTION_VIRTUAL, 1, SM_LIMIT, &sms, error) ||
        !option_number(OPTION_VIRTUAL_GPUS, 1, CARD_LIMIT, &gpus, error))
        return false;
    *cards = (unsigned)gpus;
    *sm_count = (unsigned)sms;
    return true;
}

struct card_uuid card_uuid_of(unsigned card, unsigned sm_count)
{
    struct card_uuid uuid = {{(char)card, (char)(sm_count >> 8), (char)sm_count}, "GPU-"};
    memcpy(uuid.bytes + 3, "cushion-vgpu", sizeof "cushion-vgpu");
    char *end = uuid.text + strlen(uuid.text);
    for (int i = 0; i < CARD_UUID_BYTES; i++) {
        if (i >= 4 && i <= 10 && i % 2 == 0)
            *end++ = '-';
        end += snprintf(end, 3, "%02x", (unsigned char)uuid.bytes[i]);
    }
    return uuid;
}
