/* Every call to the controller. */
#include "plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BRIEFLY_MS 3000

/* Small enough to pass through a pipe in one piece. */
struct answer {
    char partition[NAME_ROOM], account[NAME_ROOM], name[NAME_ROOM];
    unsigned attempt;
    int64_t limit_s;
    time_t end_time;
    bool has_script, timed_out;
};

static uint32_t number_of(const struct job *job)
{
    return (uint32_t)strtoul(job->id, NULL, 10);
}

/* The reply may hold other jobs too: those of an array, or of a heterogeneous job. */
static const slurm_job_info_t *load(job_info_msg_t **reply, const struct job *job)
{
    uint32_t id = number_of(job);
    if (slurm_load_job(reply, id, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS)
        return NULL;
    for (uint32_t at = 0; at < (*reply)->record_count; at++)
        if ((*reply)->job_array[at].job_id == id)
            return &(*reply)->job_array[at];
    return NULL;
}

static void copy(char *field, const char *text)
{
    snprintf(field, NAME_ROOM, "%s", text ? text : "");
}

static bool ask(struct answer *answer, const struct job *job)
{
    job_info_msg_t *reply = NULL;
    const slurm_job_info_t *info = load(&reply, job);
    if (info) {
        copy(answer->partition, info->partition);
        copy(answer->account, info->account);
        copy(answer->name, info->name);
        answer->attempt = info->restart_cnt;
        answer->has_script = info->batch_flag;
        answer->limit_s = info->time_limit < NO_VAL ? 60 * (int64_t)info->time_limit : 0;
        answer->end_time = info->end_time;
        answer->timed_out = (info->job_state & JOB_STATE_BASE) == JOB_TIMEOUT;
    }
    slurm_free_job_info_msg(reply);
    return info;
}

/* Slurm's call has no time limit of our choosing, so a child makes it. */
static struct call begin_call(const struct job *job)
{
    struct answer answer = {0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return (struct call){0};
    pid_t child = fork();
    if (child == 0)
        _exit(!ask(&answer, job) || write(ends[1], &answer, sizeof answer) < 0);
    close(ends[1]);
    if (child > 0)
        return (struct call){child, ends[0]};
    close(ends[0]);
    return (struct call){0};
}

static bool end_call(struct call call, struct answer *answer)
{
    if (!call.child)
        return false;
    bool answered = poll(&(struct pollfd){call.pipe, POLLIN, 0}, 1, BRIEFLY_MS) > 0 &&
                    read(call.pipe, answer, sizeof *answer) == sizeof *answer;
    close(call.pipe);
    if (kill(call.child, SIGKILL) == 0)
        while (waitpid(call.child, NULL, 0) < 0 && errno == EINTR)
            continue;
    return answered;
}

static bool take(struct step *step, const struct answer *answer)
{
    struct job *job = &step->job;
    copy(job->partition, answer->partition);
    copy(job->account, answer->account);
    copy(job->name, answer->name);
    job->attempt = answer->attempt;
    job->has_script |= answer->has_script;
    job->limit_s = answer->limit_s;
    step->end_time = answer->end_time;
    return step->answered = true;
}

/* Waits until Slurm itself gives up. */
bool ask_controller(struct step *step)
{
    struct answer answer = {0};
    return ask(&answer, &step->job) && take(step, &answer);
}

bool begin_asking_briefly(struct step *step)
{
    step->call = begin_call(&step->job);
    return step->call.child != 0;
}

/* This must come before slurmstepd waits for its tasks, which would reap the child. */
bool end_asking_briefly(struct step *step)
{
    struct answer answer;
    struct call call = step->call;
    step->call.child = 0;
    return end_call(call, &answer) && take(step, &answer);
}

/* The signals with which Slurm ends a job, or a shell's word for them. */
static bool was_terminated(int status)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
    return number == SIGTERM || number == SIGKILL;
}

/* A limit can be changed while the job runs, and a job may catch the signal and exit 0. So the
 * controller is asked, but only if there is a reason, once a second at most, and never again after
 * it has kept silent. */
bool hit_time_limit(const struct step *step, int status)
{
    static time_t asked;
    static bool silent;
    static struct answer answer;
    time_t now = time(NULL);
    bool overdue = step->end_time && now >= step->end_time;
    if (step->in_script || !(overdue || was_terminated(status)))
        return answer.timed_out;
    if (!answer.timed_out && !silent && now != asked) {
        silent = !end_call(begin_call(&step->job), &answer);
        asked = time(NULL);
    }
    return silent ? overdue : answer.timed_out;
}

void drain_node(const char *reason)
{
    update_node_msg_t update;
    slurm_init_update_node_msg(&update);
    update.node_names = (char *)node_name();
    update.node_state = NODE_STATE_DRAIN;
    update.reason = (char *)reason;
    if (slurm_update_node(&update) != SLURM_SUCCESS)
        slurm_info("heptare: cannot drain this node: %s", slurm_strerror(errno));
}

/* With JOB_RUNNING, a job that has ended or was cancelled meanwhile is left as it is. Slurm refuses
 * a job that has no batch script, or was submitted with --no-requeue. */
void requeue_job(const struct job *job)
{
    if (slurm_requeue(number_of(job), JOB_RUNNING) != SLURM_SUCCESS)
        slurm_info("heptare: cannot requeue job %s: %s", job->id, slurm_strerror(errno));
}

/* Slurm takes this only for a job that is in the queue. */
void keep_job_off_node(const struct job *job)
{
    job_info_msg_t *reply = NULL;
    const slurm_job_info_t *info = load(&reply, job);
    char id[32], *nodes = NULL;
    if (info && asprintf(&nodes, "%s%s%s", info->exc_nodes ? info->exc_nodes : "",
                         info->exc_nodes && *info->exc_nodes ? "," : "", node_name()) > 0) {
        job_desc_msg_t update;
        if (info->array_job_id) /* The bare number of its last task would name the whole array. */
            snprintf(id, sizeof id, "%u_%u", info->array_job_id, info->array_task_id);
        else
            snprintf(id, sizeof id, "%u", info->job_id);
        slurm_init_job_desc_msg(&update);
        update.job_id_str = id;
        update.exc_nodes = nodes;
        job_array_resp_msg_t *results = NULL;
        if (slurm_update_job2(&update, &results) != SLURM_SUCCESS)
            slurm_info("heptare: cannot keep job %s off this node: %s", id, slurm_strerror(errno));
        if (results)
            slurm_free_job_array_resp(results);
        free(nodes);
    }
    slurm_free_job_info_msg(reply);
}
