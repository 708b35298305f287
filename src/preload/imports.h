/* What loaded objects link to without passing through our exports. */
#pragma once

/* Looks at every loaded object. Cheap if none was loaded since last time. */
void imports_check(void);
