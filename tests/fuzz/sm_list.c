/* A list of SMs is refused with a message, or read as a set whose written form gives it back. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/smset.h"
#include "faultmap/gpu_choice.h"
#include "faultmap/units.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct error error = {""};
    struct smset set = {0};
    struct smset again = {0};
    if (smset_parse(&set, text, &error))
        assert(smset_parse(&again, smset_format(&set).text, &error) && smset_equal(&set, &again));
    else
        assert(error.message[0] && smset_is_empty(&set));

    /* A UUID becomes a file name. */
    char uuid[GPU_UUID_SIZE];
    if (gpu_choice_is_uuid(text, uuid))
        assert(strspn(uuid, "GPUMI-0123456789abcdef") == GPU_UUID_SIZE - 1);

    unit_set units;
    unit_set same;
    if (units_parse(&units, text, &error))
        assert(units_parse(&same, units_format(units).text, &error) && same == units);
    free(text);
    return 0;
}
