/* The outer role: starts the runtime, and collects the marks that come out of it. */
#include "stopwatch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

/* How long a runtime gets to take its container down before the next, harder, measure. */
#define GRACE_NS (3 * NS_PER_S)

static struct child runtime;
static int inner_lifeline;
static const char *request_to_send;

char *write_hex(char *text, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at++)
        text += sprintf(text, "%02x", ((const unsigned char *)bytes)[at]);
    return text;
}

static void send_order(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct order order = {.time_ns = now.tv_sec * NS_PER_S + now.tv_nsec, .user = geteuid(),
                          .group = getegid(), .path_size = (uint32_t)strlen(request_to_send)};
    static char text[2 * (sizeof order + PATH_ROOM)];
    if (getrandom(order.seed, sizeof order.seed, 0) != sizeof order.seed)
        fail("get", "random bytes");
    write_hex(write_hex(text, &order, sizeof order), request_to_send, order.path_size);
    dprintf(inner_lifeline, "%c%s\n", ORDER_BEGINS, text);
}

static bool on_marks(const char *bytes, size_t size)
{
    static bool ordered;
    if (receive_marks(bytes, size) && runtime.lifeline && !ordered) {
        ordered = true;
        send_order();
    }
    return false;
}

void prepare_runtime(const char *request_path, const char *log_path, char **argv)
{
    int lifeline[2], marks[2];
    int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (log < 0 || dup2(log, STDERR_FILENO) < 0)
        fail("open", log_path);
    if (pipe2(lifeline, O_CLOEXEC) < 0 || pipe2(marks, O_CLOEXEC) < 0 ||
        write(lifeline[1], "\n", 1) != 1)
        fail("make", "a pipe");
    inner_lifeline = lifeline[1];
    request_to_send = request_path;
    runtime = (struct child){
        .argv = argv,
        .descriptors = {lifeline[0], marks[1], STDERR_FILENO, -1, -1},
        .streams = {{marks[0], on_marks}, {-1, NULL}},
        .lifeline = true,
        .relay = inner_lifeline,
    };
}

/* Killing Docker's or podman's client leaves the container running. So cut the lifeline first:
 * the inner stopwatch then ends the workload, and the runtime cleans up as usual. */
static void call_off(void)
{
    close(inner_lifeline);
    runtime.lifeline = false;
    if (await_child(&runtime, now_ns() + GRACE_NS) != EXITED)
        kill(-runtime.pid, SIGTERM);
}

void run_runtime(void)
{
    int64_t launch_ns = now_ns();
    start_child(&runtime);
    enum ending ending = await_child(&runtime, NO_DEADLINE);
    mark("launch", "%" PRId64, launch_ns);
    mark("runtime", "%s", ending_name(ending));
    if (ending == EXITED)
        mark("exit", "%" PRId64 " %d", runtime.ended_ns, runtime.status);
    else
        call_off();
    /* podman's conmon outlives the client for a moment. It must not run into the next trial. */
    end_descendants(GRACE_NS);
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    mark("all_cpu", "%" PRId64, microseconds(used.ru_utime) + microseconds(used.ru_stime));
}
