/* The node's folders that a task gets to see: the site's list, and the job's own. */
#include "launcher.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *const system_folders[] = {"/bin", "/boot", "/dev",  "/etc", "/lib", "/lib64",
                                             "/proc", "/run", "/sbin", "/sys", "/usr", "/var/run"};

static bool lies_in(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    return strcmp(folder, "/") == 0 ||
           (strncmp(path, folder, size) == 0 && (path[size] == '/' || path[size] == '\0'));
}

static bool is_off_limits(const char *path, const char *scratch)
{
    for (size_t at = 0; at < sizeof system_folders / sizeof *system_folders; at++)
        if (lies_in(path, system_folders[at]))
            return true;
    return lies_in(scratch, path) || lies_in(path, scratch);
}

/* A user chooses these paths, and must not bring in the node's system or the runtime's files. */
static bool may_bind(const char *path, mode_t kind, const char *scratch)
{
    char real[PATH_MAX];
    struct stat info;
    if (!path || *path != '/' || strstr(path, "//") || strstr(path, "/./") || strstr(path, "/../") ||
        strpbrk(path, "\n\r") || !realpath(path, real) || stat(real, &info) < 0)
        return false;
    const char *last = strrchr(path, '/');
    return (info.st_mode & S_IFMT) == kind && strcmp(last, "/..") != 0 && strcmp(last, "/.") != 0 &&
           !is_off_limits(path, scratch) && !is_off_limits(real, scratch);
}

static size_t add(struct bind *binds, size_t count, const char *path, bool read_only)
{
    struct stat info;
    if (count < MAX_BINDS && stat(path, &info) == 0)
        binds[count++] = (struct bind){path, read_only};
    return count;
}

/* One of the site's binds keeps its mode for all that is in it. */
static size_t add_job_path(struct bind *binds, size_t count, char *path, mode_t kind,
                           const char *scratch)
{
    for (size_t size = path ? strlen(path) : 0; size > 1 && path[size - 1] == '/'; size--)
        path[size - 1] = '\0';
    bool wanted = may_bind(path, kind, scratch);
    for (size_t at = 0; wanted && at < count; at++)
        wanted = !lies_in(path, binds[at].path);
    if (wanted)
        return add(binds, count, path, kind == S_IFREG);
    free(path);
    return count;
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct bind *)one)->path, ((const struct bind *)other)->path);
}

/* The binds are sorted, so that a folder comes before what is in it. A path that this node lacks
 * is left out. */
size_t find_binds(struct bind *binds, const struct launch *launch, const char *folder)
{
    const struct line *site = launch->arms->lines;
    const char *scratch = value_of(site, "scratch");
    const char *job_folders[] = {getenv("HOME"), getenv("_CONDOR_SCRATCH_DIR"), folder,
                                 getenv("TMPDIR")};
    size_t count = 0;
    EACH_LINE(line, site, "bind")
        count = add(binds, count, line->value, false);
    EACH_LINE(line, site, "bind-read-only")
        count = add(binds, count, line->value, true);
    for (size_t at = 0; at < sizeof job_folders / sizeof *job_folders; at++)
        if (job_folders[at] && find_line(site, "bind-job-folders"))
            count = add_job_path(binds, count, strdup(job_folders[at]), S_IFDIR, scratch);
    /* The program may lie elsewhere, such as a batch script in slurmd's spool. */
    const char *files[] = {launch->words[0], launch->wrapped_program, getenv("_CONDOR_CHIRP_CONFIG")};
    for (size_t at = 0; at < sizeof files / sizeof *files; at++)
        if (files[at])
            count = add_job_path(binds, count, strdup(files[at]), S_IFREG, scratch);
    qsort(binds, count, sizeof *binds, by_path);
    return count;
}
