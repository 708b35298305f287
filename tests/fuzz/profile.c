/* Whatever loads as an energy profile can be searched and planned with, within its levels. */
#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "energy/plan.h"
#include "energy/profile_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int file = memfd_create("profile", 0);
    const ssize_t written = write(file, data, size);
    assert(written == (ssize_t)size);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    static struct profile profile;
    const bool is_loaded = profile_load(path, &profile, &(struct error){0});
    close(file);
    for (unsigned i = 0; is_loaded && i < profile.subject_count; i++) {
        const struct subject *subject = &profile.subjects[i];
        const struct terms terms = {&profile, subject, SCHEME_BEST, .deepest = LEVEL_LIMIT};
        const struct product_shape shape = square_shape(10000);
        const struct plan plan = plan_choose(&terms, &shape);
        assert(plan.level <= subject_vsafe(subject) && plan.level < profile.level_limit);
        assert(subject_next_errand(subject, profile.level_limit).level < profile.level_limit);
        profile_level_text(&profile, plan.level);
    }
    return 0;
}
