/* Root's part: decides on the step's arm, and records its tasks. */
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

void choose_for(struct choice *choice, const struct arms *arms, struct job *job,
                const struct settings *settings)
{
    job->enforced = listed(job->partition, settings->enforce);
    choose_arm(choice, arms, job);
}

/* Two isolations cannot both have the task. An arm that nobody has insisted on gives way. */
static void settle_own_container(struct step *step)
{
    struct choice *choice = &step->choice;
    if (step->confined)
        snprintf(choice->refusal, sizeof choice->refusal,
                 "the partition %s enforces the arm %.200s, and the job asks for a container of its "
                 "own\n  fix: start that container from the task, or use another partition",
                 step->job.partition, choice->arm);
    else if (*step->job.asked)
        strcpy(choice->refusal, "it asks for both an arm and a container of its own\n"
                                "  fix: leave out --isolate, or the container");
    else
        step->stands_aside = true;
    choice->arm = NULL;
}

static void decide(struct step *step, const struct settings *settings)
{
    struct job *job = &step->job;
    bool enforcing = *settings->enforce || find_line(step->arms.lines, "enforce");
    if (enforcing && !step->is_batch && !ask_controller(step)) {
        strcpy(step->choice.refusal, "the controller did not say whether this job's partition "
                                     "enforces an arm\n  fix: start the step again");
        step->confined = true;
        return;
    }
    choose_for(&step->choice, &step->arms, job, settings);
    step->confined = job->enforced;
    EACH_LINE(rule, step->arms.lines, "enforce")
        step->confined |= after_word(rule->value, job->partition) != NULL;
    if (step->choice.arm && step->own_container)
        settle_own_container(step);
}

static void log_lack_of_limit(const struct step *step)
{
    slurm_info("heptare: the records of job %s lack its time limit", step->job.id);
}

static void record_start(struct step *step)
{
    if (step->call.child && !end_asking_briefly(step))
        log_lack_of_limit(step);
    record(step, NULL);
}

void begin_step(spank_t spank, struct step *step, const struct settings *settings)
{
    struct job *job = &step->job;
    read_arms(&step->arms, settings->arms, 0);
    if (*step->arms.fault)
        slurm_info("heptare: %s", step->arms.fault);
    describe_step(spank, step);
    find_asked_arm(spank, job);
    decide(step, settings);
    if (step->is_batch)
        name_the_user(spank, job->user);
    else if (step->confined)
        watch_forks();
    if (!step->choice.arm)
        return;
    /* One record with the job's name and limit is enough. */
    bool stands_for_job = !step->in_script && is_first_node(spank);
    if (stands_for_job && !step->answered && !begin_asking_briefly(step))
        log_lack_of_limit(step);
    note_root_folder();
    step->readings = make_readings(job->tasks);
    step->began_ns = calloc(job->tasks, sizeof *step->began_ns);
    /* A script's task needs the answer. Any other step is set up while the controller replies. */
    if (step->is_script || !step->call.child)
        record_start(step);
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
    bar_task_epilog(step->confined && !step->is_batch); /* Slurm has forked all tasks by now. */
    if (step->call.child)
        record_start(step);
    if (find_task(spank, step, &task))
        step->began_ns[task] = now_ns();
}

void end_task(spank_t spank, struct step *step)
{
    static unsigned ended;
    unsigned task;
    if (++ended == step->job.tasks)
        bar_task_epilog(false);
    step->not_started |= *step->choice.refusal != '\0';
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
    step->not_started |= readings->stage == NOT_ISOLATED;
    outcome.time_limit = hit_time_limit(step, outcome.status);
    /* slurmstepd shows a script's attempt only now. The start must be recorded under it too. */
    if (step->is_batch && !step->answered && attempt_by_environment(spank) != step->job.attempt) {
        step->job.attempt = attempt_by_environment(spank);
        record(step, NULL);
    }
    record(step, &outcome);
}
