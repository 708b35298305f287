#include "cli/map_view.h"

#include <stdio.h>

#include "base/user_text.h"

enum {
    GRID_COLUMNS = 12
};

static void print_heading(const struct card_view *view)
{
    if (view->index >= 0)
        printf("GPU %d: ", view->index);
    else
        printf("Not visible: ");
    user_text_print(view->card.name, stdout);
    printf(" (%s)\n", view->card.uuid);
    if (view->card.sm_count > 0)
        printf("%u SMs, ", view->card.sm_count);
    const unsigned bad = smset_count(&view->maps.bad_sms);
    if (bad == 0)
        printf("none recorded as bad\n");
    else
        printf("%u bad: %s\n", bad, smset_format(&view->maps.bad_sms).text);
}

static void print_grid(const struct card_view *view)
{
    for (unsigned sm = 0; sm < view->card.sm_count; sm++) {
        const bool bad = smset_has(&view->maps.bad_sms, sm);
        const bool ends_row = (sm + 1) % GRID_COLUMNS == 0 || sm + 1 == view->card.sm_count;
        printf("%s%s%3u%s%s", sm == 0 ? "\n" : "", bad ? " [" : "  ", sm,
               bad        ? "]"
               : ends_row ? ""
                          : " ",
               ends_row ? "\n" : "");
    }
}

static void print_record(const json_object *record)
{
    static const char *const keys[] = {"time", "by", "reason"};
    printf("  SM %3u", fault_record_sm(record));
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        const char *text = fault_record_text(record, keys[i]);
        fputs(*text ? "  " : "", stdout);
        user_text_print(text, stdout);
    }
    const unit_set units = fault_record_units(record);
    if (units != UNITS_UNKNOWN)
        printf("  [%s]", units_format(units).text);
    putchar('\n');
}

static void print_records(const struct fault_map *map)
{
    if (smset_is_empty(&map->bad_sms))
        return;
    printf("\nIn ");
    user_text_print(map->path.text, stdout);
    printf(":\n");
    for (size_t i = 0; i < json_object_array_length(map->faults); i++)
        print_record(json_object_array_get_idx(map->faults, i));
}

void map_view_print(const struct card_view *view)
{
    print_heading(view);
    print_grid(view);
    for (unsigned i = 0; i < view->maps.count; i++)
        print_records(&view->maps.maps[i]);
}

static void add_records(json_object *faults, const struct fault_map *map)
{
    for (size_t i = 0; map->faults && i < json_object_array_length(map->faults); i++) {
        json_object *record = json_object_get(json_object_array_get_idx(map->faults, i));
        json_object_object_add(record, "map", user_text_json(map->path.text));
        json_object_array_add(faults, record);
    }
}

json_object *map_view_json(const struct card_view *view)
{
    json_object *faults = json_object_new_array();
    for (unsigned i = 0; i < view->maps.count; i++)
        add_records(faults, &view->maps.maps[i]);
    json_object *gpu = json_object_new_object();
    json_object_object_add(gpu, "index", view->index < 0 ? NULL : json_object_new_int(view->index));
    json_object_object_add(gpu, "uuid", json_object_new_string(view->card.uuid));
    json_object_object_add(gpu, "name", user_text_json(view->card.name));
    json_object_object_add(gpu, "sm_count", json_object_new_uint64(view->card.sm_count));
    json_object_object_add(gpu, "bad_sms", json_from_smset(&view->maps.bad_sms));
    json_object_object_add(gpu, "faults", faults);
    return gpu;
}
