/* Starts one child, and sleeps until something happens to it. */
#include "stopwatch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

static int signals = -1;
static bool may_reap; /* a SIGCHLD has come since the last look */

void become_supervisor(void)
{
    static const int watched[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t at = 0; at < sizeof watched / sizeof *watched; at++)
        sigaddset(&set, watched[at]);
    signal(SIGCHLD, SIG_DFL); /* if it was left ignored, children would vanish unreported */
    signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        fail("watch", "signals");
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, NULL);
    /* Orphans become our children, so that we can end them. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

int signal_descriptor(void)
{
    return signals;
}

static void exec_child(const struct child *child)
{
    sigset_t none;
    sigemptyset(&none);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int target = 0; target < CHILD_DESCRIPTORS; target++) {
        int source = child->descriptors[target];
        if (source == target)
            fcntl(source, F_SETFD, 0);
        else if (source >= 0)
            dup2(source, target);
    }
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(child->argv[0], child->argv);
}

void start_child(struct child *child)
{
    static volatile int exec_errno; /* the child shares our memory until it execs */
    pid_t pid = vfork();
    if (pid == 0) {
        exec_child(child);
        exec_errno = errno;
        _exit(127);
    }
    if (pid < 0 || exec_errno) {
        errno = pid < 0 ? errno : exec_errno;
        fail("run", child->argv[0]);
    }
    child->pid = pid;
    for (int target = 0; target < CHILD_DESCRIPTORS; target++)
        if (child->descriptors[target] > STDERR_FILENO)
            close(child->descriptors[target]);
    for (int at = 0; at < CHILD_STREAMS; at++)
        if (child->streams[at].pipe >= 0)
            fcntl(child->streams[at].pipe, F_SETFL, O_NONBLOCK);
}

static bool sleep_until(struct pollfd *watched, nfds_t count, int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - now_ns();
    struct timespec left = {left_ns / NS_PER_S, left_ns % NS_PER_S};
    return left_ns > 0 &&
           ppoll(watched, count, deadline_ns == NO_DEADLINE ? NULL : &left, NULL) != 0;
}

/* Passes on what the stream holds now. Returns false once it holds nothing. */
static bool read_stream(struct stream *stream, bool *marked)
{
    char bytes[4096];
    ssize_t size = read(stream->pipe, bytes, sizeof bytes);
    if (size > 0 && stream->on_bytes(bytes, (size_t)size))
        *marked = true;
    if (size == 0)
        stream->pipe = -1;
    return size > 0;
}

/* The reads are bounded, since a descendant may go on writing. A pipe holds 16 such reads. */
static void drain_streams(struct child *child)
{
    bool marked;
    for (int at = 0; at < CHILD_STREAMS; at++)
        for (int reads = 0; reads < 16 && read_stream(&child->streams[at], &marked); reads++)
            continue;
}

bool told_to_end(void)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return false;
    if (info.ssi_signo != SIGCHLD)
        return true;
    may_reap = true;
    return false;
}

int64_t microseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

static bool reaped(struct child *child, bool *marked)
{
    pid_t pid;
    int options = WNOHANG | (child->awaits_stop ? WUNTRACED : 0);
    while (may_reap && (pid = wait4(-1, &child->status, options, &child->usage)) > 0) {
        if (WIFSTOPPED(child->status)) {
            *marked = true;
            continue;
        }
        child->reaped_cpu_us += microseconds(child->usage.ru_utime) + microseconds(child->usage.ru_stime);
        if (pid == child->pid) {
            child->ended_ns = now_ns();
            return true;
        }
    }
    may_reap = false;
    return false;
}

static bool lifeline_holds(const struct child *child)
{
    char bytes[64];
    ssize_t size = read(STDIN_FILENO, bytes, sizeof bytes);
    if (size > 0 && child->relay >= 0 && write(child->relay, bytes, (size_t)size) < 0)
        return true; /* the child has gone, which its end will tell */
    return size > 0;
}

enum ending await_child(struct child *child, int64_t deadline_ns)
{
    int input = child->lifeline ? STDIN_FILENO : -1;
    bool marked = false;
    while (!reaped(child, &marked)) {
        struct pollfd watched[] = {{child->streams[0].pipe, POLLIN, 0},
                                   {child->streams[1].pipe, POLLIN, 0},
                                   {signals, POLLIN, 0},
                                   {input, POLLIN, 0}};
        if (marked)
            return MARKED;
        if (!sleep_until(watched, 4, deadline_ns))
            return TIMED_OUT;
        for (int at = 0; at < CHILD_STREAMS; at++)
            if (watched[at].revents)
                read_stream(&child->streams[at], &marked);
        if (watched[2].revents && told_to_end())
            return CALLED_OFF;
        if (watched[3].revents && !lifeline_holds(child))
            return CALLED_OFF;
    }
    drain_streams(child);
    return EXITED;
}

const char *ending_name(enum ending ending)
{
    return ending == EXITED ? "exited" : "called-off";
}
