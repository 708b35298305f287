/* --inject is refused with a message, or gives faults that can do something. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "passes/fault_spec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct fault_list list;
    char *text = strndup((const char *)data, size);
    struct error error = {""};
    const bool parsed = faults_parse(&list, text, &error);
    assert(parsed ? list.count > 0 : error.message[0] && list.count == 0);
    for (const struct fault *fault = list.faults; fault < list.faults + list.count; fault++) {
        assert(fault->unit < UNIT_COUNT && fault->lanes && !smset_is_empty(&fault->sms));
        assert(fault->rate >= 0 && fault->rate < 1 && fault_mask(fault, 64));
        fault_selects_kernel(fault, "_ZN7physics4stepIfLi3EEEvPT_");
        assert(!fault->kernel[0] || kernel_name_of(fault->kernel).text[0]);
    }
    free(text);
    return 0;
}
