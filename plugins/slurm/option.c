/* The option --isolate. */
#include "plugin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* sbatch and salloc leave this in the job's environment. srun passes on whatever begins with
 * SLURM_, even with --export=NONE, and so the later steps of a job find it. */
#define INHERITED "SLURM_SPANK__SLURM_SPANK_OPTION_heptare_isolate"

static struct arms offered;
static char asked[NAME_ROOM];

/* At submission this is a courtesy. The node decides again. */
static int take_option(int number, const char *name, int remote)
{
    static struct job job;
    struct choice choice;
    /* An empty name must not pass for none. */
    snprintf(asked, sizeof asked, "%s", name && *name ? name : " ");
    if (remote || (*offered.fault && getenv("SLURM_JOB_ID"))) /* a job may not see the file */
        return 0;
    strcpy(job.asked, asked);
    choose_arm(&choice, &offered, &job);
    if (*choice.refusal)
        fprintf(stderr, "error: --isolate: %s\n", choice.refusal);
    return *choice.refusal ? -1 : 0;
}

void offer_option(spank_t spank, const struct settings *settings)
{
    static char usage[MESSAGE_ROOM] = "Run every task in this isolation: ";
    static struct spank_option option = {"isolate", "ARM", usage, 1, 0, take_option};
    if (spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR) {
        free_arms(&offered);
        read_arms(&offered, settings->arms, ANY_OWNER); /* in a container, root's is nobody's */
        char *list = strchr(usage, ':') + 2;
        list_arms(list, sizeof usage - (size_t)(list - usage), &offered);
    }
    spank_option_register(spank, &option);
}

void find_asked_arm(spank_t spank, struct job *job)
{
    if (!*asked && spank_getenv(spank, INHERITED, asked, sizeof asked) == ESPANK_NOSPACE)
        strcpy(asked, " ");
    strcpy(job->asked, asked);
}

void pass_on_asked_arm(spank_t spank, const struct job *job)
{
    if (*job->asked)
        spank_setenv(spank, INHERITED, job->asked, 1);
}
