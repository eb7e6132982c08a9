/* HTCondor's USER_JOB_WRAPPER. It is static, since a shell would obey the job's environment.
 *
 * HTCondor's configuration names a rule file, whose first line is "#!THIS_PROGRAM --rule". So the
 * kernel tells us which rule holds, and neither the job's ads nor its environment have a say. */
#include "../launcher/launcher.h"
#include "ads.h"
#include "health.h"
#include "starter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOT_STARTED W_EXITCODE(CANNOT_ISOLATE, 0)

static struct rule rule = {.arms = ARMS};
static struct job job = {.scheduler = "htcondor", .step = "batch", .tasks = 1, .has_script = true};
static struct manner manner;
static struct arms arms;
static struct choice choice;
static bool for_sshd, as_init;

_Noreturn static void finish(int status)
{
    if (as_init)
        report_status_as_init(status);
    exit_like(status);
}

/* An sshd's trouble must not end the job beside it. */
static void give_back(const char *why)
{
    if (!for_sshd)
        report_node_fault(why);
}

enum culprit { USER, NODE };

_Noreturn static void refuse(enum culprit culprit, const char *why)
{
    fprintf(stderr, "error: the job was not started: %s\n", why);
    if (culprit == NODE)
        give_back(why);
    finish(NOT_STARTED);
}

static bool load_rule(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    read_rule(file, &rule);
    fclose(file);
    return true;
}

/* The machine ad lies in the sandbox, where the job's user can replace it. So the partition
 * comes from the rule alone. */
static bool load_ads(void)
{
    FILE *job_ad = open_ad("_CONDOR_JOB_AD", ".job.ad");
    FILE *machine_ad = open_ad("_CONDOR_MACHINE_AD", ".machine.ad");
    if (!job_ad || !machine_ad)
        return false;
    read_job_ad(job_ad, &job);
    rewind(job_ad);
    read_manner(job_ad, &manner);
    read_machine_ad(machine_ad, &job);
    fclose(job_ad);
    fclose(machine_ad);
    strcpy(job.partition, rule.partition);
    job.enforced = rule.enforced;
    job.user = geteuid();
    return true;
}

/* A refusal is the user's doing if a job that names no arm would have been taken. */
static enum culprit culprit_of_refusal(void)
{
    static struct job plain;
    static struct choice for_plain;
    plain = job;
    *plain.asked = '\0';
    choose_arm(&for_plain, &arms, &plain);
    return *arms.fault || *for_plain.refusal ? NODE : USER;
}

/* A worker with no rule could then be in one that enforces an arm. */
static bool may_have_partitions(void)
{
    return *arms.fault || find_line(arms.lines, "enforce") || find_line(arms.lines, "default");
}

/* A container that HTCondor starts may not start inside another, and nobody asked for both. */
static bool stands_aside(void)
{
    return manner.in_container && !*job.asked && strcmp(choice.by, "enforced") != 0;
}

/* The word before the job's is ours, and so free to be replaced. */
static char **behind_site_wrapper(char **words)
{
    if (!*rule.site_wrapper)
        return words;
    words[-1] = rule.site_wrapper;
    return words - 1;
}

_Noreturn static void run_bare(char **words)
{
    words = behind_site_wrapper(words);
    execv(words[0], words);
    fprintf(stderr, "error: cannot run %s: %s\n", words[0], strerror(errno));
    finish(W_EXITCODE(127, 0));
}

static void record(const struct outcome *outcome)
{
    /* The job's limit on the size of files must not end it over a record. */
    void (*earlier_handler)(int) = signal(SIGXFSZ, SIG_IGN);
    if (!for_sshd)
        write_record(&arms, &job, &choice, outcome);
    signal(SIGXFSZ, earlier_handler);
}

/* A job that makes checkpoints passes the wrapper once for each segment. */
static void name_segment(void)
{
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) != sizeof number)
        number = (uint64_t)now_ns();
    snprintf(job.segment, sizeof job.segment, "%016jx", (uintmax_t)number);
}

_Noreturn static void run_in_arm(char **words)
{
    static struct launch launch = {.arms = &arms};
    launch.arm = find_arm(&arms, choice.arm);
    launch.wrapped_program = words[0];
    launch.words = behind_site_wrapper(words);
    name_segment();
    record(NULL);
    int64_t began_ns = now_ns();
    struct outcome outcome = {.status = run_isolated(&launch)};
    outcome.wall_ns = now_ns() - began_ns;
    outcome.time_limit = job.limit_s > 0 && outcome.wall_ns / NS_PER_S + 1 >= job.limit_s;
    outcome.readings = launch.readings;
    bool started = launch.readings.stage != NOT_ISOLATED;
    outcome.checkpoint = started && outcome.status == manner.checkpoint_status;
    record(&outcome);
    /* All that a user can choose and so keep an arm from starting is the working folder. */
    if (!started && (!launch.lacks_folder || works_in_sandbox())) {
        char why[MESSAGE_ROOM + 2 * NAME_ROOM];
        snprintf(why, sizeof why, "the arm %.200s did not start: %s", choice.arm, launch.fault);
        give_back(why);
    }
    finish(outcome.status);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "--health") == 0) {
        if (load_rule(argv[2]))
            publish_health(&rule);
        else
            printf("HeptareCanStart = false\n");
        return 0;
    }
    bool has_rule = argc > 2 && strcmp(argv[1], "--rule") == 0;
    char **words = argv + (has_rule ? 3 : 1);
    if (argc < 2 || !*words)
        refuse(USER, "there is no job\n  fix: use this only as a worker's USER_JOB_WRAPPER");
    for_sshd = is_sshd(words);
    as_init = is_pid_namespace_init(words);
    if (has_rule && !load_rule(argv[2]))
        refuse(NODE, "this worker's rule cannot be read\n  fix: " FOR_ADMIN);
    if (!load_ads())
        refuse(NODE, "there are no ClassAds of it\n  fix: use this only as a worker's USER_JOB_WRAPPER");
    if (*rule.site_wrapper && access(rule.site_wrapper, X_OK) < 0)
        refuse(NODE, "the site's own job wrapper cannot be run\n  fix: " FOR_ADMIN);
    read_arms(&arms, rule.arms, 0);
    if (!has_rule && may_have_partitions())
        refuse(NODE, "this worker has no rule that names its partition\n  fix: its admin must "
                     "configure HTCondor as `heptare plugin render` says");
    choose_arm(&choice, &arms, &job);
    if (*choice.refusal)
        refuse(culprit_of_refusal(), choice.refusal);
    if (!choice.arm || stands_aside())
        run_bare(words);
    /* The launcher reaps and passes signals on, so it takes the place of HTCondor's init. */
    run_in_arm(as_init ? words + 1 : words);
}
