/* A STARTD_CRON job: starts each arm, and tells the startd which jobs this worker can take.
 *
 * A job's own failure cannot close the worker, or any user could. */
#include "health.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The launcher says on standard error why an arm does not start. */
static bool starts(const char *arms, const char *arm)
{
    const char *words[] = {LAUNCHER, arms, arm, "/proc/self/exe", "--version", NULL};
    posix_spawn_file_actions_t files;
    pid_t launcher;
    int status = -1;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    int error = posix_spawn(&launcher, LAUNCHER, &files, NULL, (char **)words, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&files);
    if (error)
        fprintf(stderr, "error: cannot run %s: %s\n", LAUNCHER, strerror(error));
    else
        waitpid(launcher, &status, 0);
    return status == 0;
}

/* `usual` is what a job gets that names no arm. Each that does not start gets a term. */
static void print_broken_arms(const struct arms *arms, const struct rule *rule,
                              const struct choice *usual, bool enforced)
{
    for (const struct line *arm = next_arm(arms->lines); arm; arm = next_arm(arm + 1)) {
        bool is_usual = arm->value == usual->arm;
        if ((enforced && !is_usual) || starts(rule->arms, arm->value))
            continue;
        if (enforced)
            printf(" && false");
        else if (is_usual)
            printf(" && TARGET.HeptareIsolate isnt undefined");
        printf(" && TARGET.HeptareIsolate isnt \"%s\"", arm->value);
        if (find_line(arm + 1, "share"))
            printf(" && TARGET.HeptareIsolate isnt \"" SURVEY "\"");
    }
}

void publish_health(const struct rule *rule)
{
    static struct arms arms;
    static struct job job;
    static struct choice usual;
    strcpy(job.partition, rule->partition);
    job.enforced = rule->enforced;
    if (chdir("/") < 0)
        perror("error: cannot enter /");
    read_arms(&arms, rule->arms, 0);
    choose_arm(&usual, &arms, &job);
    printf("HeptareCanStart = %s", *usual.refusal ? "false" : "true");
    if (*usual.refusal) {
        fprintf(stderr, "error: %s\n", usual.refusal);
    } else if (*arms.fault) {
        fprintf(stderr, "error: %s\n", arms.fault);
        printf(" && TARGET.HeptareIsolate is undefined");
    } else {
        print_broken_arms(&arms, rule, &usual, strcmp(usual.by, "enforced") == 0);
    }
    if (*rule->site_wrapper && access(rule->site_wrapper, X_OK) < 0) {
        fprintf(stderr, "error: cannot run the site's wrapper %s\n", rule->site_wrapper);
        printf(" && false");
    }
    printf("\n");
}
