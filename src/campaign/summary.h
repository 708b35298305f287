/* A campaign's result as a table, as JSON and as a chart. */
#pragma once

#include "base/json.h"
#include "base/options.h"
#include "campaign/campaign.h"

struct summary {
    const struct campaign *campaign;
    /* The options that a command must repeat to reproduce a run, other than --inject. */
    const enum option_id *run_options;
    size_t run_option_count;
};

void summary_print(const struct summary *summary, FILE *stream);
json_object *summary_json(const struct summary *summary);
bool summary_save_chart(const struct summary *summary, const char *path, struct error *error);
