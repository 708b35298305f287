#include "passes/occupancy.h"

#include "ptx/edit.h"

/* Registers are granted 8 at a time, and occupancy does not depend on them up to 32. */
enum {
    GRANULE = 8,
    FREE_OF_CHARGE = 32,
    MOST = 255
};

void hold_occupancy(struct ptx_module *module, const struct kernel_registers *original)
{
    struct ptx_function *kernel = ptx_find_function(module, original->kernel);
    unsigned limit = (original->registers + GRANULE - 1) / GRANULE * GRANULE;
    limit = limit < FREE_OF_CHARGE ? FREE_OF_CHARGE : limit > MOST ? MOST : limit;
    if (!kernel || (kernel->max_registers && kernel->max_registers <= limit))
        return;
    kernel->max_registers = limit; /* of two such directives, ptxas obeys the last */
    kernel->directives = ptx_text(module, "%s .maxnreg %u", kernel->directives, limit);
}
