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

struct chart_series {
    const char *name;
    unsigned colour;
    bool dashed;
};

struct chart_point {
    double x, y; /* not negative */
};

struct chart_line {
    const struct chart_point *points;
    size_t point_count;
};

struct chart_plot {
    const char *title;
    const struct chart_line *lines; /* one for each series */
};

struct line_chart {
    const char *title;
    const char *subtitle;
    const char *x_axis; /* what x measures; the title says what y does */
    const char *unit;   /* follows each number on both axes */
    const struct chart_series *series;
    size_t series_count;
    const struct chart_plot *plots;
    size_t plot_count;
};

/* Small plots, three to a row, that share their scales and a legend. Written like the bars. */
bool chart_save_lines(const struct line_chart *chart, const char *path, struct error *error);

struct chart_tick {
    double x;
    const char *label;
};

struct chart_curve {
    struct chart_series series;
    struct chart_line line;
};

enum {
    PANEL_CURVE_LIMIT = 6
};

struct chart_panel {
    const char *title; /* says what y measures */
    const char *x_axis;
    const struct chart_curve *curves;
    size_t curve_count;
};

struct panel_chart {
    const char *title;
    const char *subtitle;
    const struct chart_panel *panels;
    size_t panel_count;
};

/* Small plots, three to a row, each with scales and a legend of its own. Written like the bars. */
bool chart_save_panels(const struct panel_chart *chart, const char *path, struct error *error);

struct ratio_chart {
    const char *title;
    const char *subtitle;
    const char *x_axis;
    const struct chart_tick *ticks; /* two or more, from the left end of x to the right */
    size_t tick_count;
    const struct chart_curve *curves; /* x is positive, and y is a ratio */
    size_t curve_count;
};

/* One plot, with both axes logarithmic. Written like the bars. */
bool chart_save_ratios(const struct ratio_chart *chart, const char *path, struct error *error);
