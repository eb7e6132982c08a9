/* The spool has a folder for each scheduler, and in that a file for each writer.
 *
 * Slurm's is root's alone. HTCondor's wrapper runs as the job's user, so that folder is like /tmp.
 * No path holds anything that a user chose. */
#include "policy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define FLAGS (O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

static DIR *open_folder(const struct arms *arms, const struct job *job)
{
    char path[4096];
    struct stat info;
    snprintf(path, sizeof path, "%s/%s", value_of(arms->lines, "spool"), job->scheduler);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    if (folder < 0)
        return NULL;
    bool shared = strcmp(job->scheduler, "htcondor") == 0;
    DIR *entries = NULL;
    errno = EPERM;
    if (fstat(folder, &info) == 0 && (info.st_uid == 0 || info.st_uid == geteuid()) &&
        (shared ? info.st_mode & S_ISVTX : !(info.st_mode & 077)))
        entries = fdopendir(folder);
    if (!entries)
        close(folder);
    return entries;
}

static bool is_ours(const char *name, const struct stat *info)
{
    const char *ending = strrchr(name, '.'); /* a file that was rotated or packed has another */
    return S_ISREG(info->st_mode) && info->st_uid == geteuid() && info->st_nlink == 1 &&
           !(info->st_mode & 077) && ending && strcmp(ending, ".jsonl") == 0;
}

/* Opens our file for appending. Fails with ENOSPC if the folder holds max_pct of its bound. */
int open_spool(const struct arms *arms, const struct job *job, int max_pct, int *used_pct)
{
    DIR *folder = open_folder(arms, job);
    if (!folder)
        return -1;
    char our_name[NAME_ROOM] = "";
    double used_mb = 0, bound_mb = strtod(value_of(arms->lines, "spool-mb"), NULL);
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat info;
        if (fstatat(dirfd(folder), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(info.st_mode))
            continue;
        used_mb += (double)info.st_size / 1e6;
        if (is_ours(entry->d_name, &info))
            snprintf(our_name, sizeof our_name, "%s", entry->d_name);
    }
    int file = -1;
    uint64_t unguessable;
    struct utsname node;
    *used_pct = used_mb < bound_mb ? (int)(100 * used_mb / bound_mb) : 100;
    if (*used_pct >= max_pct) {
        errno = ENOSPC;
    } else if (*our_name) {
        file = openat(dirfd(folder), our_name, FLAGS);
    } else if (uname(&node) == 0 && getrandom(&unguessable, sizeof unguessable, 0) > 0) {
        snprintf(our_name, sizeof our_name, "%s-%u-%016jx.jsonl", node.nodename, geteuid(),
                 (uintmax_t)unguessable);
        file = openat(dirfd(folder), our_name, FLAGS | O_CREAT | O_EXCL, 0600);
    }
    int error = errno;
    closedir(folder);
    errno = error;
    return file;
}
