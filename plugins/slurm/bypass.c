/* What Slurm would run beside a task's arm, or in its place: the user's own container, and the
 * user's scripts before and after each task. */
#include "plugin.h"

#include <linux/capability.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct stat root_folder, user_namespace;
static bool prolog_barred, epilog_barred;
static int forks_left;

/* Call this from slurm_spank_init(): Slurm takes other plugins' options out of the environment
 * after that. */
bool asks_for_container(spank_t spank)
{
    static const char *const variables[] = {
        "SLURM_CONTAINER",
        "_SLURM_SPANK_OPTION_pyxis_container_image",
        "_SLURM_SPANK_OPTION_pyxis_container_name",
        "PYXIS_CONTAINER_IMAGE",
        "PYXIS_CONTAINER_NAME",
    };
    char value[1];
    for (size_t at = 0; at < sizeof variables / sizeof *variables; at++)
        if (spank_getenv(spank, variables[at], value, sizeof value) != ESPANK_ENV_NOEXIST)
            return true;
    return false;
}

void note_root_folder(void)
{
    stat("/", &root_folder);
}

/* In the task, once Slurm has put it into the site's own namespaces. */
void note_user_namespace(void)
{
    stat("/proc/self/ns/user", &user_namespace);
}

static bool has_changed(const char *path, const struct stat *before)
{
    struct stat now = {0};
    stat(path, &now);
    return now.st_dev != before->st_dev || now.st_ino != before->st_ino;
}

/* A plugin that comes before this one may have moved the task, whatever its variables say. The
 * launcher's path would then name a file of the user's. */
bool has_entered_container(void)
{
    return has_changed("/", &root_folder) || has_changed("/proc/self/ns/user", &user_namespace);
}

/* Slurm tells no plugin of --task-prolog or --task-epilog, and has no setting against them. But it
 * forks for each: the task does for the first, and slurmstepd for the second. */
static void before_fork(void)
{
    if (!prolog_barred || forks_left-- > 0)
        return;
    dprintf(STDERR_FILENO,
            "error: the task was not started: its partition enforces an arm, and --task-prolog or "
            "another plugin would run a program outside it\n  fix: run that from the task itself\n");
    _exit(CANNOT_ISOLATE);
}

/* The child can do all that root can but become the user, which ends it before the epilog. */
static void in_child(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (!epilog_barred)
        return;
    if (syscall(SYS_capget, &header, sets) < 0)
        _exit(CANNOT_ISOLATE);
    sets[0].effective &= ~(1U << CAP_SETUID);
    sets[0].permitted &= ~(1U << CAP_SETUID);
    if (syscall(SYS_capset, &header, sets) < 0)
        _exit(CANNOT_ISOLATE);
}

void watch_forks(void)
{
    pthread_atfork(before_fork, NULL, in_child);
}

/* The site's TaskProlog comes first, and takes one fork. */
void bar_task_prolog(void)
{
    forks_left = &slurm_conf && slurm_conf.task_prolog && *slurm_conf.task_prolog;
    prolog_barred = true;
}

/* The site's TaskEpilog cannot be told from the user's, so where there is one, both run. */
void bar_task_epilog(bool barred)
{
    epilog_barred = barred && !(&slurm_conf && slurm_conf.task_epilog && *slurm_conf.task_epilog);
}
