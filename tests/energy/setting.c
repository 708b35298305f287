#include "energy/setting.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/paths.h"

enum {
    PATIENCE_SECONDS = 60
};

static char *kept_profile;

const char *energy_file(const char *kind)
{
    static struct path path;
    assert_true(path_format(&path, &(struct error){0}, "%s/energy/%s.%s",
                            getenv("CUSHION_STATE_DIR"), card_uuid_of(0, 16).text, kind));
    return path.text;
}

int profile_once(void **state)
{
    size_t size;
    if (enter_scratch_folder(state) != 0)
        return -1;
    use_card("gtx980");
    run_expecting(0, ENERGY("profile") "--apply --runs 30");
    kept_profile = file_read(energy_file("offset.json"), 1 << 20, &size, &(struct error){0});
    return leave_card(state) || !kept_profile;
}

int forget_profile(void **state)
{
    (void)state;
    free(kept_profile);
    return 0;
}

void use_profile(const char *spec)
{
    use_card(spec);
    run_expecting(0, "mkdir -p state/energy");
    assert_true(file_replace(energy_file("offset.json"), kept_profile, strlen(kept_profile),
                             FILE_DISPOSABLE, &(struct error){0}));
}

double number_at(const char *path, const char *pointer_format, ...)
{
    char pointer[128];
    va_list arguments;
    va_start(arguments, pointer_format);
    vsnprintf(pointer, sizeof pointer, pointer_format, arguments);
    va_end(arguments);
    const char *text = json_at(path, pointer);
    return strcmp(text, "null") == 0 ? INFINITY : strtod(text, NULL);
}

void assert_restored(void)
{
    const double deadline = clock_seconds() + PATIENCE_SECONDS;
    while (access(energy_file("journal.json"), F_OK) == 0 && clock_seconds() < deadline)
        usleep(1000);
    assert_int_not_equal(access(energy_file("journal.json"), F_OK), 0);
    const struct card_state card = card_now();
    assert_int_equal(card.settings.offset_mhz, 0);
    assert_int_equal(card.settings.locked_mhz, 0);
    assert_int_equal(card.settings.power_limit_mw, 0);
    assert_int_equal(card.unsafe_orders, 0);
}

unsigned trial_count(unsigned quick)
{
    const char *text = getenv("TRIALS");
    return text ? (unsigned)strtoul(text, NULL, 10) : quick;
}
