/* The inner role: runs the workload that a job file describes, and marks its phases.
 *
 * A job file is a list of NUL-terminated KEY=VALUE entries, so no runtime or wrapper can quote,
 * split or expand what is in it. */
#include "stopwatch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct child workload;
static bool promised_lifeline;

static char *read_job(const char *path, size_t *size)
{
    struct stat info;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &info) < 0)
        fail("open", path);
    *size = (size_t)info.st_size;
    char *entries = calloc(*size + 1, 1);
    if (!entries || read(file, entries, *size) != info.st_size)
        fail("read", path);
    close(file);
    return entries;
}

static char *value_of(char *entry, const char *key)
{
    size_t size = strlen(key);
    return strncmp(entry, key, size) == 0 && entry[size] == '=' ? entry + size + 1 : NULL;
}

static int open_or_fail(const char *path, int flags)
{
    int file = open(path, flags | O_CLOEXEC, 0644);
    if (file < 0)
        fail("open", path);
    return file;
}

/* A daemon's container starts outside the worker's CPU set. An arm's own narrower set stays. */
static void keep_to_cpus(const cpu_set_t *allowed)
{
    cpu_set_t current, both;
    if (sched_getaffinity(0, sizeof current, &current) < 0)
        return;
    CPU_AND(&both, &current, allowed);
    if (CPU_COUNT(&both) > 0 && !CPU_EQUAL(&both, &current))
        sched_setaffinity(0, sizeof both, &both);
}

static void mark_ready(const char *bytes, size_t size)
{
    static bool marked;
    (void)bytes;
    (void)size;
    if (!marked)
        mark("ready", "%" PRId64, now_ns());
    marked = true;
}

void prepare_workload(const char *job_path)
{
    size_t size, arguments = 0;
    char *entries = read_job(job_path, &size), *value;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    int ready[2];
    workload.argv = calloc(size + 1, sizeof *workload.argv);
    if (!workload.argv || pipe2(ready, O_CLOEXEC) < 0)
        fail("prepare", job_path);
    workload.stream = ready[0];
    workload.on_bytes = mark_ready;
    workload.descriptors[0] = open_or_fail("/dev/null", O_RDONLY);
    workload.descriptors[3] = ready[1];
    setenv("HEPTARE_READY_FD", "3", 1);

    for (char *entry = entries; entry < entries + size; entry += strlen(entry) + 1) {
        if ((value = value_of(entry, "argument")))
            workload.argv[arguments++] = value;
        else if ((value = value_of(entry, "variable")))
            putenv(value);
        else if ((value = value_of(entry, "cpu")))
            CPU_SET((size_t)atoi(value), &cpus);
        else if ((value = value_of(entry, "stdout")))
            workload.descriptors[1] = open_or_fail(value, O_WRONLY | O_CREAT | O_APPEND);
        else if ((value = value_of(entry, "stderr")))
            workload.descriptors[2] = open_or_fail(value, O_WRONLY | O_CREAT | O_APPEND);
        else if ((value = value_of(entry, "folder")) && chdir(value) < 0)
            fail("enter", value);
        else if (value_of(entry, "lifeline"))
            promised_lifeline = true;
    }
    if (arguments == 0) {
        errno = EINVAL;
        fail("find a command in", job_path);
    }
    keep_to_cpus(&cpus);
    mark_surroundings();
}

bool job_promises_lifeline(void)
{
    return promised_lifeline;
}

int64_t microseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

/* Returns the workload's exit status, as a shell would give it. */
int run_workload(bool lifeline, int64_t limit_ns)
{
    workload.lifeline = lifeline;
    int64_t start_ns = now_ns();
    mark("start", "%" PRId64, start_ns);
    start_child(&workload);
    enum ending ending =
        await_child(&workload, limit_ns == NO_DEADLINE ? NO_DEADLINE : start_ns + limit_ns);
    if (ending == EXITED) {
        const struct rusage *used = &workload.usage;
        mark("end", "%" PRId64, workload.ended_ns);
        mark("usage", "%d %" PRId64 " %" PRId64 " %ld %ld %ld %ld %ld", workload.status,
             microseconds(used->ru_utime), microseconds(used->ru_stime), used->ru_maxrss,
             used->ru_minflt, used->ru_majflt, used->ru_nvcsw, used->ru_nivcsw);
    } else {
        kill(-workload.pid, SIGKILL);
    }
    mark("workload", "%s", ending_name(ending));
    end_descendants(0);
    if (ending != EXITED)
        return STOPWATCH_FAILED;
    return WIFEXITED(workload.status) ? WEXITSTATUS(workload.status)
                                      : 128 + WTERMSIG(workload.status);
}
