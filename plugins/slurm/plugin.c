/* heptare's SPANK plugin: Slurm's entry points.
 *
 * None returns an error. That would drain the node if the plugin is required, and be ignored if it
 * is optional. A task that cannot have its isolation ends itself instead, in task.c, and fault.c
 * then sees whether the node is to blame. */
#include "plugin.h"

#include <slurm/slurm_version.h>
#include <stdio.h>
#include <string.h>

#pragma GCC visibility push(default)
SPANK_PLUGIN(heptare, 1)
#pragma GCC visibility pop

#define ENTRY(name) \
    __attribute__((visibility("default"))) int name(spank_t spank, int count, char **words)
#define TEXT(number) #number
#define RELEASE(number) "heptare is built for Slurm " TEXT(number)

/* `heptare doctor` looks for this in the file. */
__attribute__((used)) static const char built_for[] = RELEASE(SLURM_VERSION_NUMBER);
static struct settings settings = {ARMS, LAUNCHER, "", ""};
static struct step step;

ENTRY(slurm_spank_init)
{
    for (int at = 0; at < count; at++) {
        if (strncmp(words[at], "arms=", 5) == 0)
            settings.arms = words[at] + 5;
        else if (strncmp(words[at], "launcher=", 9) == 0)
            settings.launcher = words[at] + 9;
        else if (strncmp(words[at], "enforce=", 8) == 0)
            settings.enforce = words[at] + 8;
        else if (strncmp(words[at], "try-as=", 7) == 0)
            settings.try_as = words[at] + 7;
        else if (spank_context() == S_CTX_SLURMD)
            slurm_error("heptare: plugstack.conf has an unknown word: %s", words[at]);
    }
    offer_option(spank, &settings);
    step.own_container = spank_remote(spank) == 1 && asks_for_container(spank);
    return ESPANK_SUCCESS;
}

ENTRY(slurm_spank_init_post_opt)
{
    if (spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR)
        pass_on_container_option();
    else if (spank_remote(spank) == 1 && !is_extern_step(spank))
        begin_step(spank, &step, &settings);
    return ESPANK_SUCCESS;
}

ENTRY(slurm_spank_task_init_privileged)
{
    if (step.choice.arm)
        note_user_namespace();
    return ESPANK_SUCCESS;
}

ENTRY(slurm_spank_task_post_fork)
{
    if (step.choice.arm || *step.choice.refusal)
        begin_task(spank, &step);
    return ESPANK_SUCCESS;
}

ENTRY(slurm_spank_task_init)
{
    if (step.choice.arm || *step.choice.refusal || step.stands_aside)
        wrap_task(spank, &step, &settings);
    return ESPANK_SUCCESS;
}

ENTRY(slurm_spank_task_exit)
{
    if (step.choice.arm || *step.choice.refusal)
        end_task(spank, &step);
    return ESPANK_SUCCESS;
}

/* The step's processes are gone, and the controller has not yet heard that a script has ended. */
ENTRY(slurm_spank_exit)
{
    bar_task_epilog(false);
    end_asking_briefly(&step); /* if Slurm gave up before it forked a task */
    if (step.not_started)
        look_for_node_fault(&step, &settings);
    return ESPANK_SUCCESS;
}
