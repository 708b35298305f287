/* A plugin linked to an entry point that Cushion has no row for. */
#include "base/macros.h"
#include "driver/driver.h"

EXPORTED CUresult plugin_clear(void);

CUresult plugin_clear(void)
{
    return cuMemsetD8(0, 0, 0);
}
