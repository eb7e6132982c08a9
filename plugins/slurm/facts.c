/* What Slurm says about the job. */
#include "plugin.h"

/* Since 26.05 slurm_load_job() takes a number only with this. */
#define SLURM_BACKWARD_COMPAT
#include <slurm/slurm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static time_t end_time;

static uint32_t step_number(spank_t spank)
{
    uint32_t number = 0;
    spank_get_item(spank, S_JOB_STEPID, &number);
    return number;
}

bool is_extern_step(spank_t spank)
{
    return step_number(spank) == SLURM_EXTERN_CONT;
}

bool is_batch_step(spank_t spank)
{
    return step_number(spank) == SLURM_BATCH_SCRIPT;
}

static void copy(char *field, const char *text)
{
    snprintf(field, NAME_ROOM, "%s", text ? text : "");
}

/* The controller sets a batch script's partition. Any other step's is the word of its user. */
void describe_step(spank_t spank, struct job *job)
{
    uint32_t id = 0, tasks = 0;
    job->scheduler = "slurm";
    spank_get_item(spank, S_JOB_ID, &id);
    spank_get_item(spank, S_JOB_UID, &job->user);
    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks);
    job->tasks = tasks;
    snprintf(job->id, NAME_ROOM, "%u", id);
    if ((job->has_script = is_batch_step(spank)))
        copy(job->step, "batch");
    else
        snprintf(job->step, NAME_ROOM, "%u", step_number(spank));
    spank_getenv(spank, "SLURM_JOB_PARTITION", job->partition, NAME_ROOM);
    spank_getenv(spank, "SLURM_JOB_ACCOUNT", job->account, NAME_ROOM);
    gethostname(job->host, NAME_ROOM - 1);
}

/* The answer may hold other jobs too: those of an array, or of a heterogeneous job. */
static const slurm_job_info_t *load(job_info_msg_t **answer, const struct job *job)
{
    uint32_t id = (uint32_t)strtoul(job->id, NULL, 10);
    if (slurm_load_job(answer, id, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS)
        return NULL;
    for (uint32_t at = 0; at < (*answer)->record_count; at++)
        if ((*answer)->job_array[at].job_id == id)
            return &(*answer)->job_array[at];
    return NULL;
}

bool ask_controller(struct job *job)
{
    job_info_msg_t *answer = NULL;
    const slurm_job_info_t *info = load(&answer, job);
    if (info) {
        copy(job->cluster, info->cluster);
        copy(job->partition, info->partition);
        copy(job->account, info->account);
        copy(job->name, info->name);
        job->attempt = info->restart_cnt;
        job->has_script = info->batch_flag;
        job->limit_s = info->time_limit < NO_VAL ? 60 * (int64_t)info->time_limit : 0;
        end_time = info->end_time;
    }
    slurm_free_job_info_msg(answer);
    return info;
}

/* A limit can be changed while the job runs, and a job may catch the signal and exit 0. So the
 * controller is asked, but only if there is a reason, and once a second at most. */
bool hit_time_limit(const struct job *job, int status)
{
    static time_t asked;
    static bool hit;
    time_t now = time(NULL);
    if (!hit && now != asked && (status != 0 || now >= end_time)) {
        job_info_msg_t *answer = NULL;
        const slurm_job_info_t *info = load(&answer, job);
        hit = info && (info->job_state & JOB_STATE_BASE) == JOB_TIMEOUT;
        slurm_free_job_info_msg(answer);
        asked = time(NULL);
    }
    return hit;
}
