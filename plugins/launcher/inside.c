/* The inner launcher: shows where it is, starts the task, and tells how that ended. */
#include "launcher.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A scheduler signals either all processes of a job, or only the first, which is the outer launcher.
 * That passes on all it gets. One that we get too within this time has reached the task already. */
#define SAME_SIGNAL_MS 150
#define SAME_SIGNAL_NS (SAME_SIGNAL_MS * INT64_C(1000000))

static int64_t got_ns[NSIG], passed_on_ns[NSIG];

static int give_up(const char *what, const char *name)
{
    fprintf(stderr, "error: cannot %s%s: %s\n", what, name, strerror(errno));
    return CANNOT_ISOLATE;
}

/* Returns whether any are still held back. */
static bool deliver_signals(pid_t task)
{
    bool held = false;
    for (int number = 1; number < NSIG; number++) {
        int64_t since_ns = passed_on_ns[number];
        bool had = got_ns[number] > since_ns - SAME_SIGNAL_NS;
        if (since_ns && !had && now_ns() - since_ns < SAME_SIGNAL_NS) {
            held = true;
        } else if (since_ns) {
            if (!had)
                kill(task, number);
            passed_on_ns[number] = 0;
        }
    }
    return held;
}

static int64_t nanoseconds(struct timeval time)
{
    return time.tv_sec * NS_PER_S + time.tv_usec * 1000;
}

static bool has_ended(pid_t task, struct ending *ending)
{
    int status;
    struct rusage used;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &used)) > 0;)
        if (pid == task) {
            int64_t cpu_ns = nanoseconds(used.ru_utime) + nanoseconds(used.ru_stime);
            *ending = (struct ending){status, cpu_ns, used.ru_maxrss * 1024};
            return true;
        }
    return false;
}

/* Returns when the task ends, or the outer launcher is gone. */
static void watch(int outside, int signals, pid_t task)
{
    struct ending ending;
    while (!has_ended(task, &ending)) {
        struct pollfd watched[] = {{signals, POLLIN, 0}, {outside, POLLIN, 0}};
        struct signalfd_siginfo info;
        unsigned char number;
        poll(watched, 2, deliver_signals(task) ? SAME_SIGNAL_MS / 5 : -1);
        while (read(signals, &info, sizeof info) == sizeof info)
            got_ns[info.ssi_signo] = now_ns();
        if (watched[1].revents && !receive_all(outside, &number, 1))
            return;
        if (watched[1].revents && number < NSIG && !passed_on_ns[number])
            passed_on_ns[number] = now_ns();
    }
    send_all(outside, &ending, sizeof ending);
}

/* Only root can choose a PID, so those below are used up. It stops where they wrap round. */
static void skip_pids_below(pid_t lowest)
{
    for (volatile pid_t last = 0; last + 1 < lowest;) {
        pid_t pid = vfork();
        if (pid == 0)
            _exit(0);
        if (pid < 0 || waitpid(pid, NULL, 0) < last)
            return;
        last = pid;
    }
}

int run_inside(uid_t user, gid_t group)
{
    static struct view view;
    static struct task task;
    sigset_t all;
    int link[2];
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* Rootless podman calls the user root, which the job would notice, and so would srun. */
    if (geteuid() != user && (geteuid() != 0 || !enter_user_namespace(user, group)))
        return give_up("take the job's user ID in a user namespace", "");
    /* The runtime's helpers hold the first socket too. This one closes when either of us dies. */
    int signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0 ||
        !send_files(FIRST_SOCKET, &link[1], 1))
        return give_up("reach the outer launcher over descriptor 3", "");
    close(link[1]);
    take_view(&view);
    if (!send_all(link[0], &view, sizeof view) || !receive_task(link[0], &task))
        return CANNOT_ISOLATE;
    int error = chdir(task.folder) < 0 ? errno : 0;
    if (!send_all(link[0], &error, sizeof error) || error)
        return CANNOT_ISOLATE;
    skip_pids_below(task.lowest_pid);
    pid_t pid = fork();
    if (pid < 0)
        return give_up("start ", task.words[0]);
    if (pid == 0)
        become_task(&task);
    for (int at = 0; at < task.file_count; at++)
        close(task.files[at]);
    watch(link[0], signals, pid);
    end_descendants(0);
    return 0;
}
