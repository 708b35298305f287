/* A progress bar on stderr. It shows only on a terminal, and only while in the foreground. */
#pragma once

#include <stdbool.h>

struct progress {
    const char *label;
    double started, drawn;
    bool is_visible;
};

struct progress progress_start(const char *label);

/* `fraction` is from 0 to 1, and `note` is a few words to put after the bar. Cheap to call often.
 */
void progress_show(struct progress *progress, double fraction, const char *note);

/* Wipes the bar, so that other text can follow. Showing it again brings it back. */
void progress_clear(struct progress *progress);
