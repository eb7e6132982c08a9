#ifndef HEPTARE_PLUGIN_H
#define HEPTARE_PLUGIN_H

#include <slurm/spank.h>

#include "../policy/policy.h"

/* The words of the plugin's line in plugstack.conf. */
struct settings {
    const char *arms, *launcher, *enforce;
};

/* option.c: srun, sbatch and salloc, and the option's way to the node */
void offer_option(spank_t spank, const struct settings *settings);
void find_asked_arm(spank_t spank, struct job *job);
void pass_on_asked_arm(spank_t spank, const struct job *job);

/* facts.c: slurmstepd, as root */
bool is_extern_step(spank_t spank);
bool is_batch_step(spank_t spank);
void describe_step(spank_t spank, struct job *job);
bool ask_controller(struct job *job);
bool hit_time_limit(const struct job *job, int status);

/* step.c: slurmstepd, as root */
struct step {
    struct arms arms;
    struct job job;
    struct choice choice;
    int readings; /* a file in memory, with a struct readings for each task */
    int64_t *began_ns;
};
void begin_step(spank_t spank, struct step *step, const struct settings *settings);
void begin_task(spank_t spank, struct step *step);
void end_task(spank_t spank, struct step *step);

/* task.c: the task's own process, as its user */
void wrap_task(spank_t spank, const struct step *step, const struct settings *settings);

#endif
