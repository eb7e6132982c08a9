#include "launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] = "usage: heptare-isolate ARMS_FILE ARM COMMAND...\n"
                            "       heptare-isolate ARMS_FILE            lists its arms\n";
static int readings_file = -1;
static unsigned task_number;

static void report_to_plugin(const struct readings *readings)
{
    off_t place = (off_t)(task_number * sizeof *readings);
    if (pwrite(readings_file, readings, sizeof *readings, place) < 0)
        return; /* the record then has root's part alone */
}

/* The plugin's variables are not for the task. */
static char *take(const char *name)
{
    const char *value = getenv(name);
    char *copy = value ? strdup(value) : NULL;
    unsetenv(name);
    return copy;
}

static unsigned long number_in(const char *variable)
{
    const char *value = getenv(variable);
    return value ? strtoul(value, NULL, 10) : 0;
}

/* slurmstepd sets these variables over those of the job's user. */
static void describe_step(struct launch *launch)
{
    const char *name = strrchr(launch->words[0], '/');
    launch->slurm_job = number_in("SLURM_JOB_ID");
    launch->slurm_step = number_in("SLURM_STEP_ID");
    launch->ends_job = name && strcmp(name, "/slurm_script") == 0;
}

/* The task with which `heptare plugin render` tries an arm. */
static int try_folders(char **folders)
{
    for (; *folders; folders++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/heptare-XXXXXX", *folders);
        if (mkstemp(path) < 0 || unlink(path) < 0) {
            fprintf(stderr, "error: a job cannot write in %s: %s\n", *folders, strerror(errno));
            return 1;
        }
    }
    return 0;
}

static int run(const char *path, const char *name, char **words, bool from_slurm)
{
    static struct arms arms;
    static struct launch launch = {.arms = &arms, .report = report_to_plugin};
    char list[MESSAGE_ROOM];
    read_arms(&arms, path, geteuid());
    list_arms(list, sizeof list, &arms);
    launch.arm = name ? find_arm(&arms, name) : NULL;
    launch.words = words;
    if (from_slurm)
        describe_step(&launch);
    if (*arms.fault)
        fprintf(stderr, "error: %s\n  fix: as root, run `heptare plugin render` again\n", arms.fault);
    else if (!name)
        return puts(list) < 0;
    else if (!launch.arm)
        fprintf(stderr, "error: there is no arm \"%s\"\n  fix: name one of: %s\n", name, list);
    else
        exit_like(run_isolated(&launch));
    return CANNOT_ISOLATE;
}

int main(int argc, char **argv)
{
    unsigned user, group;
    char *arm = take("HEPTARE_TASK_ARM"), *arms = take("HEPTARE_TASK_ARMS");
    char *program = take("HEPTARE_TASK_PROGRAM"), *readings = take("HEPTARE_TASK_READINGS");
    if (readings && sscanf(readings, "%d %u", &readings_file, &task_number) == 2)
        fcntl(readings_file, F_SETFD, FD_CLOEXEC);
    if (arm && arms && program && argc > 0) { /* Slurm has put us in the program's place. */
        argv[0] = program;
        return run(arms, arm, argv, true);
    }
    if (arm && arms && argc > 1) /* Slurm has put us in front of the task. */
        return run(arms, arm, argv + 1, true);
    if (argc == 2 && sscanf(argv[1], "--inside=%u:%u", &user, &group) == 2)
        return run_inside(user, group);
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("heptare-isolate, for arms files of format 1") < 0;
    if (argc > 2 && strcmp(argv[1], "--write-in") == 0)
        return try_folders(argv + 2);
    if (argc > 2 && strcmp(argv[1], "--confine") == 0)
        confine_and_exec(argv + 2);
    else if ((argc == 2 || argc > 3) && *argv[1] != '-')
        return run(argv[1], argv[2], argv + 3, false);
    fputs(usage, stderr);
    return 2;
}
