/* What every microbenchmark is made of: repeating an operation, reporting, and a partner process.
 * An operation that fails is reported as "lost: NAME REASON", and the others still run. */
#include "micro.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define GAVE_UP 1
#define HANG_S 30

char *stopwatch_path;
static const char *running;
static int64_t allowed_ns;
static int metrics = STDOUT_FILENO;
static pid_t partner;

static void report_lost(const char *what, const char *why)
{
    dprintf(metrics, "lost: %s %s: %s\n", running, what, why);
}

/* The CPU time of a child that nobody waits for would pass for the runtime's own. */
static void end_partner(void)
{
    if (partner > 0 && kill(partner, SIGKILL) == 0)
        waitpid(partner, NULL, 0);
}

void give_up_on(const char *call)
{
    char what[64];
    const char *why = strerror(errno), *assigned = strstr(call, " = ");
    const char *name = assigned ? assigned + strlen(" = ") : call;
    snprintf(what, sizeof what, "%.*s failed", (int)strcspn(name, "("), name);
    report_lost(what, why);
    end_partner();
    _exit(GAVE_UP);
}

void report(double value)
{
    MUST(dprintf(metrics, "%s %.3f\n", running, value));
}

void start_partner(int from, int to, size_t size)
{
    pid_t parent = getpid();
    MUST(partner = fork());
    if (partner > 0) { /* With its ends closed here, a partner that fails leaves nobody waiting. */
        close(from);
        if (to >= 0 && to != from)
            close(to);
        return;
    }
    char *bytes = malloc(size);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(0);
    for (ssize_t got; (got = read(from, bytes, size)) > 0;)
        if (to >= 0 && write(to, bytes, (size_t)got) < 0)
            break;
    _exit(0);
}

void await_answer(int from)
{
    char byte;
    ssize_t size;
    MUST(size = read(from, &byte, 1));
    if (size == 0) {
        errno = EPIPE;
        give_up_on("its partner");
    }
}

void run_in_child(const char *name, void (*run)(void))
{
    int status;
    running = name;
    pid_t child = fork();
    if (child == 0) {
        run();
        end_partner();
        _exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        report_lost("it could not have a process of its own", strerror(errno));
    else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        report_lost("it hung", "an operation never returned");
    else if (WIFSIGNALED(status))
        report_lost("it was killed", strsignal(WTERMSIG(status)));
}

int64_t begin_repeating(void)
{
    alarm((unsigned)(HANG_S + 10 * allowed_ns / NS_PER_S));
    return allowed_ns;
}

void run_micro(const struct micro *micro)
{
    const char *ms = getenv("MICRO_MS"), *path = getenv("HEPTARE_METRICS");
    allowed_ns = (ms && atoll(ms) > 0 ? atoll(ms) : 200) * 1000000;
    running = micro->name;
    if (path && metrics == STDOUT_FILENO)
        MUST(metrics = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644));
    run_in_child(micro->name, micro->run);
}
