/* User objects: resources of the program's that last as long as the graphs that need them. */
#pragma once

/* The references that a graph owns. The list never changes, so clones and launches share it. */
struct holding;

/* Makes *slot refer to `holdings`, and lets go of what it held. */
void holdings_assign(struct holding **slot, struct holding *holdings);
