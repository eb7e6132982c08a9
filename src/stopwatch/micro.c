/* Runs the microbenchmarks that are named, for $MICRO_MS each, and writes to $HEPTARE_METRICS.
 * An operation that fails gets the line "lost: NAME REASON" there, and the others still run. */
#include "micro.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define GAVE_UP 1
#define HANG_S 30

char *own_path;
static const char *running;
static int64_t allowed_ns;
static int metrics = STDOUT_FILENO;

static void report_lost(const char *what, const char *why)
{
    dprintf(metrics, "lost: %s %s: %s\n", running, what, why);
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

void run_apart(const char *name, void (*run)(void))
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

/* The clock may be a system call itself, so it is read only between batches, which grow. */
static double mean_ns(void (*operation)(void), int64_t least_ns)
{
    int64_t began_ns = now_ns(), took_ns = 0, done = 0;
    for (int64_t batch = 1; took_ns < least_ns; took_ns = now_ns() - began_ns) {
        batch = took_ns < least_ns / 16 ? done + 1 : batch;
        for (int64_t left = batch; left > 0; left--)
            operation();
        done += batch;
    }
    return (double)took_ns / (double)done;
}

double repeated_ns(void (*operation)(void))
{
    alarm((unsigned)(HANG_S + 10 * allowed_ns / NS_PER_S));
    mean_ns(operation, allowed_ns / 10);
    return mean_ns(operation, allowed_ns);
}

static const struct micro *find(const char *name)
{
    const struct micro *lists[] = {call_micros, process_micros, network_micros, file_micros};
    for (size_t at = 0; at < sizeof lists / sizeof *lists; at++)
        for (const struct micro *each = lists[at]; each->name; each++)
            if (strcmp(each->name, name) == 0)
                return each;
    return NULL;
}

int run_micros(char *program, char **names)
{
    const char *ms = getenv("MICRO_MS"), *path = getenv("HEPTARE_METRICS");
    own_path = program;
    allowed_ns = (ms && atoll(ms) > 0 ? atoll(ms) : 200) * 1000000;
    for (; (running = *names); names++) {
        const struct micro *micro = find(running);
        if (!micro) {
            fprintf(stderr, "error: there is no microbenchmark %s\n", running);
            return 2;
        }
        if (path && metrics == STDOUT_FILENO)
            MUST(metrics = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644));
        run_apart(micro->name, micro->run);
    }
    return 0;
}
