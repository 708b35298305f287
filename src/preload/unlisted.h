/* Entry points with no row in driver/calls.def: rare ones, the 32-bit calls of CUDA 3.1, those of a
 * newer driver, and the driver's private tables. Unless known to be harmless, each is assumed to do
 * the worst that its name allows. */
#pragma once

#include "driver/driver.h"

enum reach {
    REACHES_NOTHING,
    REACHES_STREAMS, /* it may add to a stream, so the next fenced work must wait for that */
    REACHES_SMS,     /* it is refused once a GPU has a bad SM */
};

/* Takes an exported name, or the base name that cuGetProcAddress takes. */
enum reach unlisted_reach(const char *name);

/* What to hand out in place of such a function. */
void *unlisted_guard(const char *name, void *function);

/* A direct link cannot be guarded, so this assumes that it is being called all the time. */
void unlisted_note_import(const char *name, const char *importer);

void unlisted_note_table(const CUuuid *id);
