/* A weak definition of every function that NVIDIA's library exports, so that any program links and
 * a call that is not implemented fails by name. Built once for each library. */
#include "vgpu/shim/unsupported.h"

#include "base/log.h"
#include "base/macros.h"

void log_unsupported(const char *what)
{
    log_message("the virtual GPU does not support %s", what);
}

#define WEAK_REFUSAL(symbol, ...)                                                                  \
    EXPORTED __attribute__((weak)) int symbol(void);                                               \
    int symbol(void)                                                                               \
    {                                                                                              \
        return unsupported(#symbol);                                                               \
    }

#define ENTRY(...) WEAK_REFUSAL(__VA_ARGS__, )
#define PER_THREAD(...) /* forwards to its plain form */
#include "entries.def"
