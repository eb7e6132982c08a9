/* A job's own /tmp, /var/tmp, /dev/shm, TMPDIR and home, which its tasks on one node share.
 *
 * Each lies in a holder, heptare-job-UID-HOST-JOB.N, in the folder that it stands in for. So it has
 * that folder's file system and quota. Every task holds a shared lock on the holder. A job's script
 * removes it at its end. Where a job has only steps, none can know that it is the last, so a holder
 * with files in it stays, as those files would without isolation. A holder that may have results
 * in it is never removed: a home, or a temporary folder that the working folder lies in. */
#include "launcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAX_HOLDERS 16
#define MAX_NAMES 1000
#define ENDS_WITH_SCRIPT "ends-with-script"
#define AROUND_WORK "around-working-folder"
#define HOME_NAME "home"
#define TEMPORARY_NAME "tmp"
#define IDLE_JOB_S (7 * 24 * 3600)
/* These modes tell a mere mount point from what the job has made. */
#define POINT_FOLDER 01700
#define POINT_FILE 0

static struct holder {
    char path[PATH_MAX];
    int held;
} holders[MAX_HOLDERS];
static size_t holder_count;

static bool is_disposable(const char *name)
{
    static const char *const names[] = {".", "..", ".cache", ".apptainer", ".singularity", ".root_hist"};
    for (size_t at = 0; at < sizeof names / sizeof *names; at++)
        if (strcmp(name, names[at]) == 0)
            return true;
    return false;
}

/* Returns the name of the holder's folder if the job may have left results in it, or else NULL. */
static const char *folder_with_results(int holder)
{
    const char *name = faccessat(holder, AROUND_WORK, F_OK, 0) == 0 ? TEMPORARY_NAME : HOME_NAME;
    DIR *folder = fdopendir(openat(holder, name, TO_READ));
    if (!folder)
        return faccessat(holder, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ? name : NULL;
    bool found = false;
    for (struct dirent *entry; !found && (entry = readdir(folder));)
        found = !is_disposable(entry->d_name);
    closedir(folder);
    return found ? name : NULL;
}

static bool is_abandoned(int holder, const struct stat *info)
{
    bool had_script = faccessat(holder, ENDS_WITH_SCRIPT, F_OK, 0) == 0;
    return info->st_mtime < time(NULL) - (had_script ? LOCKED_WITHIN_S : IDLE_JOB_S) &&
           !folder_with_results(holder);
}

/* A TMPDIR may be on a shared file system, where a lock means nothing to other nodes. */
static const char *users_prefix(void)
{
    static char prefix[NAME_ROOM];
    char host[NAME_ROOM] = "";
    gethostname(host, sizeof host - 1);
    snprintf(prefix, sizeof prefix, OWN_PREFIX "%u-%.64s-", geteuid(), host);
    return prefix;
}

/* Any job but Slurm's has just one launcher. */
static const char *jobs_name(const struct launch *launch)
{
    static char name[32];
    uint64_t drawn = (uint64_t)now_ns();
    if (launch->slurm_job)
        snprintf(name, sizeof name, "%lu", launch->slurm_job);
    else if (!*name && getrandom(&drawn, sizeof drawn, GRND_NONBLOCK) != 0)
        snprintf(name, sizeof name, "x%jx", (uintmax_t)drawn);
    return name;
}

/* Another user may have taken a name. All tasks of the job then come to the same next one. */
static bool hold(struct holder *holder, const struct launch *launch, const char *parent)
{
    for (unsigned number = 0, tries = 0; tries < MAX_NAMES; tries++) {
        struct stat named, held;
        snprintf(holder->path, sizeof holder->path, "%.3000s/%s%s.%u", parent, users_prefix(),
                 jobs_name(launch), number);
        if (mkdir(holder->path, 0700) < 0 && errno != EEXIST)
            return false;
        if (lstat(holder->path, &named) < 0)
            continue;
        if (!S_ISDIR(named.st_mode) || named.st_uid != geteuid()) {
            number++;
            continue;
        }
        holder->held = open(holder->path, TO_READ);
        /* The job's last step may have removed it, up to the moment at which we have the lock. */
        if (flock(holder->held, LOCK_SH) == 0 && fstat(holder->held, &held) == 0 &&
            lstat(holder->path, &named) == 0 && held.st_nlink > 0 && held.st_ino == named.st_ino)
            return true;
        close(holder->held);
    }
    return false;
}

/* Returns the path of the job's folder of that name in `parent`, or NULL. */
static char *own_folder(const struct launch *launch, const char *parent, const char *name, mode_t mode)
{
    struct holder *holder = &holders[holder_count];
    struct stat info;
    char *path;
    if (holder_count == MAX_HOLDERS || !hold(holder, launch, parent))
        return NULL;
    holder_count++;
    remove_leftovers(parent, users_prefix(), is_abandoned);
    if (launch->ends_job)
        mknodat(holder->held, ENDS_WITH_SCRIPT, S_IFREG | 0600, 0);
    mkdirat(holder->held, name, mode);
    bool made = fstatat(holder->held, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(info.st_mode);
    return made && asprintf(&path, "%s/%s", holder->path, name) > 0 ? path : NULL;
}

/* Slurm's job_container/tmpfs mounts BASE/JOB/.JOB, or a folder in that. */
static bool is_from_slurm(const struct launch *launch, const char *path)
{
    char *line = NULL, root[PATH_MAX + 1], place[PATH_MAX], mark[64];
    size_t room = 0;
    bool found = false;
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    snprintf(mark, sizeof mark, "/.%lu/", launch->slurm_job);
    while (mounts && getline(&line, &room, mounts) > 0)
        if (sscanf(line, "%*s %*s %*s %4095s %4095s", root, place) == 2 && strcmp(place, path) == 0)
            found = strstr(strcat(root, "/"), mark);
    if (mounts)
        fclose(mounts);
    free(line);
    return found;
}

/* HTCondor's MOUNT_UNDER_SCRATCH mounts the folder of the same name in the sandbox. */
static bool is_from_condor(const char *path)
{
    char inside[2 * PATH_MAX];
    struct stat one, other;
    const char *sandbox = getenv("_CONDOR_SCRATCH_DIR");
    if (!sandbox || !strstr(sandbox, "/dir_"))
        return false;
    snprintf(inside, sizeof inside, "%s%s", sandbox, path);
    return stat(path, &one) == 0 && lstat(inside, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

static bool find_source(struct launch *launch, struct bind *bind)
{
    if (launch->slurm_job ? is_from_slurm(launch, bind->path) : is_from_condor(bind->path)) {
        bind->kind = WRITABLE; /* It is the job's alone already, with what was put there for it. */
        return true;
    }
    bool is_home = bind->kind == OWN_HOME;
    mode_t mode = is_home ? 0700 : 01777;
    bind->source = own_folder(launch, bind->path, is_home ? HOME_NAME : TEMPORARY_NAME, mode);
    if (!bind->source)
        bind->source = own_folder(launch, "/tmp", is_home ? HOME_NAME : "spare", mode);
    return bind->source ||
           FAULT(launch, "cannot make the job's own %.1000s: %s", bind->path, strerror(errno));
}

/* Apptainer passes over a bind from one place in /dev to another, but follows a link to it. */
static bool link_from_scratch(struct launch *launch, struct bind *bind)
{
    char *link;
    if (!*launch->scratch && !make_scratch(launch))
        return false;
    if (asprintf(&link, "%s/own-%td", launch->scratch, bind - launch->binds) < 0 ||
        symlink(bind->source, link) < 0)
        return FAULT(launch, "cannot make a link in %.1000s: %s", launch->scratch, strerror(errno));
    bind->source = link;
    return true;
}

static bool is_point(const struct stat *info)
{
    /* A folder inherits S_ISGID from its parent. */
    return (info->st_mode & ~(mode_t)S_ISGID) == (S_IFDIR | POINT_FOLDER) ||
           (info->st_mode == (S_IFREG | POINT_FILE) && info->st_size == 0);
}

/* Follows none of the job's links. Fails if the job has something of its own in that place. */
static bool make_point(const struct bind *around, const struct bind *bind)
{
    char copy[PATH_MAX], *rest = strcpy(copy, bind->path + strlen(around->path) + 1);
    int folder = open(around->source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool made = false;
    for (const char *name; folder >= 0 && (name = strsep(&rest, "/"));) {
        struct stat info;
        if (rest || bind->is_folder)
            mkdirat(folder, name, POINT_FOLDER);
        else
            mknodat(folder, name, S_IFREG | POINT_FILE, 0);
        made = !rest && fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && is_point(&info);
        int next = rest ? openat(folder, name, TO_READ) : -1;
        close(folder);
        folder = next;
    }
    return made;
}

/* Returns the own folder in which the task would find this path, if it would in one. */
static const struct bind *own_around(const struct launch *launch, size_t count, const char *path)
{
    while (count-- > 0)
        if (lies_in(path, launch->binds[count].path))
            return is_own(&launch->binds[count]) ? &launch->binds[count] : NULL;
    return NULL;
}

/* An srun may be started in a folder that only its job has. Slurm then starts the task in /tmp. */
static void find_working_folder(const struct launch *launch, char folder[PATH_MAX])
{
    const char *wanted = getenv("PWD");
    char outside[2 * PATH_MAX];
    if (!launch->slurm_job || !wanted || strcmp(folder, "/tmp") != 0 || access(wanted, F_OK) == 0)
        return;
    const struct bind *around = own_around(launch, launch->bind_count, wanted);
    if (!around)
        return;
    snprintf(outside, sizeof outside, "%s%s", around->source, wanted + strlen(around->path));
    if (access(outside, F_OK) == 0)
        snprintf(folder, PATH_MAX, "%s", wanted);
}

/* Otherwise the job would only say that it cannot find its input. */
static void warn_of_home(const struct launch *launch, const char *folder)
{
    const struct bind *around = own_around(launch, launch->bind_count, folder);
    const char *task = launch->slurm_job ? getenv("SLURM_PROCID") : NULL;
    if (around && around->kind == OWN_HOME && strcmp(around->path, folder) == 0 &&
        (!task || strcmp(task, "0") == 0))
        dprintf(STDERR_FILENO, "warning: this job works in %s, and has an empty one of its "
                "own\n  fix: to let it see your files, start it in a folder below\n", folder);
}

/* To a job in $TMPDIR/run, ../results looks like a folder that lasts. */
static void mark_if_around(const struct bind *bind, const char *folder)
{
    if (bind->kind == OWN && lies_in(folder, bind->path) && strcmp(folder, bind->path) != 0)
        mknodat(holders[holder_count - 1].held, AROUND_WORK, S_IFREG | 0600, 0);
}

bool take_own_folders(struct launch *launch, char folder[PATH_MAX])
{
    mode_t job_umask = umask(0);
    size_t kept = 0;
    bool made = true;
    for (size_t at = 0; made && at < launch->bind_count; at++) {
        const struct bind *around = own_around(launch, kept, launch->binds[at].path);
        if (around && !make_point(around, &launch->binds[at]))
            continue;
        struct bind *bind = memmove(&launch->binds[kept++], &launch->binds[at], sizeof *bind);
        made = !is_own(bind) || find_source(launch, bind);
        if (made)
            mark_if_around(bind, folder);
        if (made && bind->source && lies_in(bind->source, "/dev"))
            made = link_from_scratch(launch, bind);
    }
    launch->bind_count = kept;
    umask(job_umask);
    if (made) {
        find_working_folder(launch, folder);
        warn_of_home(launch, folder);
    }
    return made;
}

/* Removes the mount points in a folder, and then the folder if that leaves it empty. */
static void remove_if_unused(int parent, const char *name, bool is_holder)
{
    DIR *folder = fdopendir(openat(parent, name, TO_READ));
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat info;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            fstatat(dirfd(folder), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (S_ISDIR(info.st_mode) && (is_holder || is_point(&info)))
            remove_if_unused(dirfd(folder), entry->d_name, false);
        else if (is_point(&info))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (folder)
        closedir(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void leave_own_folders(const struct launch *launch)
{
    for (size_t at = 0; at < holder_count; at++) {
        const struct holder *holder = &holders[at];
        futimens(holder->held, NULL);
        bool is_last = flock(holder->held, LOCK_EX | LOCK_NB) == 0;
        if (is_last)
            remove_if_unused(AT_FDCWD, holder->path, true);
        const char *results = folder_with_results(holder->held);
        if (results && is_last)
            dprintf(STDERR_FILENO, "heptare: what this job wrote outside its working folder is in "
                    "%s/%s\n", holder->path, results);
        if (!results && launch->ends_job)
            remove_folder(holder->path);
        close(holder->held);
    }
}
