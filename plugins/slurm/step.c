/* Root's part: decides on the step's arm, and records its tasks. It starts no program. */
#include "plugin.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static bool listed(const char *name, const char *list)
{
    for (size_t size; (size = strcspn(list, ",")) || *list; list += size + (list[size] == ','))
        if (size && size == strlen(name) && strncmp(list, name, size) == 0)
            return true;
    return false;
}

/* A fault is not logged with slurm_error(), which would write into the output of the job. */
static void record(const struct step *step, const struct outcome *outcome)
{
    const char *fault = write_record(&step->arms, &step->job, &step->choice, outcome);
    if (fault)
        slurm_info("heptare: no record of job %s: %s", step->job.id, fault);
}

/* Its size is sealed, and root only ever reads it: a user can neither block root nor fill memory. */
static int make_readings(unsigned tasks)
{
    int file = memfd_create("heptare-readings", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file >= 0 && (ftruncate(file, (off_t)(tasks * sizeof(struct readings))) < 0 ||
                      fcntl(file, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)) {
        close(file);
        return -1;
    }
    return file;
}

void begin_step(spank_t spank, struct step *step, const struct settings *settings)
{
    struct job *job = &step->job;
    read_arms(&step->arms, settings->arms, 0);
    if (*step->arms.fault)
        slurm_info("heptare: %s", step->arms.fault);
    describe_step(spank, job);
    find_asked_arm(spank, job);
    bool enforcing = *settings->enforce || find_line(step->arms.lines, "enforce");
    bool ask_first = enforcing && !is_batch_step(spank);
    if (ask_first && !ask_controller(job)) {
        strcpy(step->choice.refusal, "the controller did not say whether this job's partition "
                                     "enforces an arm\n  fix: start the step again");
        return;
    }
    job->enforced = listed(job->partition, settings->enforce);
    choose_arm(&step->choice, &step->arms, job);
    if (!step->choice.arm)
        return;
    if (!ask_first && !ask_controller(job))
        slurm_info("heptare: the records of job %s lack its name", job->id);
    step->readings = make_readings(job->tasks);
    step->began_ns = calloc(job->tasks, sizeof *step->began_ns);
    record(step, NULL);
}

static bool find_task(spank_t spank, const struct step *step, unsigned *task)
{
    int local = -1;
    spank_get_item(spank, S_TASK_ID, &local);
    *task = (unsigned)local;
    return step->began_ns && *task < step->job.tasks;
}

void begin_task(spank_t spank, struct step *step)
{
    unsigned task;
    if (find_task(spank, step, &task))
        step->began_ns[task] = now_ns();
}

void end_task(spank_t spank, struct step *step)
{
    unsigned task;
    if (!find_task(spank, step, &task) || !step->began_ns[task])
        return;
    struct outcome outcome = {.wall_ns = now_ns() - step->began_ns[task]};
    struct readings *readings = &outcome.readings;
    spank_get_item(spank, S_TASK_GLOBAL_ID, &outcome.task);
    spank_get_item(spank, S_TASK_EXIT_STATUS, &outcome.status);
    off_t place = (off_t)(task * sizeof *readings);
    if (pread(step->readings, readings, sizeof *readings, place) != sizeof *readings)
        memset(readings, 0, sizeof *readings);
    if (readings->stage == UNREPORTED && outcome.status == W_EXITCODE(CANNOT_ISOLATE, 0))
        readings->stage = NOT_ISOLATED;
    outcome.time_limit = hit_time_limit(&step->job, outcome.status);
    record(step, &outcome);
}
