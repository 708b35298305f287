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
};

#define FAINT "fill='#57606a' "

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

static double x_of(struct axis axis, double value)
{
    return PLOT_LEFT + PLOT_WIDTH * value / (axis.step * axis.steps);
}

static void write_axis(FILE *svg, const struct bar_chart *chart, struct axis axis, int bottom)
{
    for (int i = 0; i <= axis.steps; i++) {
        const double x = x_of(axis, i * axis.step);
        char number[64];
        snprintf(number, sizeof number, "%g%s", i * axis.step, chart->unit);
        fprintf(svg, "<path d='M%.1f %dV%d' stroke='#d8dee4'/>\n", x, PLOT_TOP, bottom);
        write_text(svg, x, bottom + 18, FAINT "text-anchor='middle'", number);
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

static void write_bars(FILE *svg, const struct bar_chart *chart)
{
    const int bottom = PLOT_TOP + ROW_HEIGHT * (int)chart->bar_count;
    fprintf(svg,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='13' fill='#1f2328'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            WIDTH, bottom + AXIS_HEIGHT, WIDTH, bottom + AXIS_HEIGHT);
    write_text(svg, MARGIN, 34, "font-size='18' font-weight='bold'", chart->title);
    write_text(svg, MARGIN, 56, FAINT, chart->subtitle);
    double most = 0;
    for (size_t i = 0; i < chart->bar_count; i++)
        most = fmax(most, fmax(chart->bars[i].value, chart->bars[i].high));
    const struct axis axis = axis_up_to(most);
    write_axis(svg, chart, axis, bottom);
    for (size_t i = 0; i < chart->bar_count; i++)
        write_bar(svg, &chart->bars[i], axis, PLOT_TOP + ROW_HEIGHT * (int)i + ROW_HEIGHT / 2);
    fputs("</svg>\n", svg);
}

bool chart_save_bars(const struct bar_chart *chart, const char *path, struct error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *svg = open_memstream(&text, &size);
    if (svg)
        write_bars(svg, chart);
    const bool saved = svg && fclose(svg) == 0
                           ? file_replace(path, text, size, FILE_DURABLE, error)
                           : error_set(error, "cannot write %s: out of memory", path);
    free(text);
    return saved;
}
