/* The workload's processes, as /proc shows them: to look at, to stop and to continue.
 *
 * Signals need neither root nor a cgroup. A parent is stopped before its children and continued
 * after them, so it never sees them stopped: `root` and `su` would then stop themselves for good.
 * The same order keeps a parent in vfork from waiting for a stopped child. */
#include "stopwatch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_OPEN_FILES 192
#define SIGNAL_WORK_NS 200000 /* a thread that ran less in a turn only woke for our signals */

enum file { STAT, CHILDREN, SCHEDSTAT, FILE_COUNT };
static const char *const file_names[] = {"stat", "children", "schedstat"};

struct list {
    pid_t *pids;
    size_t count, room;
};

/* Opening a file of /proc costs more than reading it, so a thread's files stay open. */
struct thread {
    pid_t id;
    int files[FILE_COUNT];
    int64_t run_ns, queued_ns;
    bool seen;
};

struct status {
    char state;
    long reaped_ticks, threads, resident_pages;
};

static struct thread *threads;
static size_t thread_count, open_files;
static struct list helpers, stopped;
static pid_t last_runner;
static struct status runner_status; /* saves the next walk a read, while it is fresh */
static bool runner_is_fresh;
static struct family_totals totals;
static int64_t demand_ns;

static bool holds(const struct list *list, pid_t pid)
{
    for (size_t at = 0; at < list->count; at++)
        if (list->pids[at] == pid)
            return true;
    return false;
}

static void append(struct list *list, pid_t pid)
{
    if (list->count == list->room) {
        list->room += 64;
        list->pids = realloc(list->pids, list->room * sizeof *list->pids);
        if (!list->pids)
            fail("list", "the workload's processes");
    }
    list->pids[list->count++] = pid;
}

static struct thread *find_thread(pid_t id)
{
    for (size_t at = 0; at < thread_count; at++)
        if (threads[at].id == id)
            return &threads[at];
    threads = realloc(threads, (thread_count + 1) * sizeof *threads);
    if (!threads)
        fail("list", "the workload's threads");
    threads[thread_count] = (struct thread){.id = id, .files = {-1, -1, -1}};
    return &threads[thread_count++];
}

static void forget_unseen_threads(void)
{
    size_t kept = 0;
    for (size_t at = 0; at < thread_count; at++) {
        if (threads[at].seen) {
            threads[at].seen = false;
            threads[kept++] = threads[at];
            continue;
        }
        for (int file = 0; file < FILE_COUNT; file++)
            if (threads[at].files[file] >= 0 && close(threads[at].files[file]) == 0)
                open_files--;
    }
    thread_count = kept;
}

/* Returns NULL if the thread is gone. The text lasts until the next call. */
static const char *read_file(pid_t id, enum file name)
{
    static char text[4096];
    struct thread *thread = find_thread(id);
    thread->seen = true;
    int file = thread->files[name];
    if (file < 0) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/task/%d/%s", id, id, file_names[name]);
        file = open(path, O_RDONLY | O_CLOEXEC);
        if (file >= 0 && open_files < MAX_OPEN_FILES) {
            thread->files[name] = file;
            open_files++;
        }
    }
    ssize_t size = pread(file, text, sizeof text - 1, 0);
    if (file != thread->files[name])
        close(file);
    if (size < 0)
        return NULL;
    text[size] = '\0';
    return text;
}

static struct status read_status(pid_t id)
{
    struct status status = {.state = 'X'};
    const char *text = read_file(id, STAT);
    const char *word = text ? strrchr(text, ')') : NULL;
    /* The fields are numbered as in proc(5). */
    for (int field = 3; field <= 24 && word && (word = strchr(word + 1, ' ')); field++) {
        if (field == 3)
            status.state = word[1];
        else if (field == 16 || field == 17)
            status.reaped_ticks += atol(word);
        else if (field == 20)
            status.threads = atol(word);
        else if (field == 24)
            status.resident_pages = atol(word);
    }
    return status;
}

/* The list lasts until the next call. */
static const struct list *list_threads(pid_t pid, const struct status *status)
{
    static struct list found;
    found.count = 0;
    append(&found, pid);
    if (status->threads <= 1)
        return &found;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t id = atoi(entry->d_name);
        if (id > 0 && id != pid)
            append(&found, id);
    }
    if (folder)
        closedir(folder);
    return &found;
}

static void add_children(struct list *processes, pid_t thread)
{
    char *rest = (char *)read_file(thread, CHILDREN);
    for (pid_t pid; rest && (pid = (pid_t)strtol(rest, &rest, 10)) > 0;)
        if (!holds(processes, pid) && !holds(&helpers, pid))
            append(processes, pid);
}

/* Visits parents before their children, until the visitor returns false. */
static bool walk(bool (*visit)(pid_t pid, struct status *status))
{
    static struct list processes;
    processes.count = 0;
    add_children(&processes, getpid());
    for (size_t at = 0; at < processes.count; at++) {
        pid_t pid = processes.pids[at];
        struct status status = runner_is_fresh && pid == last_runner ? runner_status : read_status(pid);
        runner_is_fresh = false;
        if (!visit(pid, &status))
            return false;
        const struct list *ids = list_threads(pid, &status);
        for (size_t index = 0; index < ids->count; index++)
            add_children(&processes, ids->pids[index]);
        if (at + 1 == processes.count) /* one that has just ended has left its children to us */
            add_children(&processes, getpid());
    }
    return true;
}

bool can_see_family(void)
{
    char self[16] = {0};
    return readlink("/proc/self", self, sizeof self - 1) > 0 && atoi(self) == getpid() &&
           read_file(getpid(), CHILDREN) && read_file(getpid(), SCHEDSTAT);
}

/* A wrapper that ends in exec hands us what it has started. That is not the workload. */
void set_helpers_aside(void)
{
    add_children(&helpers, getpid());
}

/* Returns a thread whose state is, or with `among` false is not, one of `states`; or else 0. */
static pid_t find_state(pid_t pid, const struct status *status, const char *states, bool among)
{
    const struct list *ids = list_threads(pid, status);
    for (size_t at = 0; at < ids->count; at++) {
        char state = at == 0 ? status->state : read_status(ids->pids[at]).state;
        if ((strchr(states, state) != NULL) == among)
            return ids->pids[at];
    }
    return 0;
}

static bool is_waiting(pid_t pid, struct status *status)
{
    last_runner = find_state(pid, status, "R", true);
    return last_runner == 0;
}

bool family_is_waiting(void)
{
    if (last_runner) {
        runner_status = read_status(last_runner);
        runner_is_fresh = runner_status.state == 'R';
        if (runner_is_fresh)
            return false;
    }
    return walk(is_waiting);
}

static bool is_halted(pid_t pid, const struct status *status)
{
    return find_state(pid, status, "TtZX", false) == 0;
}

static void add_queue_time(pid_t pid, const struct status *status)
{
    const struct list *ids = list_threads(pid, status);
    for (size_t at = 0; at < ids->count; at++) {
        char *rest = (char *)read_file(ids->pids[at], SCHEDSTAT);
        if (!rest)
            continue;
        int64_t run_ns = strtoll(rest, &rest, 10), queued_ns = atoll(rest);
        struct thread *thread = find_thread(ids->pids[at]);
        if (thread->id == last_runner || run_ns - thread->run_ns > SIGNAL_WORK_NS) {
            totals.queued_ns += queued_ns - thread->queued_ns;
            demand_ns += queued_ns - thread->queued_ns + run_ns - thread->run_ns;
        }
        thread->run_ns = run_ns;
        thread->queued_ns = queued_ns;
    }
}

int64_t family_demand_ns(void)
{
    return demand_ns;
}

static bool send_stop(pid_t pid)
{
    if (kill(pid, SIGSTOP) == 0)
        return true;
    totals.refused |= errno != ESRCH;
    return false;
}

static bool (*let_run)(int attempt, bool running, pid_t pid);
static int64_t resident_pages;

static bool stop_process(pid_t pid, struct status *status)
{
    /* What somebody else has stopped is not ours to continue. */
    if (!is_halted(pid, status) && send_stop(pid)) {
        append(&stopped, pid);
        int attempt = 0;
        bool running = status->state == 'R';
        do {
            /* The kernel drops a stop that meets the exec of a program with threads. */
            if (attempt > 0)
                send_stop(pid);
            if (!let_run(attempt++, running, pid))
                return false;
            *status = read_status(pid);
        } while (!is_halted(pid, status));
    }
    add_queue_time(pid, status);
    resident_pages += status->resident_pages;
    return true;
}

bool stop_family(bool (*pause_for_signal)(int attempt, bool running, pid_t pid))
{
    let_run = pause_for_signal;
    resident_pages = 0;
    bool done = walk(stop_process);
    forget_unseen_threads();
    int64_t resident_bytes = resident_pages * sysconf(_SC_PAGESIZE);
    if (resident_bytes > totals.peak_bytes)
        totals.peak_bytes = resident_bytes;
    return done;
}

void continue_family(void)
{
    while (stopped.count > 0)
        kill(stopped.pids[--stopped.count], SIGCONT);
}

static bool add_cpu_time(pid_t pid, struct status *status)
{
    /* What clock_getcpuclockid() returns, without a system call that a seccomp profile would
     * have to allow. */
    clockid_t clock = (clockid_t)(~(unsigned)pid << 3 | 2);
    struct timespec used;
    if (clock_gettime(clock, &used) == 0)
        totals.cpu_ns += used.tv_sec * NS_PER_S + used.tv_nsec;
    totals.cpu_ns += status->reaped_ticks * NS_PER_S / sysconf(_SC_CLK_TCK);
    return true;
}

struct family_totals total_family(void)
{
    totals.cpu_ns = 0;
    walk(add_cpu_time);
    return totals;
}
