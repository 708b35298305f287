/* Enters what the virtual GPU refuses in the run's ledger. */
#include "report/ledger.h"
#include "vgpu/shim/unsupported.h"

void cushion_virtual_refused(const struct error *reason)
{
    ledger_refuse(reason);
}
