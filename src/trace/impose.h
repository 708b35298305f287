/* Makes the program's calls take as long as they would over another link. */
#pragma once

#include "trace/call.h"

/* Whether the options ask for a link. */
bool impose_start(void);

/* Reads the options again. False if they are wrong, or no link was imposed from the start. */
bool impose_reload(void);

/* Around the driver's call. Without a link they do nothing. */
void impose_begin(struct call *call);
void impose_end(struct call *call);
