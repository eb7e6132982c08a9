/* Which of the node's folders a task gets to see, and in place of which its job has its own.
 *
 * Jobs of a pool account have one user ID, so no permission keeps them apart. Nothing that all jobs
 * of an account use is therefore bound, unless the site lists it. This file only decides. */
#include "launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char *const system_folders[] = {"/bin", "/boot", "/dev",  "/etc", "/lib", "/lib64",
                                             "/proc", "/run", "/sbin", "/sys", "/usr", "/var/run"};
/* How the folders begin that other jobs have in /tmp. */
static const char *const others_names[] = {"/" OWN_PREFIX, PMIX_FOLDER};
/* Each names one file that the job was given. */
static const char *const file_variables[] = {"X509_USER_PROXY", "BEARER_TOKEN_FILE", "KRB5CCNAME"};

static char condor_execute[PATH_MAX]; /* holds the slots of all jobs */

bool lies_in(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    return strcmp(folder, "/") == 0 ||
           (size && strncmp(path, folder, size) == 0 && (path[size] == '/' || path[size] == '\0'));
}

static bool overlap(const char *one, const char *other)
{
    return *one && *other && (lies_in(one, other) || lies_in(other, one));
}

/* Without "//", "/./" or a last "/". It is empty for a path that is not whole, or has a "..". */
static const char *tidy(char tidied[PATH_MAX], const char *path)
{
    size_t used = 0;
    bool sound = path && *path == '/' && strlen(path) < PATH_MAX && !strpbrk(path, "\n\r");
    while (sound && *(path += strspn(path, "/"))) {
        size_t size = strcspn(path, "/");
        sound = size != 2 || strncmp(path, "..", 2) != 0;
        if (size != 1 || *path != '.')
            used += (size_t)sprintf(tidied + used, "/%.*s", (int)size, path);
        path += size;
    }
    tidied[sound ? used : 0] = '\0';
    return tidied;
}

/* One of slurm.conf's folders. In those, %n is the node's name and %h its short host name. */
static const char *on_this_node(char path[PATH_MAX], const char *pattern)
{
    char host[NAME_ROOM] = "";
    const char *node = getenv("SLURMD_NODENAME");
    size_t used = 0;
    gethostname(host, sizeof host - 1);
    host[strcspn(host, ".")] = '\0';
    for (const char *at = pattern; *at && used < PATH_MAX - NAME_ROOM; at++)
        if (*at == '%' && (at[1] == 'n' || at[1] == 'h'))
            used += (size_t)sprintf(path + used, "%.200s", *++at == 'n' && node ? node : host);
        else
            path[used++] = *at;
    path[used] = '\0';
    return path;
}

/* Whether the path would bring in the node's system, the runtime's files or other jobs' files. */
static bool is_off_limits(const struct launch *launch, const char *path)
{
    const struct line *site = launch->arms->lines;
    char spool[PATH_MAX];
    bool off = overlap(path, value_of(site, "scratch")) || overlap(path, condor_execute);
    for (size_t at = 0; at < COUNT(system_folders); at++)
        off |= lies_in(path, system_folders[at]);
    for (size_t at = 0; at < COUNT(others_names); at++)
        off |= strstr(path, others_names[at]) != NULL;
    EACH_LINE(line, site, "own")
        off |= lies_in(line->value, path);
    EACH_LINE(line, site, "slurm-spool")
        off |= overlap(path, on_this_node(spool, line->value));
    return off;
}

/* For a path that the job's user has chosen. */
static bool may_use(const struct launch *launch, const char *path, mode_t kind)
{
    char real[PATH_MAX];
    struct stat info;
    return realpath(path, real) && stat(real, &info) == 0 && (info.st_mode & S_IFMT) == kind &&
           !is_off_limits(launch, path) && !is_off_limits(launch, real);
}

static void append(struct launch *launch, const char *path, enum bind_kind kind)
{
    struct stat info;
    if (launch->bind_count == MAX_BINDS || strlen(path) >= PATH_MAX || stat(path, &info) < 0)
        return;
    struct bind *bind = &launch->binds[launch->bind_count++];
    strcpy(bind->path, path);
    bind->kind = kind;
    bind->is_folder = S_ISDIR(info.st_mode);
    bind->source = NULL;
}

/* What is bound already keeps its mode for all that is in it. */
static void add(struct launch *launch, const char *path, enum bind_kind kind)
{
    for (size_t at = 0; at < launch->bind_count; at++) {
        const struct bind *earlier = &launch->binds[at];
        if (is_own(earlier) ? strcmp(path, earlier->path) == 0 : lies_in(path, earlier->path))
            return;
    }
    append(launch, path, kind);
}

/* `format` makes a name of the job's ID and the step's. */
static void add_for_step(struct launch *launch, const char *folder, const char *format)
{
    char name[NAME_ROOM], path[PATH_MAX + NAME_ROOM];
    snprintf(name, sizeof name, format, launch->slurm_job, launch->slurm_step);
    snprintf(path, sizeof path, "%s/%s", folder, name);
    add(launch, path, WRITABLE);
}

/* Of slurmd's spool a task gets its own script, its own step's PMIx server and, on a configless
 * node, the configuration. PMIx's clients write into their server's folder. */
static void add_slurms(struct launch *launch)
{
    const struct line *site = launch->arms->lines;
    bool usual = find_line(site, "bind-job-folders"), has_pmix = usual && getenv("PMIX_RANK");
    char folder[PATH_MAX], path[PATH_MAX + NAME_ROOM], with_user[64];
    EACH_LINE(line, site, "slurm-spool") {
        snprintf(path, sizeof path, "%s/job%05lu/slurm_script", on_this_node(folder, line->value),
                 launch->slurm_job);
        if (launch->ends_job)
            add(launch, path, READ_ONLY);
        snprintf(path, sizeof path, "%s/conf-cache", folder);
        if (usual)
            add(launch, path, READ_ONLY);
        if (has_pmix)
            add_for_step(launch, folder, "pmix.%lu.%lu");
    }
    if (!has_pmix)
        return;
    const char *chosen = getenv("SLURM_PMIX_TMPDIR");
    on_this_node(folder, chosen ? tidy(path, chosen) : value_of(site, "slurm-tmp"));
    snprintf(with_user, sizeof with_user, "spmix_appdir_%u_%%lu.%%lu", geteuid());
    add_for_step(launch, folder, with_user);
    add_for_step(launch, folder, "spmix_appdir_%lu.%lu"); /* as older releases name it */
}

/* The job's slot is EXECUTE/dir_PID. From 25.4 on, its sandbox is one folder in that, and its ads
 * and the file for condor_chirp are in others. Returns an empty path outside HTCondor. */
static const char *find_condor_slot(char slot[PATH_MAX], const struct launch *launch)
{
    char *name = NULL;
    tidy(slot, launch->slurm_job ? NULL : getenv("_CONDOR_SCRATCH_DIR"));
    for (char *at = slot; (at = strstr(at, "/dir_")); at++)
        name = at;
    *condor_execute = '\0';
    if (name)
        name[1 + strcspn(name + 1, "/")] = '\0';
    if (!may_use(launch, slot, S_IFDIR))
        *slot = '\0';
    else if (name)
        snprintf(condor_execute, sizeof condor_execute, "%.*s", (int)(name - slot), slot);
    return slot;
}

/* The home, or a folder above it, or one that is everybody's, as /tmp is. */
static bool is_common(const char *folder, const char *real_home)
{
    struct stat info;
    return (*real_home && lies_in(real_home, folder)) ||
           (stat(folder, &info) == 0 && (info.st_mode & S_ISVTX) && (info.st_mode & S_IWOTH));
}

static void add_jobs_folders(struct launch *launch, const char *folder)
{
    const struct line *site = launch->arms->lines;
    char path[PATH_MAX], home[PATH_MAX], real_home[PATH_MAX];
    /* An arms file with no "own" line has no words for such a folder. It asks for the node's. */
    bool usual = find_line(site, "bind-job-folders"), keeps_apart = find_line(site, "own");
    find_condor_slot(path, launch);
    if (!may_use(launch, tidy(home, getenv("HOME")), S_IFDIR) || !realpath(home, real_home))
        *home = *real_home = '\0';
    if (usual)
        add(launch, path, WRITABLE);
    if (usual && may_use(launch, folder, S_IFDIR) && !(keeps_apart && is_common(folder, real_home))) {
        add(launch, folder, WRITABLE);
        /* If HOME leads through a link, the job also knows this folder as ~/NAME. */
        if (keeps_apart && lies_in(folder, real_home) && strcmp(home, real_home) != 0 &&
            snprintf(path, sizeof path, "%s%s", home, folder + strlen(real_home)) < PATH_MAX)
            add(launch, path, WRITABLE);
    }
    EACH_LINE(line, site, "own")
        add(launch, line->value, OWN);
    if (!keeps_apart && !usual)
        return;
    add(launch, home, keeps_apart ? OWN_HOME : WRITABLE);
    if (keeps_apart && strcmp(folder, real_home) == 0) /* if HOME leads through a link */
        add(launch, real_home, OWN_HOME);
    if (may_use(launch, tidy(path, getenv("TMPDIR")), S_IFDIR))
        add(launch, path, keeps_apart ? OWN : WRITABLE);
}

static void add_file(struct launch *launch, const char *named)
{
    char path[PATH_MAX];
    if (named && strncmp(named, "FILE:", 5) == 0) /* Kerberos */
        named += 5;
    if (may_use(launch, tidy(path, named), S_IFREG))
        add(launch, path, READ_ONLY);
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct bind *)one)->path, ((const struct bind *)other)->path);
}

/* The binds are sorted, so that a folder comes before what is in it. A path that this node lacks
 * is left out. */
void find_binds(struct launch *launch, const char *folder)
{
    static struct bind binds[MAX_BINDS];
    const struct line *site = launch->arms->lines;
    launch->binds = binds;
    launch->bind_count = 0;
    if (!find_line(launch->arm + 1, "binds"))
        return;
    EACH_LINE(line, site, "bind")
        append(launch, line->value, WRITABLE);
    EACH_LINE(line, site, "bind-read-only")
        append(launch, line->value, READ_ONLY);
    add_jobs_folders(launch, folder);
    if (launch->slurm_job)
        add_slurms(launch);
    for (size_t at = 0; at < COUNT(file_variables) && find_line(site, "bind-job-folders"); at++)
        add_file(launch, getenv(file_variables[at]));
    add_file(launch, launch->words[0]);
    add_file(launch, launch->wrapped_program);
    qsort(binds, launch->bind_count, sizeof *binds, by_path);
}
