/* Making processes, and switching between them. */
#include "micro.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

static int there[2], back[2];

static void fork_and(void (*childs_part)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        childs_part();
        _exit(0);
    }
    MUST(child);
    MUST(waitpid(child, &status, 0));
    if (status != 0) {
        errno = ECHILD;
        give_up_on("its child");
    }
}

static void nothing(void) {}
static void become_nothing(void) { MUST(execv(stopwatch_path, (char *[]){stopwatch_path, "micro", NULL})); }
static void fork_and_exit(void) { fork_and(nothing); }
static void fork_and_exec(void) { fork_and(become_nothing); }

static void pass_byte_there_and_back(void)
{
    char byte = 0;
    MUST(write(there[1], &byte, 1));
    await_answer(back[0]);
}

static void fork_exit_ns(void) { report(repeated_ns(fork_and_exit)); }
static void fork_exec_ns(void) { report(repeated_ns(fork_and_exec)); }

/* Both processes run on one CPU, or neither would have to make way. Each switch includes a write
 * and a read. */
static void context_switch_ns(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    MUST(pipe(there));
    MUST(pipe(back));
    start_partner(there[0], back[1], 1);
    report(repeated_ns(pass_byte_there_and_back) / 2);
}

const struct micro process_micros[] = {
    {"fork_exit_ns", fork_exit_ns},
    {"fork_exec_ns", fork_exec_ns},
    {"context_switch_ns", context_switch_ns},
    {NULL, NULL},
};
