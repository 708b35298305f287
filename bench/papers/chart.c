/* papers_chart FIGURES.json CHART.svg: draws measure.py's figures, one plot for each workload. */
#include <stdio.h>

#include "base/chart.h"
#include "base/json.h"
#include "base/macros.h"

enum {
    PLOT_LIMIT = 6,
    ROW_LIMIT = 9,
    FENCE_LIMIT = 5,
    IDEAL = 0, /* the lines of a plot: these two, then the fences */
    CPU,
    FIRST_FENCE,
    LINE_LIMIT = FIRST_FENCE + FENCE_LIMIT,
};

struct plot_data {
    struct chart_line lines[LINE_LIMIT];
    struct chart_point points[LINE_LIMIT][ROW_LIMIT];
};

static json_object *at(const json_object *object, const char *key)
{
    return json_object_object_get(object, key);
}

static size_t length_up_to(const json_object *array, size_t limit)
{
    const size_t length =
        json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
    return length < limit ? length : limit;
}

static const char *text_of(json_object *value)
{
    return value ? json_object_get_string(value) : "";
}

static void add_point(struct plot_data *data, size_t line, double x, double y)
{
    data->lines[line].points = data->points[line];
    data->points[line][data->lines[line].point_count++] = (struct chart_point){x, y};
}

static void gather(struct plot_data *data, const json_object *workload, double sm_count,
                   const struct line_chart *chart)
{
    const json_object *rows = at(workload, "rows");
    for (size_t i = 0; i < length_up_to(rows, ROW_LIMIT); i++) {
        const json_object *row = json_object_array_get_idx(rows, i);
        const double bad = 100 * json_object_get_double(at(row, "bad_sms")) / sm_count;
        add_point(data, IDEAL, bad, 100 - bad);
        add_point(data, CPU, bad,
                  100 * json_object_get_double(at(row, "plain_ms")) /
                      json_object_get_double(at(workload, "cpu_ms")));
        for (size_t line = FIRST_FENCE; line < chart->series_count; line++) {
            const json_object *ratio = at(at(row, "ratios"), chart->series[line].name);
            if (ratio)
                add_point(data, line, bad, 100 / json_object_get_double(ratio));
        }
    }
}

static bool draw(const json_object *figures, const char *path, struct error *error)
{
    static const unsigned colours[FENCE_LIMIT] = {0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0xd1242f};
    static struct plot_data data[PLOT_LIMIT];
    struct chart_plot plots[PLOT_LIMIT];
    struct chart_series series[LINE_LIMIT] = {
        [IDEAL] = {"ideal", 0x1f2328, true},
        [CPU] = {"CPU", 0x8c959f, true},
    };
    const json_object *fences = at(figures, "fences"), *workloads = at(figures, "workloads");
    struct line_chart chart = {
        .title = "Speed behind each fence, as a share of the healthy GPU's",
        .subtitle = text_of(at(figures, "gpu")),
        .x_axis = "SMs marked bad",
        .unit = "%",
        .series = series,
        .series_count = FIRST_FENCE + length_up_to(fences, COUNT_OF(colours)),
        .plots = plots,
        .plot_count = length_up_to(workloads, PLOT_LIMIT),
    };
    for (size_t i = 0; FIRST_FENCE + i < chart.series_count; i++)
        series[FIRST_FENCE + i] =
            (struct chart_series){text_of(json_object_array_get_idx(fences, i)), colours[i], false};
    for (size_t i = 0; i < chart.plot_count; i++) {
        const json_object *workload = json_object_array_get_idx(workloads, i);
        gather(&data[i], workload, json_object_get_double(at(figures, "sm_count")), &chart);
        plots[i] = (struct chart_plot){text_of(at(workload, "name")), data[i].lines};
    }
    return chart_save_lines(&chart, path, error);
}

int main(int argc, char **argv)
{
    struct error error = {"usage: papers_chart FIGURES.json CHART.svg"};
    json_object *figures = argc == 3 ? json_load(argv[1], 1, &error) : NULL;
    const bool drawn = figures && draw(figures, argv[2], &error);
    json_object_put(figures);
    if (!drawn)
        fprintf(stderr, "%s\n", error.message);
    return drawn ? 0 : 2;
}
