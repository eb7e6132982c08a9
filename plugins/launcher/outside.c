/* The outer launcher: starts the runtime, hands over the task, and stands in for it until it ends. */
#include "launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LAUNCH_LIMIT_MS 600000
#define TEARDOWN_LIMIT_MS 30000
#define LOG_TAIL_BYTES 2000

static struct task task;
static int signals, runtime_log = -1, stopped_by;
static pid_t runtime;

static void reach(struct launch *launch, enum stage stage)
{
    launch->readings.stage = stage;
    if (launch->report)
        launch->report(&launch->readings);
}

/* It keeps our signals blocked, so that one meant for the whole job does not end its helpers. */
_Noreturn static void become_runtime(const struct command *command, int socket)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_UNBLOCK, &child, NULL);
    setsid();
    umask(022);
    int files[] = {open("/dev/null", O_RDONLY | O_CLOEXEC), runtime_log, runtime_log, socket};
    for (int at = 0; at < task.file_count; at++)
        close(task.numbers[at]);
    for (int at = 0; at <= FIRST_SOCKET; at++)
        files[at] = fcntl(files[at], F_DUPFD_CLOEXEC, FIRST_SOCKET + 1);
    for (int at = 0; at <= FIRST_SOCKET; at++)
        dup2(files[at], at);
    if (chdir("/") == 0)
        execve(command->words[0], command->words, command->environment);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", command->words[0], strerror(errno));
    _exit(CANNOT_ISOLATE);
}

/* Returns the next signal that is meant for the task, or 0. Reaps children on the way. */
static int next_signal(void)
{
    struct signalfd_siginfo info;
    while (read(signals, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo != SIGCHLD && info.ssi_pid != (uint32_t)getpid())
            return (int)info.ssi_signo;
        for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
            runtime = pid == runtime ? 0 : runtime;
    }
    return 0;
}

/* Whether the signal would end a task that has set up no handler yet. */
static bool would_end_task(int number)
{
    static const int harmless[] = {SIGCONT, SIGURG, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU};
    for (size_t at = 0; at < sizeof harmless / sizeof *harmless; at++)
        if (number == harmless[at])
            return false;
    return sigismember(&task.ignored, number) != 1;
}

/* Returns the inner launcher's own socket, or -1. */
static int await_inner(struct launch *launch, int first)
{
    struct pollfd watched[] = {{first, POLLIN, 0}, {signals, POLLIN, 0}};
    for (int inner = -1; poll(watched, 2, runtime ? LAUNCH_LIMIT_MS : 0) != 0;) {
        for (int number; (number = next_signal());)
            stopped_by = would_end_task(number) ? number : stopped_by;
        if (stopped_by || (watched[0].revents && receive_files(first, &inner, 1)))
            return inner;
        if (watched[0].revents)
            watched[0].fd = -1;
    }
    (void)FAULT(launch, runtime ? "the runtime did not start within 10 minutes"
                                : "the runtime ended before it ran the task");
    return -1;
}

/* Returns the socket to the running task's inner launcher, or -1. */
static int start(struct launch *launch, const struct command *command)
{
    static struct view inside;
    int first[2], error = 0;
    runtime_log = memfd_create("runtime-log", MFD_CLOEXEC);
    if (runtime_log < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, first) < 0 ||
        (runtime = fork()) < 0) {
        (void)FAULT(launch, "cannot start the runtime: %s", strerror(errno));
        return runtime = 0, -1;
    }
    if (runtime == 0)
        become_runtime(command, first[1]);
    close(first[1]);
    int inner = await_inner(launch, first[0]);
    close(first[0]);
    if (inner < 0)
        return -1;
    struct ucred peer = {0};
    getsockopt(inner, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    (void)FAULT(launch, "the launcher inside ended before it ran the task");
    if (receive_all(inner, &inside, sizeof inside) && is_isolated(launch, &inside, peer.pid) &&
        send_task(inner, &task, launch->words) && receive_all(inner, &error, sizeof error) && !error)
        return inner;
    launch->lacks_folder = error != 0;
    if (error)
        (void)FAULT(launch, "it cannot enter the working folder %.1000s: %s\n  fix: work in another "
                    "folder, or ask the site's admin to add this one to the plugin's binds",
                    task.folder, strerror(error));
    close(inner);
    return -1;
}

static int stand_in(struct launch *launch, int inner)
{
    struct pollfd watched[] = {{inner, POLLIN, 0}, {signals, POLLIN, 0}};
    struct ending ending = {SIGKILL, 0, 0}; /* if the inner one goes without a word */
    int64_t began_ns = now_ns();
    for (int at = 0; at < task.file_count; at++)
        if (task.numbers[at] != STDERR_FILENO)
            close(task.numbers[at]);
    while (poll(watched, 2, -1) < 0 || !watched[0].revents)
        for (unsigned char number; (number = (unsigned char)next_signal());)
            send_all(inner, &number, 1);
    if (receive_all(inner, &ending, sizeof ending))
        launch->readings.stage = ENDED;
    launch->readings.loop_ns = now_ns() - began_ns;
    launch->readings.cpu_ns = ending.cpu_ns;
    launch->readings.max_rss_bytes = ending.max_rss_bytes;
    return (int)ending.status;
}

static void clean_up(const struct launch *launch)
{
    struct pollfd watched = {signals, POLLIN, 0};
    while (runtime && !stopped_by &&
           poll(&watched, 1, launch->readings.stage < RUNNING ? 2000 : TEARDOWN_LIMIT_MS) != 0)
        next_signal();
    end_descendants(0); /* such as podman's pause process */
    remove_scratch(launch);
}

static void explain(const struct launch *launch)
{
    char said[LOG_TAIL_BYTES + 1] = "";
    off_t size = lseek(runtime_log, 0, SEEK_END);
    ssize_t got = pread(runtime_log, said, LOG_TAIL_BYTES, size > LOG_TAIL_BYTES ? size - LOG_TAIL_BYTES : 0);
    dprintf(STDERR_FILENO, "%s%serror: the task was not started in the arm %s: %s%s\n", said,
            got > 0 && said[got - 1] != '\n' ? "\n" : "", launch->arm->value, launch->fault,
            strstr(launch->fault, "\n  fix: ") ? "" : "\n  fix: " FOR_ADMIN);
}

int run_isolated(struct launch *launch)
{
    struct readings *readings = &launch->readings;
    struct command command;
    sigset_t all;
    int64_t began_ns = now_ns();
    bool ready = describe_task(&task) ||
                 FAULT(launch, "cannot read its working folder or open files: %s", strerror(errno));
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    reach(launch, LAUNCHING);
    int inner = ready && expand_command(&command, launch, task.folder) ? start(launch, &command) : -1;
    if (inner < 0) {
        clean_up(launch);
        if (stopped_by)
            return stopped_by;
        explain(launch);
        reach(launch, NOT_ISOLATED);
        return W_EXITCODE(CANNOT_ISOLATE, 0);
    }
    readings->launch_ns = now_ns() - began_ns;
    reach(launch, RUNNING);
    int status = stand_in(launch, inner);
    clean_up(launch);
    readings->teardown_ns = now_ns() - began_ns - readings->launch_ns - readings->loop_ns;
    reach(launch, (enum stage)readings->stage);
    return status;
}

void exit_like(int status)
{
    if (WIFSIGNALED(status)) {
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, WTERMSIG(status));
        prctl(PR_SET_DUMPABLE, 0); /* the task has left its core */
        signal(WTERMSIG(status), SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
        raise(WTERMSIG(status));
    }
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
