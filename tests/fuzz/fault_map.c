/* An edit of any file either keeps every SM that it recorded, or fails and leaves it as it was. */
#include <assert.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "faultmap/edit.h"

#define UUID "GPU-00000000-0000-0000-0000-000000000000"

static char state[] = "/dev/shm/cushion-fuzz-XXXXXX"; /* in memory, because edits are flushed */
static struct path path;
static struct error error;

static int delete_one(const char *name, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    return remove(name);
}

static void delete_state(void)
{
    nftw(state, delete_one, 4, FTW_DEPTH | FTW_PHYS);
}

static void create_state(void)
{
    const bool created = mkdtemp(state) && path_format(&path, &error, "%s/maps", state) &&
                         file_make_folder(path.text, &error) &&
                         fault_map_path(&path, state, UUID, &error) && atexit(delete_state) == 0;
    assert(created);
}

static bool load(struct smset *bad)
{
    struct fault_map map;
    const bool loaded = fault_map_load(&map, state, UUID, &error);
    *bad = map.bad_sms;
    fault_map_free(&map);
    return loaded;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!path.text[0])
        create_state();
    const bool stored = file_replace(path.text, data, size, FILE_DISPOSABLE, &error);
    assert(stored);

    struct smset before;
    const bool readable = load(&before);
    const struct smset added = smset_first(1);
    if (fault_map_add(state, &(struct gpu){UUID, UUID, "card", 0}, &added,
                      &(struct fault_origin){"fuzz", NULL, UNIT_BIT(SM_FP32)}, &error)) {
        struct smset after;
        const struct smset expected = smset_union(&before, &added);
        assert(readable && load(&after) && smset_equal(&after, &expected));
        return 0;
    }
    size_t kept_size;
    char *kept = file_read(path.text, size, &kept_size, &error);
    assert(kept && kept_size == size && memcmp(kept, data, size) == 0);
    free(kept);
    return 0;
}
