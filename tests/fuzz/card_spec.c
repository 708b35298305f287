/* --virtual-card is refused with a message, or gives a card that the model can run. */
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "vgpu/card/model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct card_spec spec;
    struct error error = {""};
    if (card_spec_parse(&spec, text, &error)) {
        const struct card_settings lowest = {spec.max_offset_mhz, CARD_CLOCK_MHZ,
                                             card_power_limits(&spec).min_mw};
        const struct card_point point = card_point_of(&spec, lowest);
        const struct card_rates rates =
            card_rates_of(&spec, text, spec.ambient_celsius, point.effective_mv);
        assert(spec.safe_min_mv < spec.vmin_mv && spec.vmin_mv < CARD_NOMINAL_MV);
        assert(point.watts > 0 && rates.silent >= 0 && isfinite(rates.silent + rates.fatal));
        assert(spec.driver[0] && strlen(spec.driver) < sizeof spec.driver);
    } else {
        assert(error.message[0]);
    }
    free(text);
    return 0;
}
