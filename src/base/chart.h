/* Charts, as SVG files that need no script, font or other file. Any text may be a user's. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct chart_bar {
    const char *label;
    const char *note; /* goes to the right of the plot */
    unsigned colour;  /* 0xRRGGBB */
    double value;     /* not negative */
    double low, high; /* an interval to draw over the bar, unless they are equal */
};

struct bar_chart {
    const char *title;
    const char *subtitle;
    const char *axis; /* what the values measure */
    const char *unit; /* follows each number on the axis */
    const struct chart_bar *bars;
    size_t bar_count;
};

/* Horizontal bars, from the top down. The file is written whole or not at all. */
bool chart_save_bars(const struct bar_chart *chart, const char *path, struct error *error);
