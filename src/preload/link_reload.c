#include "base/macros.h"
#include "trace/impose.h"

/* For a program that tries several links in one process: see docs/tracing.md. */
EXPORTED int cushion_link_reload(void);
int cushion_link_reload(void)
{
    return impose_reload() ? 0 : -1;
}
