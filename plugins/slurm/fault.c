/* When a task was not started: finds out whether the node is at fault, and acts on that.
 *
 * The task's word only makes root look. What decides is what root finds with nothing of the job's:
 * its own reading of the arms file, and its own trial of the arm. */
#include "plugin.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A job that leaves its node in service is queued again this often at most. */
#define MAX_ATTEMPTS 5

static enum health examine(const struct step *step, const struct settings *settings, char *cause)
{
    struct arms now;
    struct choice choice;
    struct job job = step->job;
    if (!step->choice.arm) {
        read_arms(&now, settings->arms, 0);
        if (!*now.fault) /* What remains to go wrong, but for the user's choice, is the site's rule. */
            *job.asked = '\0';
        choose_for(&choice, &now, &job, settings);
        snprintf(cause, MESSAGE_ROOM, "%s", choice.refusal);
        free_arms(&now);
        return *cause ? BROKEN : SOUND;
    }
    if (*settings->launcher != '/' || access(settings->launcher, X_OK) < 0) {
        snprintf(cause, MESSAGE_ROOM, "there is no launcher %.1000s", settings->launcher);
        return BROKEN;
    }
    return try_arm(step, settings, cause);
}

/* Whether a job of this partition and account would fail as well if it named no arm. Otherwise the
 * node is good for other jobs, and it would be one user's option that took it out of service. */
static bool fails_by_the_sites_rule(const struct step *step, const struct settings *settings)
{
    struct choice choice;
    struct job job = step->job;
    *job.asked = '\0';
    choose_for(&choice, &step->arms, &job, settings);
    return *choice.refusal ||
           (choice.arm && step->choice.arm && strcmp(choice.arm, step->choice.arm) == 0);
}

void look_for_node_fault(struct step *step, const struct settings *settings)
{
    char cause[MESSAGE_ROOM] = "", reason[NAME_ROOM];
    enum health health = examine(step, settings, cause);
    /* Until the controller has spoken, the job's partition and account may be its user's word. */
    if (health == SOUND || !(step->answered || ask_controller(step)))
        return;
    snprintf(reason, sizeof reason, "heptare: %.*s", (int)strcspn(cause, "\n"), cause);
    slurm_info("%s", reason);
    if (health == BROKEN && fails_by_the_sites_rule(step, settings)) {
        drain_node(reason);
        if (step->job.has_script)
            requeue_job(&step->job);
    } else if (step->is_batch && step->job.attempt < MAX_ATTEMPTS) {
        requeue_job(&step->job);
        keep_job_off_node(&step->job);
    }
}
