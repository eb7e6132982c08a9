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

static void exec_child(const struct child *child)
{
    sigset_t none;
    sigemptyset(&none);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int target = 0; target < 4; target++) {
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
    for (int target = 0; target < 4; target++)
        if (child->descriptors[target] > STDERR_FILENO)
            close(child->descriptors[target]);
    fcntl(child->stream, F_SETFL, O_NONBLOCK);
}

static bool sleep_until(struct pollfd *watched, nfds_t count, int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - now_ns();
    struct timespec left = {left_ns / NS_PER_S, left_ns % NS_PER_S};
    return left_ns > 0 &&
           ppoll(watched, count, deadline_ns == NO_DEADLINE ? NULL : &left, NULL) != 0;
}

/* Passes on what the stream holds now. False once it holds nothing. */
static bool read_stream(struct child *child)
{
    char bytes[4096];
    ssize_t size = read(child->stream, bytes, sizeof bytes);
    if (size > 0)
        child->on_bytes(bytes, (size_t)size);
    else if (size == 0)
        child->stream = -1;
    return size > 0;
}

static int next_signal(void)
{
    struct signalfd_siginfo info;
    return read(signals, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

static bool reaped(struct child *child)
{
    pid_t pid;
    while ((pid = wait4(-1, &child->status, WNOHANG, &child->usage)) > 0)
        if (pid == child->pid) {
            child->ended_ns = now_ns();
            return true;
        }
    return false;
}

enum ending await_child(struct child *child, int64_t deadline_ns)
{
    int input = child->lifeline ? STDIN_FILENO : -1;
    for (;;) {
        struct pollfd watched[] = {
            {child->stream, POLLIN, 0}, {signals, POLLIN, 0}, {input, POLLIN, 0}};
        if (!sleep_until(watched, 3, deadline_ns))
            return TIMED_OUT;
        if (watched[0].revents)
            read_stream(child);
        if (watched[1].revents) {
            if (next_signal() != SIGCHLD)
                return CALLED_OFF;
            if (reaped(child)) {
                /* Bounded, since a descendant may go on writing. A pipe holds 16 such reads. */
                for (int reads = 0; reads < 16 && read_stream(child); reads++)
                    continue;
                return EXITED;
            }
        }
        if (watched[2].revents) {
            char byte;
            if (read(STDIN_FILENO, &byte, 1) != 1)
                return CALLED_OFF;
        }
    }
}

const char *ending_name(enum ending ending)
{
    return ending == EXITED ? "exited" : ending == TIMED_OUT ? "timed-out" : "called-off";
}
