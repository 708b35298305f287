#include "campaign/summary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/chart.h"
#include "base/proportion.h"
#include "base/shell_word.h"
#include "base/user_text.h"

enum {
    SUMMARY_VERSION = 1
};

typedef void printer(const struct summary *summary, unsigned run, FILE *stream);

/* What the printer prints, malloc'ed; NULL without memory. */
static char *text_of(printer *print, const struct summary *summary, unsigned run)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (stream) {
        print(summary, run, stream);
        fclose(stream);
    }
    return text;
}

static void print_faults(const struct summary *summary, unsigned run, FILE *stream)
{
    const struct campaign *campaign = summary->campaign;
    fault_space_draw(&campaign->space, run, campaign->records[run].attempt, stream);
}

static void print_program(const struct campaign *campaign, FILE *stream)
{
    for (char *const *word = campaign->program; *word; word++) {
        fputc(' ', stream);
        shell_word_print(*word, stream);
    }
}

static void print_flag(enum option_id id, const char *value, FILE *stream)
{
    if (!value)
        return;
    fprintf(stream, " --%s=", option_table[id].flag);
    shell_word_print(value, stream);
}

static void print_command(const struct summary *summary, unsigned run, FILE *stream)
{
    const struct pool *pool = &summary->campaign->pool;
    if (pool->core_count)
        fprintf(stream, "taskset -c %d ", pool->cores[0]);
    fputs("cushion run", stream);
    for (size_t i = 0; i < summary->run_option_count; i++)
        print_flag(summary->run_options[i], option_get(summary->run_options[i]), stream);
    char *faults = text_of(print_faults, summary, run);
    print_flag(OPTION_INJECT, faults, stream);
    free(faults);
    fputs(" --", stream);
    print_program(summary->campaign, stream);
}

static void print_setting(const struct campaign *campaign, FILE *stream)
{
    const unsigned runs = tally_runs(&campaign->total);
    fprintf(stream, "%u run%s on %s GPU, seed %" PRIu64 "; injected faults fired in %u", runs,
            runs == 1 ? "" : "s", campaign->is_virtual ? "the virtual" : "a real",
            campaign->space.seed, tally_fired(&campaign->total));
}

static struct proportion percentage(const struct tally *tally, enum run_outcome outcome)
{
    const struct proportion part = proportion_of(tally->counts[outcome], tally_fired(tally));
    return (struct proportion){100 * part.share, 100 * part.low, 100 * part.high};
}

static void print_wrong_runs(const struct summary *summary, FILE *stream)
{
    const struct campaign *campaign = summary->campaign;
    if (campaign->total.counts[OUTCOME_SILENTLY_WRONG] == 0)
        return;
    fputs("These runs were silently wrong:\n", stream);
    for (unsigned run = 0; run < campaign->runs; run++) {
        if (campaign->records[run].outcome != OUTCOME_SILENTLY_WRONG)
            continue;
        fputs("  ", stream);
        print_command(summary, run, stream);
        fputc('\n', stream);
    }
    fputc('\n', stream);
}

static void print_units(const struct campaign *campaign, FILE *stream)
{
    if (!campaign->space.faults[0].unit_is_open)
        return;
    fprintf(stream, "%-8s", "unit");
    for (enum run_outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        fprintf(stream, "  %s", outcome_table[outcome].name);
    for (enum fault_unit unit = 0; unit < UNIT_COUNT; unit++) {
        if (tally_runs(&campaign->by_unit[unit]) == 0)
            continue;
        fprintf(stream, "\n%-8s", fault_unit_names[unit]);
        for (enum run_outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
            fprintf(stream, "  %*u", (int)strlen(outcome_table[outcome].name),
                    campaign->by_unit[unit].counts[outcome]);
    }
    fputs("\n\n", stream);
}

void summary_print(const struct summary *summary, FILE *stream)
{
    const struct tally *total = &summary->campaign->total;
    print_wrong_runs(summary, stream);
    print_units(summary->campaign, stream);
    fprintf(stream, "%-14s  %6s  %6s  %16s\n", "outcome", "runs", "share", "95% interval");
    for (enum run_outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        const struct proportion part = percentage(total, outcome);
        fprintf(stream, "%-14s  %6u", outcome_table[outcome].name, total->counts[outcome]);
        if (outcome != OUTCOME_NOT_FIRED && tally_fired(total) > 0)
            fprintf(stream, "  %5.1f%%  %5.1f%% to %5.1f%%", part.share, part.low, part.high);
        fputc('\n', stream);
    }
    fputc('\n', stream);
    print_setting(summary->campaign, stream);
    fputs(".\n", stream);
}

static void put_count(json_object *object, const char *key, uint64_t count)
{
    json_object_object_add(object, key, json_object_new_uint64(count));
}

static void put_real(json_object *object, const char *key, double value)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.6g", value);
    json_object_object_add(object, key, json_object_new_double_s(value, digits));
}

static void put_text(json_object *object, const char *key, char *text)
{
    json_object_object_add(object, key, text ? user_text_json(text) : NULL);
    free(text);
}

static void put_tally(json_object *object, const struct tally *tally)
{
    put_count(object, "runs", tally_runs(tally));
    put_count(object, "fired", tally_fired(tally));
    put_count(object, "not_fired", tally->counts[OUTCOME_NOT_FIRED]);
    json_object *outcomes = json_object_new_object();
    for (enum run_outcome outcome = 0; outcome < OUTCOME_NOT_FIRED; outcome++) {
        const struct proportion part = proportion_of(tally->counts[outcome], tally_fired(tally));
        json_object *entry = json_object_new_object();
        put_count(entry, "count", tally->counts[outcome]);
        put_real(entry, "share", part.share);
        put_real(entry, "low", part.low);
        put_real(entry, "high", part.high);
        json_object_object_add(outcomes, outcome_table[outcome].key, entry);
    }
    json_object_object_add(object, "outcomes", outcomes);
}

static json_object *describe_units(const struct campaign *campaign)
{
    json_object *units = json_object_new_object();
    for (enum fault_unit unit = 0; unit < UNIT_COUNT; unit++) {
        if (tally_runs(&campaign->by_unit[unit]) == 0)
            continue;
        json_object *entry = json_object_new_object();
        put_tally(entry, &campaign->by_unit[unit]);
        json_object_object_add(units, fault_unit_names[unit], entry);
    }
    return units;
}

static json_object *describe_runs(const struct summary *summary)
{
    json_object *results = json_object_new_array();
    for (unsigned run = 0; run < summary->campaign->runs; run++) {
        const struct run_record *record = &summary->campaign->records[run];
        if (!record->is_done)
            continue;
        json_object *entry = json_object_new_object();
        put_count(entry, "run", run + 1);
        put_text(entry, "outcome", strdup(outcome_table[record->outcome].key));
        put_count(entry, "exit_status", (uint64_t)record->status);
        put_count(entry, "injected", record->injected);
        put_text(entry, "inject", text_of(print_faults, summary, run));
        put_text(entry, "command", text_of(print_command, summary, run));
        json_object_array_add(results, entry);
    }
    return results;
}

json_object *summary_json(const struct summary *summary)
{
    const struct campaign *campaign = summary->campaign;
    json_object *document = json_new_document(SUMMARY_VERSION);
    json_object *program = json_object_new_array();
    for (char *const *word = campaign->program; *word; word++)
        json_object_array_add(program, user_text_json(*word));
    json_object_object_add(document, "program", program);
    json_object_object_add(document, "virtual", json_object_new_boolean(campaign->is_virtual));
    json_object_object_add(document, "interrupted",
                           json_object_new_boolean(campaign->pool.interrupted));
    put_count(document, "seed", campaign->space.seed);
    put_real(document, "golden_seconds", campaign->golden.seconds);
    put_real(document, "timeout_seconds", campaign->timeout);
    put_tally(document, &campaign->total);
    json_object_object_add(document, "units", describe_units(campaign));
    json_object_object_add(document, "results", describe_runs(summary));
    return document;
}

static void print_subtitle(const struct summary *summary, unsigned run, FILE *stream)
{
    (void)run;
    print_setting(summary->campaign, stream);
    fputc(':', stream);
    print_program(summary->campaign, stream);
}

bool summary_save_chart(const struct summary *summary, const char *path, struct error *error)
{
    const struct tally *total = &summary->campaign->total;
    struct chart_bar bars[OUTCOME_NOT_FIRED];
    char notes[OUTCOME_NOT_FIRED][64];
    for (enum run_outcome outcome = 0; outcome < OUTCOME_NOT_FIRED; outcome++) {
        const struct outcome_info *info = &outcome_table[outcome];
        const struct proportion part = percentage(total, outcome);
        snprintf(notes[outcome], sizeof notes[outcome], "%u (%.1f%% to %.1f%%)",
                 total->counts[outcome], part.low, part.high);
        bars[outcome] = (struct chart_bar){info->name, notes[outcome], info->colour,
                                           part.share, part.low,       part.high};
    }
    char *subtitle = text_of(print_subtitle, summary, 0);
    const struct bar_chart chart = {
        .title = "Outcomes of injected faults",
        .subtitle = subtitle ? subtitle : "",
        .axis = "Share of the runs in which a fault fired, with 95% confidence intervals",
        .unit = "%",
        .bars = bars,
        .bar_count = OUTCOME_NOT_FIRED,
    };
    const bool saved = chart_save_bars(&chart, path, error);
    free(subtitle);
    return saved;
}
