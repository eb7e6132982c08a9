/* Stands in for pyxis: a SPANK plugin that moves the task into a user namespace in the same hook. */
#include <sched.h>
#include <slurm/spank.h>

SPANK_PLUGIN(pyxis, 1)

static int wanted;

static int take(int number, const char *image, int remote)
{
    wanted = number;
    return 0;
}

/* The second option is one of which heptare knows nothing. Only that one moves the task. */
int slurm_spank_init(spank_t spank, int count, char **words)
{
    static struct spank_option known = {"container-image", "IMAGE", "", 1, 0, take};
    static struct spank_option unknown = {"unheard-of", "IMAGE", "", 1, 1, take};
    return spank_option_register(spank, &known) || spank_option_register(spank, &unknown);
}

int slurm_spank_task_init(spank_t spank, int count, char **words)
{
    return wanted ? unshare(CLONE_NEWUSER) : 0;
}
