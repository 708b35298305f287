/* Shorthand for the tests of the command line. */
#pragma once

#include "support/test.h"

#include <unistd.h>

#define RUN "cushion run --virtual "
#define MAP "cushion map --virtual "

/* A shell word: the UUID of a virtual GPU. */
#define UUID(index) "$(" MAP "--virtual-gpus 2 --gpu " #index " | grep -om1 'GPU-[-0-9a-f]*')"

/* Put before a command, it makes file permissions bind root too. */
static inline const char *unprivileged(void)
{
    return geteuid() == 0 ? "setpriv --bounding-set=-dac_override,-dac_read_search " : "";
}

/* Mounts that a test makes under this are its own. */
#define WITH_MOUNTS "unshare --map-root-user --mount bash -ec "

static inline void skip_without_mounts(void)
{
    if (run(WITH_MOUNTS "'mount -t tmpfs none /var/lib'").status != 0)
        skip();
}
