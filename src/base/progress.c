#include "base/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/quantity.h"

#define WIPE_LINE "\r\033[K"

static const char full[] = "########################";
static const double seconds_between_frames = 0.1;

struct progress progress_start(const char *label)
{
    return (struct progress){.label = label, .started = clock_seconds()};
}

/* 0 where no bar belongs. */
static int terminal_width(void)
{
    const char *kind = getenv("TERM");
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || tcgetpgrp(STDERR_FILENO) != getpgrp() ||
        (kind && strcmp(kind, "dumb") == 0))
        return 0;
    return size.ws_col ? size.ws_col : 80;
}

void progress_show(struct progress *progress, double fraction, const char *note)
{
    const double now = clock_seconds();
    if (now - progress->drawn < seconds_between_frames)
        return;
    progress->drawn = now;
    const int width = terminal_width();
    if (width == 0)
        return;
    char left[48] = "";
    if (fraction > 0)
        snprintf(left, sizeof left, ", %s left",
                 quantity_format_duration((now - progress->started) * (1 / fraction - 1)).text);
    const int cells = (int)strlen(full);
    char line[256];
    snprintf(line, sizeof line, "%s [%-*.*s] %s%s", progress->label, cells, (int)(fraction * cells),
             full, note, left);
    fprintf(stderr, WIPE_LINE "%.*s", width - 1, line); /* a line that wraps cannot be wiped */
    progress->is_visible = true;
}

void progress_clear(struct progress *progress)
{
    if (progress->is_visible)
        fputs(WIPE_LINE, stderr);
    progress->is_visible = false;
}
