/* What slurmstepd knows about the job without asking the controller. */
#include "plugin.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RESTARTS "SLURM_RESTART_COUNT"
/* The number of the job whose script is isolated. srun passes on whatever begins with SLURM_. */
#define SCRIPT_OF "SLURM_SPANK_HEPTARE_SCRIPT_OF"

static uint32_t number(spank_t spank, spank_item_t item)
{
    uint32_t value = 0;
    spank_get_item(spank, item, &value);
    return value;
}

static bool holds(spank_t spank, const char *variable, const char *text)
{
    char value[NAME_ROOM];
    return spank_getenv(spank, variable, value, sizeof value) == ESPANK_SUCCESS &&
           strcmp(value, text) == 0;
}

bool is_extern_step(spank_t spank)
{
    return number(spank, S_JOB_STEPID) == SLURM_EXTERN_CONT;
}

bool is_first_node(spank_t spank)
{
    return number(spank, S_JOB_NODEID) == 0;
}

/* This is slurmstepd's own variable. The job's of the same name is the word of its user. */
const char *node_name(void)
{
    const char *name = getenv("SLURMD_NODENAME");
    return name ? name : "";
}

unsigned attempt_by_environment(spank_t spank)
{
    char count[16] = "";
    spank_getenv(spank, RESTARTS, count, sizeof count);
    return (uint16_t)strtoul(count, NULL, 10);
}

/* The controller sets a batch script's partition. Any other step's is the word of its user. */
void describe_step(spank_t spank, struct step *step)
{
    struct job *job = &step->job;
    uint32_t step_id = number(spank, S_JOB_STEPID);
    job->scheduler = "slurm";
    spank_get_item(spank, S_JOB_UID, &job->user);
    job->tasks = number(spank, S_JOB_LOCAL_TASK_COUNT);
    job->attempt = attempt_by_environment(spank);
    snprintf(job->id, NAME_ROOM, "%u", number(spank, S_JOB_ID));
    if (&slurm_conf && slurm_conf.cluster_name)
        snprintf(job->cluster, NAME_ROOM, "%s", slurm_conf.cluster_name);
    spank_getenv(spank, "SLURM_JOB_PARTITION", job->partition, NAME_ROOM);
    spank_getenv(spank, "SLURM_JOB_ACCOUNT", job->account, NAME_ROOM);
    gethostname(job->host, NAME_ROOM - 1);

    step->is_batch = step_id == SLURM_BATCH_SCRIPT;
    step->is_script = step->is_batch || step_id == SLURM_INTERACTIVE_STEP;
    step->in_script = !step->is_script && holds(spank, SCRIPT_OF, job->id);
    job->has_script = step->is_script || step->in_script;
    if (job->has_script)
        spank_getenv(spank, "SLURM_JOB_NAME", job->name, NAME_ROOM);
    if (step->is_script)
        strcpy(job->step, "batch");
    else
        snprintf(job->step, NAME_ROOM, "%u", step_id);
}

/* Slurm sets the count of restarts only if there were any. So a job that another job has submitted
 * can inherit a wrong one, and its steps would be recorded as another attempt. */
void pass_on_script(spank_t spank, const struct step *step)
{
    spank_setenv(spank, SCRIPT_OF, step->job.id, 1);
    if (step->answered && step->job.attempt == 0)
        spank_unsetenv(spank, RESTARTS);
}

/* The job_submit.lua that `render` prints keeps Slurm from running the user's login shell, which
 * would have set these. */
void name_the_user(spank_t spank, uid_t user)
{
    struct passwd entry, *found = NULL;
    char room[16384];
    if (!holds(spank, "SLURM_GET_USER_ENV", "0") ||
        getpwuid_r(user, &entry, room, sizeof room, &found) != 0 || !found)
        return;
    spank_setenv(spank, "HOME", entry.pw_dir, 0);
    spank_setenv(spank, "USER", entry.pw_name, 0);
    spank_setenv(spank, "LOGNAME", entry.pw_name, 0);
    spank_setenv(spank, "SHELL", entry.pw_shell, 0);
    spank_setenv(spank, "PATH", "/usr/local/bin:/usr/bin:/bin", 0);
}
