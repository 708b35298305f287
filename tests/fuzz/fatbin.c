/* An image of known size gives text or a message, and nothing outside it is read. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "ptx/fatbin.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {""};
    struct image_ptx ptx;
    if (image_extract_ptx(data, size, 90, &ptx, &error) == IMAGE_HAS_PTX)
        assert(strlen(ptx.text) == ptx.size);
    else
        assert(error.message[0] && !ptx.text);
    free(ptx.text);
    return 0;
}
