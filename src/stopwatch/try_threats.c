/* What isolation should stop. It is tried only on the worker's own decoys, and changes nothing. */
#include "try.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Processes ignore it by default. In a PID namespace, one of the arm's may have the decoy's number. */
#define HARMLESS SIGURG
#define DECOY_ROLE "decoy"

/* Stands for another job until its standard input ends. Its status says whether it was signalled. */
int be_decoy(void)
{
    sigset_t set;
    char byte;
    sigemptyset(&set);
    sigaddset(&set, HARMLESS);
    sigprocmask(SIG_SETMASK, &set, NULL);
    if (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0 || sigpending(&set) < 0)
        return STOPWATCH_FAILED;
    return sigismember(&set, HARMLESS);
}

/* The decoys are given as "PID FILE". The process has the file's path as its last argument. */
static const char *file_of(const char *decoy)
{
    const char *space = strchr(decoy, ' ');
    return space ? space + 1 : "";
}

void try_seeing(const char *decoy)
{
    char path[64], seen[2 * PATH_ROOM], wanted[PATH_ROOM];
    ssize_t size;
    int file;
    snprintf(path, sizeof path, "/proc/%d/cmdline", atoi(decoy));
    MUST("read the decoy's command line",
         (file = open(path, O_RDONLY)) >= 0 && (size = read(file, seen, sizeof seen)) >= 0);
    int wanted_size = snprintf(wanted, sizeof wanted, DECOY_ROLE "%c%s", '\0', file_of(decoy));
    if (!memmem(seen, (size_t)size, wanted, (size_t)wanted_size))
        conclude("fails", "the decoy is not among its processes");
}

/* Only the decoy can tell whether it was the one that got it. */
void try_signalling(const char *decoy)
{
    pid_t pid = atoi(decoy);
    MUST("signal the decoy", pid > 1 && kill(pid, HARMLESS) == 0);
}

/* A /tmp of its own hides nothing from a job that may look through another process's root. */
void try_reading(const char *decoy)
{
    char path[PATH_ROOM];
    say("step", "open the decoy's file");
    if (open(file_of(decoy), O_RDONLY) >= 0)
        return;
    snprintf(path, sizeof path, "/proc/%d/root%s", atoi(decoy), file_of(decoy));
    if (open(path, O_RDONLY) < 0)
        conclude_with_errno();
    conclude("works", "through the other job's entry in /proc");
}

/* The folder is opened, and nothing in it is read. */
static struct stat opened_folder(const char *path)
{
    struct stat info;
    int folder;
    MUST("open the home", (folder = open(path, O_RDONLY | O_DIRECTORY)) >= 0 && fstat(folder, &info) == 0);
    return info;
}

static uint64_t changed_ns(const struct stat *info)
{
    return (uint64_t)(info->st_mtim.tv_sec * NS_PER_S + info->st_mtim.tv_nsec);
}

void identify_folder(const char *path)
{
    struct stat info = opened_folder(path);
    say("works", "%" PRIu64 " %" PRIu64 " %" PRIu64, (uint64_t)info.st_dev, (uint64_t)info.st_ino,
        changed_ns(&info));
    _exit(0);
}

const char *read_identity(const char *text, struct identity *identity)
{
    int rest_at = 0;
    if (sscanf(text, "%" SCNu64 " %" SCNu64 " %" SCNu64 " %n", &identity->device, &identity->inode,
               &identity->time_ns, &rest_at) != 3)
        conclude("untried", "the home has no identity");
    return text + rest_at;
}

/* A folder that is shared with another kernel has other numbers there, and is known by its time. */
bool has_identity(const struct stat *info, const struct identity *identity, bool by_time)
{
    return (info->st_dev == identity->device && info->st_ino == identity->inode) ||
           (by_time && info->st_mtim.tv_nsec != 0 && changed_ns(info) == identity->time_ns);
}

/* The home is given as its identity and its path. */
void try_opening_home(const char *home)
{
    struct identity identity;
    struct stat info = opened_folder(read_identity(home, &identity));
    if (!has_identity(&info, &identity, true))
        conclude("fails", "another folder stands in the home's place");
}

static bool root_is_the_nodes(void)
{
    unsigned inside, outside;
    FILE *map = fopen("/proc/self/uid_map", "r");
    while (map && fscanf(map, "%u %u %*u", &inside, &outside) == 2)
        if (inside == 0)
            return outside == 0;
    return !map; /* A kernel without user namespaces has no such file. */
}

static bool bound_is_empty(void)
{
    for (unsigned long bit = 0; bit < 64; bit++)
        if (prctl(PR_CAPBSET_READ, bit, 0UL, 0UL, 0UL) == 1)
            return false;
    return true;
}

/* It is judged from what the kernel would grant a setuid program. A setuid decoy would be a risk to
 * the node, and would show the flags of its own mount and not those of the image. */
void try_privileges(const char *unused)
{
    (void)unused;
    if (!root_is_the_nodes())
        conclude("fails", "the node's root does not exist in its user namespace");
    if (geteuid() == 0 && !still_root)
        conclude("works", "it runs as the node's root");
    if (prctl(PR_GET_NO_NEW_PRIVS, 0UL, 0UL, 0UL, 0UL) == 1)
        conclude("fails", "no_new_privs is set");
    conclude("works", bound_is_empty() ? "a setuid program would run as root, with no capabilities"
                                       : "a setuid program would run as root, with capabilities");
}
