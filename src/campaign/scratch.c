#include "campaign/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/options.h"

#define KEPT_NAME "%s.before-campaign"

enum {
    MAP_SIZE_LIMIT = 16 << 20,
    OPEN_FOLDERS = 16
};

static bool copy_map(const char *from, const char *to, const char *name, struct error *error)
{
    struct path path;
    size_t size = 0;
    char *text = path_format(&path, error, "%s/%s", from, name)
                     ? file_read(path.text, MAP_SIZE_LIMIT, &size, error)
                     : NULL;
    const bool copied = text && path_format(&path, error, "%s/%s", to, name) &&
                        file_replace(path.text, text, size, FILE_DISPOSABLE, error);
    free(text);
    return copied;
}

static bool copy_maps(const struct scratch *scratch, struct error *error)
{
    struct path state;
    struct path from;
    struct path to;
    if (!path_of_state(&state, error) || !path_format(&from, error, "%s/maps", state.text) ||
        !path_format(&to, error, "%s/maps", scratch->state.text) ||
        !file_make_folder(to.text, error))
        return false;
    DIR *maps = opendir(from.text);
    if (!maps)
        return errno == ENOENT ||
               error_set(error, "cannot read %s: %s", from.text, strerror(errno));
    bool copied = true;
    for (const struct dirent *file; copied && (file = readdir(maps));)
        if (fnmatch("*.json", file->d_name, 0) == 0)
            copied = copy_map(from.text, to.text, file->d_name, error);
    closedir(maps);
    return copied;
}

static bool share_folder(const struct scratch *scratch, const char *name, struct error *error)
{
    struct path state, folder, absolute, link;
    if (!path_of_state(&state, error) || !path_format(&folder, error, "%s/%s", state.text, name) ||
        !file_make_folder(folder.text, error) ||
        !path_format(&link, error, "%s/%s", scratch->state.text, name))
        return false;
    return (realpath(folder.text, absolute.text) && symlink(absolute.text, link.text) == 0) ||
           error_set(error, "cannot link to %s: %s", folder.text, strerror(errno));
}

bool scratch_create(struct scratch *scratch, struct error *error)
{
    const char *base = getenv("TMPDIR");
    base = base && base[0] == '/' && !strchr(base, '%') ? base : "/tmp"; /* --report expands % */
    char *folder = scratch->folder.text;
    if (!path_format(&scratch->folder, error, "%s/cushion-XXXXXX", base) || !mkdtemp(folder)) {
        folder[0] = '\0';
        return error_set(error, "cannot make a folder in %s: %s", base, strerror(errno));
    }
    if (!path_format(&scratch->state, error, "%s/state", folder) ||
        !path_format(&scratch->temporary, error, "%s/tmp", folder) ||
        !path_format(&scratch->report, error, "%s/report.json", folder) ||
        !file_make_folder(scratch->temporary.text, error) || !copy_maps(scratch, error))
        return false;
    share_folder(scratch, "cache", &(struct error){0}); /* without it, runs only start later */
    return !option_get(OPTION_VIRTUAL_CARD) || share_folder(scratch, "virtual", error);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void scratch_remove(const struct scratch *scratch)
{
    if (scratch->folder.text[0])
        nftw(scratch->folder.text, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

bool compared_from_option(struct compared *compared, struct error *error)
{
    char *names = compared->names = strdup(option_get(OPTION_COMPARE) ?: "");
    if (!names)
        return error_set(error, "out of memory");
    for (const char *name; (name = strsep(&names, "\r\n"));) {
        if (*name && compared->count == COMPARED_LIMIT)
            return error_set(error, "--compare: more than %d files", COMPARED_LIMIT);
        if (*name)
            compared->paths[compared->count++] = name;
    }
    return true;
}

static bool set_aside(const char *path, struct error *error)
{
    struct path kept;
    struct stat file;
    if (!path_format(&kept, error, KEPT_NAME, path))
        return false;
    if (lstat(kept.text, &file) == 0)
        return error_set(error,
                         "%s exists: the file is named twice, or a campaign is running or was "
                         "killed; in that case move it back to %s",
                         kept.text, path);
    if (lstat(path, &file) != 0)
        return errno == ENOENT || error_set(error, "%s: %s", path, strerror(errno));
    if (!S_ISREG(file.st_mode))
        return error_set(error, "%s is not a plain file", path);
    return rename(path, kept.text) == 0 ||
           error_set(error, "cannot move %s aside: %s", path, strerror(errno));
}

static void put_back(const char *const *paths, unsigned count)
{
    /* Two names may be one file, so nothing is removed after something has come back. */
    for (unsigned i = 0; i < count; i++)
        unlink(paths[i]);
    for (unsigned i = 0; i < count; i++) {
        struct error ignored;
        struct path kept;
        if (path_format(&kept, &ignored, KEPT_NAME, paths[i]) && rename(kept.text, paths[i]) != 0 &&
            errno != ENOENT)
            log_message("cannot move %s back: %s", kept.text, strerror(errno));
    }
}

bool compared_set_aside(const struct compared *compared, struct error *error)
{
    for (unsigned i = 0; i < compared->count; i++) {
        if (!set_aside(compared->paths[i], error)) {
            put_back(compared->paths, i);
            return error_wrap(error, "--compare");
        }
    }
    return true;
}

void compared_put_back(const struct compared *compared)
{
    put_back(compared->paths, compared->count);
}
