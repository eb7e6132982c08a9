/* Puts the launcher in front of the task. Slurm has given up root by now. */
#include "plugin.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Slurm has this function since 23.11. */
extern spank_err_t spank_prepend_task_argv(spank_t, int, const char *[]) __attribute__((weak));

_Noreturn static void refuse(const char *cause, const char *rest)
{
    dprintf(STDERR_FILENO, "error: the task was not started: %s%s\n", cause, rest);
    _exit(CANNOT_ISOLATE);
}

static void set(spank_t spank, const char *name, const char *value)
{
    if (spank_setenv(spank, name, value, 1) != ESPANK_SUCCESS)
        refuse("its environment has no room for ", name);
}

/* With --multi-prog, the second word is the table of ranks and programs. Any text that Slurm could
 * read as one has white space in it, and a line that begins like a list of ranks. */
static bool may_be_table(const char *text)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        while (isspace((unsigned char)*line))
            line++;
        if (*line && strchr("0123456789*,-", *line) && strpbrk(line, " \t\n\v\f\r"))
            return true;
    }
    return false;
}

/* Before 23.11 a task's words are the step's own, so the first can be replaced, and Slurm goes on
 * to run TaskProlog and set the limits. With --multi-prog they are not, and it would run bare. */
static void replace_program(spank_t spank, const char *launcher)
{
    int count = 0;
    char **words = NULL, **environment = NULL;
    if (spank_get_item(spank, S_JOB_ARGV, &count, &words) != ESPANK_SUCCESS || count < 1)
        refuse("Slurm names no program", "");
    set(spank, "HEPTARE_TASK_PROGRAM", words[0]);
    words[0] = (char *)launcher;
    if (count < 2 || !may_be_table(words[1]))
        return;
    if (strchr(words[1], '\n'))
        refuse("--multi-prog cannot be isolated before Slurm 23.11",
               "\n  fix: let a script choose the program by SLURM_PROCID");
    if (spank_get_item(spank, S_JOB_ENV, &environment) == ESPANK_SUCCESS)
        execve(launcher, words, environment);
    refuse("cannot run the launcher: ", strerror(errno));
}

/* srun --bcast with no file name gives a folder as the program. Slurm adds the name of its copy
 * only to a task's first word, which is about to be the launcher. */
static void complete_broadcast(spank_t spank, const struct job *job)
{
    int count = 0;
    uint32_t step_id = 0;
    char **words = NULL, *program;
    spank_get_item(spank, S_JOB_STEPID, &step_id);
    if (spank_get_item(spank, S_JOB_ARGV, &count, &words) == ESPANK_SUCCESS && count > 0 &&
        *words[0] && words[0][strlen(words[0]) - 1] == '/' &&
        asprintf(&program, "%sslurm_bcast_%s.%u_%s", words[0], job->id, step_id, node_name()) > 0)
        words[0] = program;
}

static void say_it_stands_aside(spank_t spank)
{
    uint32_t rank = 0;
    spank_get_item(spank, S_TASK_GLOBAL_ID, &rank);
    if (rank == 0)
        dprintf(STDERR_FILENO, "heptare: this step asks for a container of its own, so it runs "
                               "without the site's isolation\n");
}

void wrap_task(spank_t spank, const struct step *step, const struct settings *settings)
{
    char text[MESSAGE_ROOM];
    int task = 0;
    if (*step->choice.refusal)
        refuse(step->choice.refusal, "");
    if (step->stands_aside) {
        say_it_stands_aside(spank);
        return;
    }
    if (has_entered_container())
        refuse("another plugin has put it into a container, where it cannot have its arm",
               "\n  fix: ask for no container");
    if (getuid() != step->job.user || geteuid() != step->job.user)
        refuse("Slurm has not given up its privileges", "\n  fix: " FOR_ADMIN);
    if (*settings->launcher != '/' || access(settings->launcher, X_OK) < 0) {
        snprintf(text, sizeof text, "there is no launcher %.1000s", settings->launcher);
        refuse(text, "\n  fix: " FOR_ADMIN);
    }
    spank_get_item(spank, S_TASK_ID, &task);
    fcntl(step->readings, F_SETFD, 0);
    snprintf(text, sizeof text, "%d %d", step->readings, task);
    set(spank, "HEPTARE_TASK_READINGS", text);
    set(spank, "HEPTARE_TASK_ARMS", settings->arms);
    set(spank, "HEPTARE_TASK_ARM", step->choice.arm);
    spank_unsetenv(spank, "HEPTARE_TASK_PROGRAM");
    pass_on_asked_arm(spank, &step->job);
    if (step->is_script)
        pass_on_script(spank, step);
    if (step->confined && !step->is_batch)
        bar_task_prolog();
    complete_broadcast(spank, &step->job);
    if (!spank_prepend_task_argv)
        replace_program(spank, settings->launcher);
    else if (spank_prepend_task_argv(spank, 1, (const char *[]){settings->launcher}))
        refuse("Slurm did not take the launcher", "\n  fix: " FOR_ADMIN);
}
