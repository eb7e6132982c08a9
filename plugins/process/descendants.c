/* Leaves no descendant behind. */
#include "process.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static pid_t parent_of(const char *pid)
{
    char path[300], stat[512];
    snprintf(path, sizeof path, "/proc/%s/stat", pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, stat, sizeof stat - 1);
    close(file);
    stat[size > 0 ? size : 0] = '\0';
    const char *after_name = strrchr(stat, ')'); /* ") S 1234": the state, then the parent */
    return after_name && strlen(after_name) > 4 ? atoi(after_name + 4) : 0;
}

static bool kill_children(void)
{
    bool any = false;
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = atoi(entry->d_name);
        siginfo_t info;
        /* /proc may belong to another PID namespace: only waitid() proves that a child is ours. */
        if (pid > 0 && parent_of(entry->d_name) == getpid() &&
            waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
            any |= kill(pid, SIGKILL) == 0;
    }
    if (processes)
        closedir(processes);
    return any;
}

/* Reaps children until the deadline at the latest. Returns whether none is left. */
static bool reap_all(int64_t deadline_ns)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        int64_t left_ns = deadline_ns - now_ns();
        if (pid == 0 && left_ns <= 0)
            return false;
        if (pid == 0)
            sigtimedwait(&child, NULL, &(struct timespec){left_ns / NS_PER_S, left_ns % NS_PER_S});
    }
    return true;
}

void end_descendants(int64_t grace_ns)
{
    if (reap_all(now_ns() + grace_ns))
        return;
    /* Each kill hands us the next generation. One stuck in the kernel must not hold us for ever. */
    int64_t give_up_ns = now_ns() + 10 * NS_PER_S;
    while (now_ns() < give_up_ns && kill_children() && !reap_all(now_ns() + NS_PER_S / 50))
        continue;
}
