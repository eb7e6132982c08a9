/* Empties a folder, from inside an arm whose workload has left files that the worker may not remove.
 * An image need not have rm. It holds no path and no descriptor, so a tree may be of any depth. */
#include "stopwatch.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum sweep { EMPTIED, WENT_DOWN, STUCK };

/* Removes entries of the working folder, until it meets a folder that has entries of its own. */
static enum sweep sweep_here(void)
{
    DIR *entries = opendir(".");
    enum sweep outcome = entries ? EMPTIED : STUCK;
    for (struct dirent *entry; outcome == EMPTIED && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || remove(name) == 0)
            continue;
        /* Only a real folder gives these errors: never a link, and never a mount point. */
        bool is_full = errno == ENOTEMPTY || errno == EEXIST;
        if (is_full)
            chmod(name, 0777);
        outcome = is_full && chdir(name) == 0 ? WENT_DOWN : STUCK;
    }
    if (entries)
        closedir(entries);
    return outcome;
}

int clear_folder(const char *path)
{
    enum sweep outcome = chdir(path) == 0 ? EMPTIED : STUCK;
    for (long depth = 0; outcome != STUCK;) {
        outcome = sweep_here();
        if (outcome == WENT_DOWN)
            depth++;
        else if (outcome == EMPTIED && depth-- == 0)
            return 0;
        else if (outcome == EMPTIED && chdir("..") < 0)
            outcome = STUCK;
    }
    fprintf(stderr, "error: cannot empty %s: %s\n", path, strerror(errno));
    return STOPWATCH_FAILED;
}
