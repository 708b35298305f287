/* A weak definition of every function that NVIDIA's library exports, so that any program links and
 * a call that is not implemented fails by name. Built once for each library. */
#include "vgpu/shim/unsupported.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"

void refuse_work(const char *format, ...)
{
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.message, sizeof reason.message, format, arguments);
    va_end(arguments);
    if (cushion_virtual_refused)
        cushion_virtual_refused(&reason);
    else
        log_message("%s", reason.message);
}

void log_unsupported(const char *what)
{
    refuse_work("the virtual GPU does not support %s", what);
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
