#include "base/paths.h"

#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/options.h"

bool path_format(struct path *path, struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(path->text, sizeof path->text, format, arguments);
    va_end(arguments);
    return length < (int)sizeof path->text ||
           error_set(error, "the path %.80s... is too long", path->text);
}

bool path_of_state(struct path *path, struct error *error)
{
    const char *chosen = option_get(OPTION_STATE_DIR);
    if (chosen)
        return path_format(path, error, "%s", chosen);
    if (geteuid() == 0)
        return path_format(path, error, SYSTEM_STATE_DIR);

    const char *state_home = getenv("XDG_STATE_HOME");
    if (state_home && state_home[0] == '/') /* the XDG specification ignores relative paths */
        return path_format(path, error, "%s/cushion", state_home);
    const char *home = getenv("HOME");
    if (!home || !home[0]) {
        const struct passwd *user = getpwuid(geteuid());
        if (!user)
            return error_set(error, "no home folder to keep state in; set CUSHION_STATE_DIR");
        home = user->pw_dir;
    }
    return path_format(path, error, "%s/.local/state/cushion", home);
}

bool path_of_cache(struct path *path, const char *name, struct error *error)
{
    struct path state;
    struct path folder;
    return path_of_state(&state, error) && path_format(&folder, error, "%s/cache", state.text) &&
           file_make_folder(folder.text, error) &&
           path_format(path, error, "%s/%s", folder.text, name);
}

bool path_of_library(struct path *path, const char *name, struct error *error)
{
    struct path tool;
    if (!realpath("/proc/self/exe", tool.text))
        return error_set(error, "cannot find where cushion is installed: %s", strerror(errno));
    char *folder = dirname(tool.text);
    return fnmatch("*/lib/cushion", folder, 0) == 0
               ? path_format(path, error, "%s/%s", folder, name)
               : path_format(path, error, "%s/lib/cushion/%s", dirname(folder), name);
}
