#ifndef HEPTARE_PLUGIN_H
#define HEPTARE_PLUGIN_H

/* Since 26.05 Slurm's functions take a job's number only with this. */
#define SLURM_BACKWARD_COMPAT
#include <slurm/slurm.h>
#include <slurm/spank.h>

#include "../policy/policy.h"

/* slurmstepd's copy of slurm.conf. Slurm's commands load the plugin too, and need not have it. */
extern slurm_conf_t slurm_conf __attribute__((weak));

/* The words of the plugin's line in plugstack.conf. */
struct settings {
    const char *arms, *launcher, *enforce, *try_as;
};

/* A call to the controller that a child is making. */
struct call {
    pid_t child; /* 0 if there is none */
    int pipe;    /* for its answer */
};

struct step {
    struct arms arms;
    struct job job;
    struct choice choice;
    bool is_script;     /* a batch script, or the shell that salloc starts on the node */
    bool is_batch;      /* the former, which the controller launches and can queue again */
    bool in_script;     /* an isolated script has started it, and stands for the job */
    bool confined;      /* its partition enforces an arm, or might */
    bool own_container; /* its user has asked pyxis or Slurm for one */
    bool stands_aside;  /* from the arm that it would have had, because of that container */
    bool answered;      /* the job's facts are the controller's */
    bool not_started;   /* one of its tasks was not, by that task's own word */
    struct call call;
    time_t end_time;    /* of the job's time limit; 0 if it is not known */
    int readings;       /* a file in memory, with a struct readings for each task */
    int64_t *began_ns;
};

/* option.c: srun, sbatch and salloc, and the option's way to the node */
void offer_option(spank_t spank, const struct settings *settings);
void find_asked_arm(spank_t spank, struct job *job);
void pass_on_asked_arm(spank_t spank, const struct job *job);

/* facts.c: slurmstepd */
bool is_extern_step(spank_t spank);
bool is_first_node(spank_t spank);
const char *node_name(void);
unsigned attempt_by_environment(spank_t spank);
void describe_step(spank_t spank, struct step *step);
void pass_on_script(spank_t spank, const struct step *step);
void name_the_user(spank_t spank, uid_t user);

/* controller.c: slurmstepd, as root */
bool ask_controller(struct step *step);
bool begin_asking_briefly(struct step *step);
bool end_asking_briefly(struct step *step);
bool hit_time_limit(const struct step *step, int status);
void drain_node(const char *reason);
void requeue_job(const struct job *job);
void keep_job_off_node(const struct job *job);

/* step.c: slurmstepd, as root */
void choose_for(struct choice *choice, const struct arms *arms, struct job *job,
                const struct settings *settings);
void begin_step(spank_t spank, struct step *step, const struct settings *settings);
void begin_task(spank_t spank, struct step *step);
void end_task(spank_t spank, struct step *step);

/* fault.c and trial.c: slurmstepd, as root, when the step is over */
enum health { SOUND, DOUBTFUL, BROKEN };
void look_for_node_fault(struct step *step, const struct settings *settings);
enum health try_arm(const struct step *step, const struct settings *settings, char *cause);

/* bypass.c: what would run beside the arm, or in its place */
void pass_on_container_option(void);
bool asks_for_container(spank_t spank);
void note_root_folder(void);
void note_user_namespace(void);
bool has_entered_container(void);
void watch_forks(void);
void bar_task_prolog(void);
void bar_task_epilog(bool barred);

/* task.c: the task's own process, as its user */
void wrap_task(spank_t spank, const struct step *step, const struct settings *settings);

#endif
