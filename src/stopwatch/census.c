/* What the runtime's own processes hold, looked up once the workload is over. */
#include "stopwatch.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct process {
    pid_t pid, parent;
    long own_ticks, childrens_ticks, resident_pages;
    long long began;
    enum { OTHER, DESCENDANT, DAEMONS } whose;
};

static struct process *processes;
static size_t count;

static size_t read_of(pid_t pid, const char *name, char *text, size_t room)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, text, room - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    return size > 0 ? (size_t)size : 0;
}

static bool describe(struct process *process, pid_t pid)
{
    char stat[1024];
    long user, system, childrens_user, childrens_system;
    const char *after_name = read_of(pid, "stat", stat, sizeof stat) ? strrchr(stat, ')') : NULL;
    *process = (struct process){.pid = pid};
    if (!after_name ||
        sscanf(after_name, ") %*c %d %*d %*d %*d %*d %*u %*u %*u %*u %*u %ld %ld %ld %ld %*d %*d %*d "
               "%*d %lld %*u %ld", &process->parent, &user, &system, &childrens_user,
               &childrens_system, &process->began, &process->resident_pages) != 7)
        return false;
    process->own_ticks = user + system;
    process->childrens_ticks = childrens_user + childrens_system;
    return true;
}

/* Only those that began after us can be the runtime's for this slot. */
static void list_newer(const struct process *self)
{
    size_t room = 0;
    DIR *folder = opendir("/proc");
    count = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = atoi(entry->d_name);
        if (count == room && !(processes = realloc(processes, (room += 256) * sizeof *processes)))
            fail("list", "the processes");
        count += pid > 0 && pid != self->pid && describe(&processes[count], pid) &&
                 processes[count].began >= self->began;
    }
    if (folder)
        closedir(folder);
}

static struct process *find(pid_t pid)
{
    for (size_t at = 0; at < count; at++)
        if (processes[at].pid == pid)
            return &processes[at];
    return NULL;
}

static void claim_below(pid_t parent, int whose)
{
    for (size_t at = 0; at < count; at++)
        if (processes[at].parent == parent && processes[at].whose == OTHER) {
            processes[at].whose = whose == DESCENDANT ? DESCENDANT : DAEMONS;
            claim_below(processes[at].pid, whose);
        }
}

static struct process *find_inner(const char *job_path)
{
    static char line[16384];
    for (size_t at = 0; at < count; at++) {
        size_t size = read_of(processes[at].pid, "cmdline", line, sizeof line);
        size_t role = strlen(line) + 1, job = role + sizeof "inside";
        if (size > job && strcmp(line + role, "inside") == 0 && strcmp(line + job, job_path) == 0)
            return &processes[at];
    }
    return NULL;
}

/* Shared pages count in part. Another user's process shows only all that it has resident. */
static int64_t memory_kib(const struct process *process)
{
    char text[4096];
    const char *pss = read_of(process->pid, "smaps_rollup", text, sizeof text) ? strstr(text, "\nPss:") : NULL;
    return pss ? atoll(pss + 5) : process->resident_pages * (sysconf(_SC_PAGESIZE) / 1024);
}

/* Marks whose process the inner stopwatch is, the memory, and the CPU time of a daemon's helpers.
 * That of our own descendants comes with their end. */
void take_census(const char *job_path)
{
    struct process self;
    if (!describe(&self, getpid()))
        return;
    list_newer(&self);
    claim_below(self.pid, DESCENDANT);
    struct process *inner = find_inner(job_path), *top = inner;
    if (inner && inner->whose == OTHER) {
        while (find(top->parent))
            top = find(top->parent);
        top->whose = DAEMONS;
        claim_below(top->pid, DAEMONS);
    }
    int64_t kib = 0, ticks = 0;
    for (const struct process *each = processes; each < processes + count; each++)
        if (each->whose != OTHER && each != inner) {
            kib += memory_kib(each);
            ticks += each->whose == DAEMONS ? each->own_ticks + each->childrens_ticks : 0;
        }
    mark("census", "%d %" PRId64 " %" PRId64, inner ? (int)inner->whose : OTHER, kib,
         ticks * 1000000 / sysconf(_SC_CLK_TCK));
}
