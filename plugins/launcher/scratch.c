/* The runtime's own folder for one task, which the task does not get to see.
 *
 * Its launcher holds a lock on it. So the user's next launcher can tell what a killed one left. */
#include "launcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "task-"

/* Follows no link, and enters no other file system. */
static void remove_tree(int parent, const char *name, dev_t device)
{
    struct stat info;
    if (unlinkat(parent, name, 0) == 0 || fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISDIR(info.st_mode) || info.st_dev != device)
        return;
    /* An overlay's work folder has no permissions at all. */
    DIR *folder = fchmodat(parent, name, 0700, 0) ? NULL : fdopendir(openat(parent, name, TO_READ));
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_tree(dirfd(folder), entry->d_name, device);
    if (folder)
        closedir(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

/* Removes those of this user's folders that are old, and that no launcher holds. */
void remove_leftovers(const char *parent, const char *prefix,
                      bool (*is_old)(int folder, const struct stat *info))
{
    DIR *folder = opendir(parent);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat info;
        bool named = strncmp(entry->d_name, prefix, strlen(prefix)) == 0;
        int leftover = named ? openat(dirfd(folder), entry->d_name, TO_READ) : -1;
        if (leftover < 0)
            continue;
        if (fstat(leftover, &info) == 0 && info.st_uid == geteuid() &&
            is_old(leftover, &info) && flock(leftover, LOCK_EX | LOCK_NB) == 0)
            remove_tree(dirfd(folder), entry->d_name, info.st_dev);
        close(leftover);
    }
    if (folder)
        closedir(folder);
}

/* root/ becomes an image once the runtime has bound that image's folders into it. */
static bool make_root(const struct launch *launch, int scratch)
{
    if (!find_line(launch->arm + 1, "root-folder") && !find_line(launch->arm + 1, "root-link"))
        return true;
    int root = mkdirat(scratch, "root", 0700) == 0 ? openat(scratch, "root", TO_READ) : -1;
    bool made = root >= 0;
    EACH_LINE(line, launch->arm + 1, "root-folder")
        made = made && mkdirat(root, line->value, 0700) == 0;
    EACH_LINE(line, launch->arm + 1, "root-link") { /* NAME, a tab, TARGET */
        char name[NAME_ROOM];
        size_t size = strcspn(line->value, "\t");
        snprintf(name, sizeof name, "%.*s", (int)size, line->value);
        made = made && line->value[size] && symlinkat(line->value + size + 1, root, name) == 0;
    }
    close(root);
    return made;
}

static bool should_be_locked(int folder, const struct stat *info)
{
    (void)folder;
    return info->st_mtime < time(NULL) - LOCKED_WITHIN_S;
}

bool make_scratch(struct launch *launch)
{
    const char *parent = value_of(launch->arms->lines, "scratch");
    remove_leftovers(parent, PREFIX, should_be_locked);
    snprintf(launch->scratch, sizeof launch->scratch, "%.1000s/" PREFIX "XXXXXX", parent);
    mode_t job_umask = umask(077);
    int held = mkdtemp(launch->scratch) ? open(launch->scratch, TO_READ) : -1;
    bool made = held >= 0 && flock(held, LOCK_EX) == 0 && make_root(launch, held);
    umask(job_umask);
    if (held < 0)
        *launch->scratch = '\0';
    return made || FAULT(launch, "cannot make a folder in %.1000s: %s", parent, strerror(errno));
}

void remove_folder(const char *path)
{
    struct stat info;
    if (lstat(path, &info) == 0)
        remove_tree(AT_FDCWD, path, info.st_dev);
}
