/* The inner role: runs the workload that a request describes, and marks its phases. */
#include "stopwatch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct child workload;
static struct request request;
static bool in_turns, can_take_turns;
static struct milestones reached;
static int64_t start_ns;

/* When the first and the last event ended, by the workload's own clock. */
static struct {
    int64_t first_ns, last_ns, count;
} events = {-1, -1, 0};

/* A pilot sends these two in place of events. The start and end of its Apptainer are paid once. */
enum { PAYLOAD_BEGINS = 2, PAYLOAD_ENDS = 3 };
static struct {
    int64_t began_ns, ended_ns;
} payload = {-1, -1};

static char *read_request(const char *path, size_t *size)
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

/* Arms that take turns must meet the same CPU's changes of speed. */
static void pin_to_cpus(const cpu_set_t *wanted)
{
    cpu_set_t current, both;
    if (CPU_COUNT(wanted) == 0 || sched_getaffinity(0, sizeof current, &current) < 0)
        return;
    CPU_AND(&both, &current, wanted);
    if (CPU_EQUAL(&both, wanted))
        sched_setaffinity(0, sizeof both, &both);
}

/* The time that the workload has had. With turns, that is less than has passed. */
static int64_t workload_clock_ns(void)
{
    return in_turns ? turn_clock_ns() : now_ns() - start_ns;
}

static bool on_ready(const char *bytes, size_t size)
{
    (void)bytes;
    (void)size;
    if (reached.ready)
        return false;
    reached.ready = true;
    events.first_ns = -1;
    events.count = 0;
    payload.began_ns = workload_clock_ns();
    mark("ready", "%" PRId64, start_ns + workload_clock_ns());
    return in_turns;
}

static bool on_event(const char *bytes, size_t size)
{
    int64_t before = events.count;
    for (size_t at = 0; at < size; at++) {
        if (bytes[at] == PAYLOAD_BEGINS)
            payload.began_ns = workload_clock_ns();
        else if (bytes[at] == PAYLOAD_ENDS)
            payload.ended_ns = workload_clock_ns();
        else
            events.count++;
    }
    if (events.count == before)
        return false;
    events.last_ns = workload_clock_ns();
    if (events.first_ns < 0)
        events.first_ns = events.last_ns;
    bool is_first = !reached.first_event;
    reached.first_event = true;
    return is_first && in_turns;
}

void prepare_workload(const char *request_path)
{
    size_t size;
    char *entries = read_request(request_path, &size);
    int ready[2], event[2];
    if (!parse_request(&request, entries, size) || pipe2(ready, O_CLOEXEC) < 0 ||
        pipe2(event, O_CLOEXEC) < 0)
        fail("prepare", request_path);
    workload.argv = request.arguments;
    workload.streams[0] = (struct stream){ready[0], on_ready};
    workload.streams[1] = (struct stream){event[0], on_event};
    workload.relay = -1;
    workload.descriptors[0] = open_or_fail("/dev/null", O_RDONLY);
    workload.descriptors[3] = ready[1];
    workload.descriptors[4] = event[1];
    setenv("HEPTARE_READY_FD", "3", 1);
    setenv("HEPTARE_EVENT_FD", "4", 1);

    if (request.folder && chdir(request.folder) < 0)
        fail("enter", request.folder);
    if (request.stdout_path)
        workload.descriptors[1] = open_or_fail(request.stdout_path, O_WRONLY | O_CREAT | O_APPEND);
    if (request.stderr_path)
        workload.descriptors[2] = open_or_fail(request.stderr_path, O_WRONLY | O_CREAT | O_APPEND);
    for (char **variable = request.variables; *variable; variable++)
        putenv(*variable);
    if (!request.arguments[0]) {
        errno = EINVAL;
        fail("find a command in", request_path);
    }
    keep_to_cpus(&request.cpus);
    mark_surroundings();
    pin_to_cpus(&request.pinned);
    bool has_pipes = request.orders_path && request.replies_path &&
                     open_pipes(request.orders_path, request.replies_path);
    can_take_turns = request.wants_turns && has_pipes && can_see_family();
}

bool request_promises_lifeline(void)
{
    return request.promises_lifeline;
}

static enum ending run_when_told(void)
{
    struct worker_order order;
    if (!ask_worker(can_take_turns ? LAUNCHED_FOR_TURNS : LAUNCHED, &order))
        return CALLED_OFF;
    in_turns = order.is_turn;
    if (!in_turns)
        wait_out(&order);
    start_ns = now_ns();
    mark("start", "%" PRId64, start_ns);
    if (in_turns)
        return run_in_turns(&workload, order, &reached);
    start_child(&workload);
    return await_child(&workload, NO_DEADLINE);
}

static void mark_end(void)
{
    const struct rusage *used = &workload.usage;
    mark("end", "%" PRId64, workload.ended_ns);
    mark("usage", "%d %" PRId64 " %" PRId64 " %ld %ld %ld %ld %ld %ld %ld", workload.status,
         microseconds(used->ru_utime), microseconds(used->ru_stime), used->ru_maxrss,
         used->ru_minflt, used->ru_majflt, used->ru_nvcsw, used->ru_nivcsw, used->ru_inblock,
         used->ru_oublock);
    if (events.first_ns >= 0 && events.last_ns > events.first_ns)
        mark("steady", "%" PRId64 " %" PRId64, events.last_ns - events.first_ns, events.count);
    else if (payload.began_ns >= 0 && payload.ended_ns > payload.began_ns)
        mark("steady", "%" PRId64 " 0", payload.ended_ns - payload.began_ns);
}

/* One copy's teardown must not slow the others' work. The wait is not counted. */
static void hold_before_teardown(void)
{
    struct worker_order order;
    mark("hold", "%" PRId64, now_ns());
    if (ask_worker(ENDED, &order))
        wait_out(&order);
    mark("leave", "%" PRId64, now_ns());
}

/* Returns the workload's exit status, as a shell would give it. */
int run_workload(bool lifeline)
{
    workload.lifeline = lifeline;
    use_lifeline(lifeline);
    enum ending ending = run_when_told();
    if (ending == EXITED)
        mark_end();
    if (workload.pid > 0)
        kill(-workload.pid, SIGKILL);
    mark("workload", "%s", ending_name(ending));
    if (ending == EXITED && workload.status == 0)
        hold_before_teardown();
    end_descendants(0);
    if (ending != EXITED)
        return STOPWATCH_FAILED;
    return WIFEXITED(workload.status) ? WEXITSTATUS(workload.status)
                                      : 128 + WTERMSIG(workload.status);
}
