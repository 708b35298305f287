#include "base/chart.h"

#include <math.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/user_text.h"

enum {
    WIDTH = 800,
    MARGIN = 24,
    PLOT_LEFT = 140,
    PLOT_WIDTH = 440,
    PLOT_TOP = 76,
    ROW_HEIGHT = 34,
    BAR_HEIGHT = 20,
    AXIS_HEIGHT = 60,
    TEXT_LIMIT = 100, /* characters; about what fits across */

    LEGEND_Y = 80,
    CELLS_TOP = 96, /* each plot of a line chart has a cell, for its frame and labels */
    CELLS_ACROSS = 3,
    CELL_WIDTH = 254,
    CELL_HEIGHT = 274,
    FRAME_SIZE = 196,
    PANEL_KEY_ROW = 14,

    RATIOS_LEFT = 76,
    RATIOS_WIDTH = 460,
    RATIOS_HEIGHT = 320,
    LEGEND_ROW = 20,
};

#define FAINT "fill='#57606a' "
#define SMALL FAINT "font-size='11' "

/* Markup becomes entities, and what XML forbids becomes '?'. */
static void write_escaped(FILE *svg, const char *text)
{
    char *clean = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&clean, &size);
    if (!stream)
        return;
    user_text_print(text, stream);
    fclose(stream);
    unsigned characters = 0;
    for (const unsigned char *at = (unsigned char *)clean; at && *at; at++) {
        if ((*at & 0xc0) != 0x80 && ++characters > TEXT_LIMIT) {
            fputs("...", svg);
            break;
        }
        if (at[0] == 0xef && at[1] == 0xbf && at[2] >= 0xbe) { /* U+FFFE and U+FFFF */
            fputc('?', svg);
            at += 2;
        } else if (*at == '<' || *at == '>' || *at == '&') {
            fprintf(svg, "&#%d;", *at);
        } else {
            fputc(*at, svg);
        }
    }
    free(clean);
}

static void write_text(FILE *svg, double x, int y, const char *attributes, const char *text)
{
    fprintf(svg, "<text x='%.1f' y='%d' %s>", x, y, attributes);
    write_escaped(svg, text);
    fputs("</text>\n", svg);
}

static void write_head(FILE *svg, int height, const char *title, const char *subtitle)
{
    fprintf(svg,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='13' fill='#1f2328'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            WIDTH, height, WIDTH, height);
    write_text(svg, MARGIN, 34, "font-size='18' font-weight='bold'", title);
    write_text(svg, MARGIN, 56, FAINT, subtitle);
}

/* From 0 to a round number, in at most five steps of 1, 2 or 5 times a power of ten. */
struct axis {
    double step;
    int steps;
};

static struct axis axis_up_to(double most)
{
    if (!(most > 0) || isinf(most))
        most = 1;
    const double power = pow(10, floor(log10(most / 5)));
    const double least = most / 5 / power;
    const double step = power * (least <= 1 ? 1 : least <= 2 ? 2 : least <= 5 ? 5 : 10);
    return (struct axis){step, (int)ceil(most / step)};
}

static double share_of(struct axis axis, double value)
{
    return value / (axis.step * axis.steps);
}

static void write_number(FILE *svg, double x, int y, const char *attributes, double value,
                         const char *unit)
{
    char number[64];
    snprintf(number, sizeof number, "%g%s", value, unit);
    write_text(svg, x, y, attributes, number);
}

static double x_of(struct axis axis, double value)
{
    return PLOT_LEFT + PLOT_WIDTH * share_of(axis, value);
}

static void write_axis(FILE *svg, const struct bar_chart *chart, struct axis axis, int bottom)
{
    for (int i = 0; i <= axis.steps; i++) {
        const double x = x_of(axis, i * axis.step);
        fprintf(svg, "<path d='M%.1f %dV%d' stroke='#d8dee4'/>\n", x, PLOT_TOP, bottom);
        write_number(svg, x, bottom + 18, FAINT "text-anchor='middle'", i * axis.step, chart->unit);
    }
    write_text(svg, PLOT_LEFT + PLOT_WIDTH / 2.0, bottom + 40, FAINT "text-anchor='middle'",
               chart->axis);
}

static void write_bar(FILE *svg, const struct chart_bar *bar, struct axis axis, int middle)
{
    write_text(svg, PLOT_LEFT - 12, middle + 4, "text-anchor='end'", bar->label);
    fprintf(svg, "<rect x='%d' y='%d' width='%.1f' height='%d' fill='#%06x'/>\n", PLOT_LEFT,
            middle - BAR_HEIGHT / 2, x_of(axis, bar->value) - PLOT_LEFT, BAR_HEIGHT, bar->colour);
    if (bar->low != bar->high)
        fprintf(svg, "<path d='M%.1f %dv10m0 -5H%.1fm0 -5v10' fill='none' stroke='#1f2328'/>\n",
                x_of(axis, bar->low), middle - 5, x_of(axis, bar->high));
    write_text(svg, PLOT_LEFT + PLOT_WIDTH + 16, middle + 4, FAINT, bar->note);
}

static void write_bars(FILE *svg, const void *bars)
{
    const struct bar_chart *chart = bars;
    const int bottom = PLOT_TOP + ROW_HEIGHT * (int)chart->bar_count;
    write_head(svg, bottom + AXIS_HEIGHT, chart->title, chart->subtitle);
    double most = 0;
    for (size_t i = 0; i < chart->bar_count; i++)
        most = fmax(most, fmax(chart->bars[i].value, chart->bars[i].high));
    const struct axis axis = axis_up_to(most);
    write_axis(svg, chart, axis, bottom);
    for (size_t i = 0; i < chart->bar_count; i++)
        write_bar(svg, &chart->bars[i], axis, PLOT_TOP + ROW_HEIGHT * (int)i + ROW_HEIGHT / 2);
    fputs("</svg>\n", svg);
}

/* One plot of a line chart: its bottom left corner, and its scales. */
struct frame {
    int left, bottom;
    struct axis x, y;
};

static double frame_x(const struct frame *frame, double value)
{
    return frame->left + FRAME_SIZE * share_of(frame->x, value);
}

static double frame_y(const struct frame *frame, double value)
{
    return frame->bottom - FRAME_SIZE * share_of(frame->y, value);
}

static void write_frame(FILE *svg, const struct frame *frame, const char *title, const char *x_axis,
                        const char *unit)
{
    write_text(svg, frame->left, frame->bottom - FRAME_SIZE - 10, "font-weight='bold'", title);
    for (int i = 0; i <= frame->x.steps; i++) {
        const double value = i * frame->x.step, x = frame_x(frame, value);
        fprintf(svg, "<path d='M%.1f %dv-%d' stroke='#d8dee4'/>\n", x, frame->bottom, FRAME_SIZE);
        write_number(svg, x, frame->bottom + 16, SMALL "text-anchor='middle'", value, unit);
    }
    for (int i = 0; i <= frame->y.steps; i++) {
        const double value = i * frame->y.step, y = frame_y(frame, value);
        fprintf(svg, "<path d='M%d %.1fh%d' stroke='#d8dee4'/>\n", frame->left, y, FRAME_SIZE);
        write_number(svg, frame->left - 6, (int)y + 4, SMALL "text-anchor='end'", value, unit);
    }
    write_text(svg, frame->left + FRAME_SIZE / 2.0, frame->bottom + 32,
               SMALL "text-anchor='middle'", x_axis);
}

/* Leaves the element open for its points. */
static void start_line(FILE *svg, const struct chart_series *series)
{
    fprintf(svg, "<polyline fill='none' stroke='#%06x' stroke-width='1.8' %spoints='",
            series->colour, series->dashed ? "stroke-dasharray='4 3' " : "");
}

static void write_line(FILE *svg, const struct chart_series *series, const struct chart_line *line,
                       const struct frame *frame)
{
    start_line(svg, series);
    for (size_t at = 0; at < line->point_count; at++)
        fprintf(svg, "%.1f,%.1f ", frame_x(frame, line->points[at].x),
                frame_y(frame, line->points[at].y));
    fputs("'/>\n", svg);
}

static void write_key(FILE *svg, const struct chart_series *series, int x, int y,
                      const char *attributes)
{
    start_line(svg, series);
    fprintf(svg, "%d,%d %d,%d'/>\n", x, y, x + 18, y);
    write_text(svg, x + 24, y + 4, attributes, series->name);
}

static void reach_to(struct chart_point *most, const struct chart_line *line)
{
    for (size_t at = 0; at < line->point_count; at++)
        *most = (struct chart_point){fmax(most->x, line->points[at].x),
                                     fmax(most->y, line->points[at].y)};
}

/* A point may stand a little over the frame, so that noise round 100% does not change it. */
static struct frame frame_in_cell(int cell, int top, int cell_height, struct chart_point most)
{
    return (struct frame){MARGIN + 40 + cell % CELLS_ACROSS * CELL_WIDTH,
                          top + 28 + cell / CELLS_ACROSS * cell_height + FRAME_SIZE,
                          axis_up_to(most.x), axis_up_to(most.y / 1.04)};
}

static void write_lines(FILE *svg, const void *lines)
{
    const struct line_chart *chart = lines;
    const int rows = ((int)chart->plot_count + CELLS_ACROSS - 1) / CELLS_ACROSS;
    write_head(svg, CELLS_TOP + rows * CELL_HEIGHT, chart->title, chart->subtitle);
    const int series_count = (int)chart->series_count;
    struct chart_point most = {0, 0};
    for (int i = 0; i < series_count; i++) {
        write_key(svg, &chart->series[i], MARGIN + i * (WIDTH - 2 * MARGIN) / series_count,
                  LEGEND_Y, "");
        for (size_t plot = 0; plot < chart->plot_count; plot++)
            reach_to(&most, &chart->plots[plot].lines[i]);
    }
    for (int cell = 0; cell < (int)chart->plot_count; cell++) {
        const struct frame frame = frame_in_cell(cell, CELLS_TOP, CELL_HEIGHT, most);
        write_frame(svg, &frame, chart->plots[cell].title, chart->x_axis, chart->unit);
        for (int i = 0; i < series_count; i++)
            write_line(svg, &chart->series[i], &chart->plots[cell].lines[i], &frame);
    }
    fputs("</svg>\n", svg);
}

static void write_panels(FILE *svg, const void *panels)
{
    const struct panel_chart *chart = panels;
    const int rows = ((int)chart->panel_count + CELLS_ACROSS - 1) / CELLS_ACROSS;
    const int height = CELL_HEIGHT + PANEL_CURVE_LIMIT * PANEL_KEY_ROW;
    write_head(svg, PLOT_TOP + rows * height, chart->title, chart->subtitle);
    for (int cell = 0; cell < (int)chart->panel_count; cell++) {
        const struct chart_panel *panel = &chart->panels[cell];
        struct chart_point most = {0, 0};
        for (size_t i = 0; i < panel->curve_count; i++)
            reach_to(&most, &panel->curves[i].line);
        const struct frame frame = frame_in_cell(cell, PLOT_TOP, height, most);
        write_frame(svg, &frame, panel->title, panel->x_axis, "");
        for (int i = 0; i < (int)panel->curve_count; i++) {
            const struct chart_curve *curve = &panel->curves[i];
            write_line(svg, &curve->series, &curve->line, &frame);
            write_key(svg, &curve->series, frame.left, frame.bottom + 48 + i * PANEL_KEY_ROW,
                      "font-size='11'");
        }
    }
    fputs("</svg>\n", svg);
}

/* From 2^low to 2^high. */
struct octaves {
    int low, high;
};

static struct octaves octaves_of(const struct ratio_chart *chart)
{
    double least = 1, most = 2;
    for (size_t i = 0; i < chart->curve_count; i++) {
        for (size_t at = 0; at < chart->curves[i].line.point_count; at++) {
            least = fmin(least, chart->curves[i].line.points[at].y);
            most = fmax(most, chart->curves[i].line.points[at].y);
        }
    }
    /* A point may stand a little under the frame, so that 0.99 does not add an octave. */
    return (struct octaves){(int)floor(log2(fmax(least * 1.02, 0x1p-8))), (int)ceil(log2(most))};
}

static double ratio_x(const struct ratio_chart *chart, double x)
{
    const double left = chart->ticks[0].x, right = chart->ticks[chart->tick_count - 1].x;
    return RATIOS_LEFT + RATIOS_WIDTH * log(x / left) / log(right / left);
}

static double ratio_y(struct octaves range, double y)
{
    return PLOT_TOP +
           RATIOS_HEIGHT * (range.high - log2(fmax(y, 0x1p-8))) / (range.high - range.low);
}

static void write_ratio_frame(FILE *svg, const struct ratio_chart *chart, struct octaves range)
{
    const int bottom = PLOT_TOP + RATIOS_HEIGHT;
    for (size_t i = 0; i < chart->tick_count; i++) {
        const double x = ratio_x(chart, chart->ticks[i].x);
        fprintf(svg, "<path d='M%.1f %dV%d' stroke='#d8dee4'/>\n", x, PLOT_TOP, bottom);
        write_text(svg, x, bottom + 20, FAINT "text-anchor='middle'", chart->ticks[i].label);
    }
    const int stride = (range.high - range.low) / 12 + 1;
    for (int octave = range.low / stride * stride; octave <= range.high; octave += stride) {
        const double y = ratio_y(range, exp2(octave));
        fprintf(svg, "<path d='M%d %.1fh%d' stroke='#d8dee4'/>\n", RATIOS_LEFT, y, RATIOS_WIDTH);
        write_number(svg, RATIOS_LEFT - 8, (int)y + 4, FAINT "text-anchor='end'", exp2(octave),
                     "x");
    }
    write_text(svg, RATIOS_LEFT + RATIOS_WIDTH / 2.0, bottom + 42, FAINT "text-anchor='middle'",
               chart->x_axis);
}

static void write_ratios(FILE *svg, const void *ratios)
{
    const struct ratio_chart *chart = ratios;
    const int legend = LEGEND_ROW * (int)chart->curve_count, left = RATIOS_LEFT + RATIOS_WIDTH + 16;
    write_head(svg, PLOT_TOP + (legend > RATIOS_HEIGHT ? legend : RATIOS_HEIGHT) + AXIS_HEIGHT,
               chart->title, chart->subtitle);
    const struct octaves range = octaves_of(chart);
    write_ratio_frame(svg, chart, range);
    for (size_t i = 0; i < chart->curve_count; i++) {
        const struct chart_curve *curve = &chart->curves[i];
        write_key(svg, &curve->series, left, PLOT_TOP + 8 + LEGEND_ROW * (int)i, "font-size='11'");
        start_line(svg, &curve->series);
        for (size_t at = 0; at < curve->line.point_count; at++)
            fprintf(svg, "%.1f,%.1f ", ratio_x(chart, curve->line.points[at].x),
                    ratio_y(range, curve->line.points[at].y));
        fputs("'/>\n", svg);
    }
    fputs("</svg>\n", svg);
}

static bool save(void (*write_chart)(FILE *, const void *), const void *chart, const char *path,
                 struct error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *svg = open_memstream(&text, &size);
    if (svg)
        write_chart(svg, chart);
    const bool saved = svg && fclose(svg) == 0
                           ? file_replace(path, text, size, FILE_DURABLE, error)
                           : error_set(error, "cannot write %s: out of memory", path);
    free(text);
    return saved;
}

bool chart_save_bars(const struct bar_chart *chart, const char *path, struct error *error)
{
    return save(write_bars, chart, path, error);
}

bool chart_save_lines(const struct line_chart *chart, const char *path, struct error *error)
{
    return save(write_lines, chart, path, error);
}

bool chart_save_panels(const struct panel_chart *chart, const char *path, struct error *error)
{
    return save(write_panels, chart, path, error);
}

bool chart_save_ratios(const struct ratio_chart *chart, const char *path, struct error *error)
{
    return save(write_ratios, chart, path, error);
}
