/* Finds direct links to driver calls that this library does not export. */
#pragma once

/* Looks at every loaded object that links to the driver. Cheap if none was loaded since last time.
 */
void imports_check(void);
