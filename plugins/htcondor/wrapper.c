/* HTCondor's USER_JOB_WRAPPER. It is static, since a shell would obey the job's environment. */
#include "../launcher/launcher.h"
#include "ads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int refuse(const char *why)
{
    fprintf(stderr, "error: the job was not started: %s\n", why);
    return CANNOT_ISOLATE;
}

/* For a job of the container universe, the variable names the file as it will be seen inside. */
static bool read_from(const char *variable, const char *name, void (*read)(FILE *, struct job *),
                      struct job *job)
{
    FILE *ad = getenv(variable) ? fopen(getenv(variable), "re") : NULL;
    if (!ad && !(ad = fopen(name, "re")))
        return false;
    read(ad, job);
    fclose(ad);
    return true;
}

int main(int argc, char **argv)
{
    static struct job job = {.scheduler = "htcondor", .step = "batch", .tasks = 1, .has_script = true};
    static struct arms arms;
    static struct choice choice;
    static struct launch launch = {.arms = &arms};
    if (argc < 2 || !read_from("_CONDOR_JOB_AD", ".job.ad", read_job_ad, &job) ||
        !read_from("_CONDOR_MACHINE_AD", ".machine.ad", read_machine_ad, &job))
        return refuse("there are no ClassAds of it\n  fix: use this only as a worker's USER_JOB_WRAPPER");
    job.user = geteuid();
    read_arms(&arms, ARMS, 0);
    choose_arm(&choice, &arms, &job);
    if (*choice.refusal)
        return refuse(choice.refusal);
    if (!choice.arm) {
        execv(argv[1], argv + 1);
        fprintf(stderr, "error: cannot run %s: %s\n", argv[1], strerror(errno));
        return 127;
    }
    launch.arm = find_arm(&arms, choice.arm);
    launch.words = argv + 1;
    /* The job's limit on the size of files must not end it over a record. */
    void (*earlier_handler)(int) = signal(SIGXFSZ, SIG_IGN);
    write_record(&arms, &job, &choice, NULL);
    signal(SIGXFSZ, earlier_handler);
    int64_t began_ns = now_ns();
    struct outcome outcome = {.status = run_isolated(&launch)};
    outcome.wall_ns = now_ns() - began_ns;
    outcome.time_limit = job.limit_s > 0 && outcome.wall_ns / NS_PER_S + 1 >= job.limit_s;
    outcome.readings = launch.readings;
    write_record(&arms, &job, &choice, &outcome);
    exit_like(outcome.status);
}
