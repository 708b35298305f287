/* What loaded objects link to without passing through our exports. */
#pragma once

/* Looks at every loaded object. Cheap if none was loaded since last time. */
void imports_check(void);

/* From now on a fence refuses all work. */
void imports_note_unfenceable(const char *library);
