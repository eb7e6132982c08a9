/* Starts an arm once, as `heptare plugin render` did, where no job has any hold on it. */
#include "plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIMIT_S 30
#define LOOKS_PER_S 50
#define MIN_FREE_BYTES (64 << 20)
#define MIN_FREE_FILES 1000
#define VERDICT_FILE 3

struct trial {
    const struct step *step;
    const struct settings *settings;
    uid_t user;
    gid_t group;
};

static bool write_self_to(const char *mount, const char *cgroup)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "/sys/fs/cgroup/%s%s/cgroup.procs", mount, cgroup);
    int file = open(path, O_WRONLY | O_CLOEXEC);
    bool written = file >= 0 && write(file, "0", 1) == 1;
    close(file);
    return written;
}

/* The job's limits cover slurmstepd too. Those of the node's first process are nobody's choice.
 * Each line is ID:CONTROLLERS:PATH, with no controllers for cgroups v2. */
static bool leave_cgroups(void)
{
    FILE *firsts = fopen("/proc/1/cgroup", "re"), *ours = fopen("/proc/self/cgroup", "re");
    char wanted[PATH_MAX], present[PATH_MAX];
    bool left = firsts && ours;
    while (left && fgets(wanted, sizeof wanted, firsts) && fgets(present, sizeof present, ours)) {
        if (strcmp(wanted, present) == 0)
            continue;
        char *rest = wanted;
        strsep(&rest, ":");
        const char *mount = strsep(&rest, ":"), *cgroup = strsep(&rest, "\n");
        if (cgroup && strncmp(mount, "name=", 5) == 0)
            mount += 5;
        left = cgroup && (write_self_to(mount, cgroup) || (!*mount && write_self_to("unified", cgroup)));
    }
    return left;
}

static bool is_needed(const struct trial *trial, const char *folder)
{
    bool needed = strstr(trial->settings->arms, folder) || strstr(trial->settings->launcher, folder);
    for (const struct line *line = trial->step->arms.lines; strcmp(line->key, "end") != 0; line++)
        needed |= strstr(line->value, folder) != NULL;
    return needed;
}

/* Runtimes keep files under foreseeable names in the folders where every user may write. So the
 * trial gets empty ones, unless the site keeps something of the arm's there. */
static bool leave_shared_folders(const struct trial *trial)
{
    static const char *const shared[] = {"/tmp/", "/var/tmp/", "/dev/shm/"};
    int firsts = open("/proc/1/ns/mnt", O_RDONLY | O_CLOEXEC);
    bool left = setns(firsts, CLONE_NEWNS) == 0 && unshare(CLONE_NEWNS) == 0 &&
                mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
    for (size_t at = 0; left && at < sizeof shared / sizeof *shared; at++)
        if (!is_needed(trial, shared[at]))
            left = mount("tmpfs", shared[at], "tmpfs", 0, "mode=1777") == 0 || errno == ENOENT;
    return left;
}

_Noreturn static void become_launcher(const struct trial *trial)
{
    const char *words[] = {trial->settings->launcher, trial->settings->arms, trial->step->choice.arm,
                           "/proc/self/exe", "--version", NULL};
    const char *environment[] = {"PATH=/usr/bin:/bin", NULL};
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    umask(022);
    close(VERDICT_FILE);
    if (chdir("/") < 0 || setgroups(0, NULL) < 0 || setgid(trial->group) < 0 || setuid(trial->user) < 0)
        _exit(EXIT_FAILURE);
    execve(words[0], (char **)words, (char **)environment);
    dprintf(STDERR_FILENO, "error: cannot run %s: %s\n", words[0], strerror(errno));
    _exit(CANNOT_ISOLATE);
}

/* A trial that is slow, or is killed, may only show that the node is busy. */
static enum health watch(const struct trial *trial)
{
    bool apart = leave_shared_folders(trial) && leave_cgroups();
    pid_t launcher = fork();
    if (launcher == 0)
        become_launcher(trial);
    for (int looks = 0, status; launcher > 0 && looks < LIMIT_S * LOOKS_PER_S; looks++) {
        if (waitpid(launcher, &status, WNOHANG) == launcher) {
            if (status == 0)
                return SOUND;
            return apart && status == W_EXITCODE(CANNOT_ISOLATE, 0) ? BROKEN : DOUBTFUL;
        }
        usleep(1000000 / LOOKS_PER_S);
    }
    if (launcher > 0)
        kill(launcher, SIGTERM);
    return DOUBTFUL;
}

static void keep_only(int output, int verdict)
{
    int files[] = {open("/dev/null", O_RDONLY), output, output, verdict};
    for (int at = 0; at <= VERDICT_FILE; at++)
        files[at] = fcntl(files[at], F_DUPFD, VERDICT_FILE + 1);
    for (int at = 0; at <= VERDICT_FILE; at++)
        dup2(files[at], at);
#ifdef SYS_close_range
    if (syscall(SYS_close_range, VERDICT_FILE + 1, ~0U, 0) == 0)
        return;
#endif
    for (long at = sysconf(_SC_OPEN_MAX); at > VERDICT_FILE; at--)
        close((int)at);
}

/* In a grandchild that is left an orphan, since Slurm may pass a user's signals on to all that
 * descends from slurmstepd. */
static enum health run(const struct trial *trial, int output)
{
    enum health health = DOUBTFUL;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return health;
    pid_t child = fork();
    if (child == 0) {
        if (setsid() < 0 || fork() != 0)
            _exit(0);
        keep_only(output, ends[1]);
        health = watch(trial);
        _exit(write(VERDICT_FILE, &health, sizeof health) < 0);
    }
    close(ends[1]);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    while (read(ends[0], &health, sizeof health) < 0 && errno == EINTR)
        continue;
    close(ends[0]);
    return health;
}

/* Any job may have filled the disk. */
static bool is_full(const char *folder)
{
    struct statvfs disk;
    return statvfs(folder, &disk) == 0 && (disk.f_bavail * disk.f_frsize < MIN_FREE_BYTES ||
                                           (disk.f_files && disk.f_favail < MIN_FREE_FILES));
}

/* The first line that the runtime wrote, or else the launcher. */
static void find_cause(char *cause, int output, const char *arm)
{
    char said[MESSAGE_ROOM] = "";
    if (pread(output, said, sizeof said - 1, 0) <= 0)
        strcpy(said, "it gave no reason");
    slurm_info("heptare: the trial of the arm %s said: %s", arm, said);
    snprintf(cause, MESSAGE_ROOM, "the arm %.200s failed its trial: %.1500s", arm, said);
}

/* Only an account for which `render` has seen the arms start can show that they no longer do. A job
 * of that account could reach the trial's processes. */
enum health try_arm(const struct step *step, const struct settings *settings, char *cause)
{
    struct passwd entry, *found = NULL;
    char room[16384];
    if (getpwnam_r(settings->try_as, &entry, room, sizeof room, &found) != 0 || !found ||
        entry.pw_uid == 0)
        return SOUND;
    int output = memfd_create("heptare-trial", MFD_CLOEXEC);
    if (output < 0)
        return SOUND;
    const char *scratch = value_of(step->arms.lines, "scratch");
    bool beyond_doubt = entry.pw_uid != step->job.user && !is_full(scratch);
    enum health health = run(&(struct trial){step, settings, entry.pw_uid, entry.pw_gid}, output);
    if (health != SOUND)
        find_cause(cause, output, step->choice.arm);
    close(output);
    return health == BROKEN && (!beyond_doubt || is_full(scratch)) ? DOUBTFUL : health;
}
