/* Runs the microbenchmarks that are named, for $MICRO_MS each, and writes to $HEPTARE_METRICS. */
#include "micro.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

char *own_path;
static const char *running;
static int64_t allowed_ns;
static int metrics = STDOUT_FILENO;

void give_up_on(const char *call)
{
    fprintf(stderr, "error: %s: %s failed: %s\n", running, call, strerror(errno));
    _exit(1);
}

void report_as(const char *name, double value)
{
    MUST(dprintf(metrics, "%s %.3f\n", name, value));
}

void report(double value)
{
    report_as(running, value);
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
        int status;
        if (!micro) {
            fprintf(stderr, "error: there is no microbenchmark %s\n", running);
            return 2;
        }
        if (path && metrics == STDOUT_FILENO)
            MUST(metrics = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644));
        pid_t child = fork();
        if (child == 0) {
            micro->run();
            end_partner();
            _exit(0);
        }
        MUST(child);
        MUST(waitpid(child, &status, 0));
        if (status != 0)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return 0;
}
