/* Carries all that a process inherits from outside the isolation to the task inside. */
#include "launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

/* Call this first, before the launcher opens files or blocks signals of its own. */
bool describe_task(struct task *task)
{
    umask(task->umask = umask(0));
    sigprocmask(SIG_BLOCK, NULL, &task->blocked);
    sigemptyset(&task->ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&task->ignored, number);
    }
    for (int kind = 0; kind < RLIM_NLIMITS; kind++)
        getrlimit((unsigned)kind, &task->limits[kind]);
    task->takes_terminal = tcgetsid(STDIN_FILENO) == getpid(); /* srun --pty */
    task->file_count = list_open_files(task->numbers, MAX_FILES);
    if (task->file_count < 0)
        errno = EMFILE;
    return task->file_count >= 0 && sched_getaffinity(0, sizeof task->cpus, task->cpus) == 0 &&
           getcwd(task->folder, sizeof task->folder);
}

static size_t put_texts(FILE *out, char **texts)
{
    size_t count = 0;
    for (; texts[count]; count++)
        fwrite(texts[count], 1, strlen(texts[count]) + 1, out);
    return count;
}

/* A terminal can steer one session only. Giving it up hangs up on us, which is not for the task. */
static void give_up_terminal(void)
{
    sigset_t caused;
    sigemptyset(&caused);
    sigaddset(&caused, SIGHUP);
    sigaddset(&caused, SIGCONT);
    ioctl(STDIN_FILENO, TIOCNOTTY);
    while (sigtimedwait(&caused, NULL, &(struct timespec){0, 0}) > 0)
        continue;
}

bool send_task(int socket, struct task *task, char **words)
{
    char *text = NULL;
    FILE *out = open_memstream(&text, &task->text_size);
    if (!out)
        return false;
    task->word_count = put_texts(out, words);
    task->variable_count = put_texts(out, environ);
    if (task->takes_terminal)
        give_up_terminal();
    bool sent = fclose(out) == 0 && send_all(socket, task, sizeof *task) &&
                send_files(socket, task->numbers, task->file_count) &&
                send_all(socket, text, task->text_size);
    free(text);
    return sent;
}

/* Every word and variable takes at least the byte of its NUL. */
static bool has_sound_counts(const struct task *task)
{
    return task->file_count >= 0 && task->file_count <= MAX_FILES && task->text_size <= INT_MAX &&
           task->word_count > 0 && task->word_count <= task->text_size &&
           task->variable_count <= task->text_size - task->word_count;
}

/* The variables follow the words, each list with its NULL. */
bool receive_task(int socket, struct task *task)
{
    if (!receive_all(socket, task, sizeof *task) || !has_sound_counts(task) ||
        !receive_files(socket, task->files, task->file_count))
        return false;
    size_t count = task->word_count + 1 + task->variable_count;
    char *text = calloc(task->text_size + 1, 1);
    task->words = calloc(count + 1, sizeof *task->words);
    if (!text || !task->words || !receive_all(socket, text, task->text_size))
        return false;
    const char *end = text + task->text_size;
    for (size_t at = 0; at < count; at++) {
        if (at == task->word_count)
            continue;
        if (text >= end)
            return false;
        task->words[at] = text;
        text += strlen(text) + 1;
    }
    return true;
}

static void place_files(struct task *task)
{
    int runtimes[MAX_FILES], above = 0;
    for (int at = list_open_files(runtimes, MAX_FILES) - 1; at >= 0; at--)
        close(runtimes[at]);
    for (int at = 0; at < task->file_count; at++)
        above = task->numbers[at] < above ? above : task->numbers[at] + 1;
    for (int at = 0; at < task->file_count; at++)
        task->files[at] = fcntl(task->files[at], F_DUPFD_CLOEXEC, above);
    for (int at = 0; at < task->file_count; at++)
        if (dup2(task->files[at], task->numbers[at]) < 0)
            _exit(CANNOT_ISOLATE);
}

/* A lower limit or fewer CPUs, which the arm's options may have set, stay. */
static void apply_limits(const struct task *task)
{
    cpu_set_t cpus[8];
    for (int kind = 0; kind < RLIM_NLIMITS; kind++) {
        struct rlimit now, wanted = task->limits[kind];
        getrlimit((unsigned)kind, &now);
        wanted.rlim_max = wanted.rlim_max < now.rlim_max ? wanted.rlim_max : now.rlim_max;
        wanted.rlim_cur = wanted.rlim_cur < now.rlim_max ? wanted.rlim_cur : now.rlim_max;
        setrlimit((unsigned)kind, &wanted);
    }
    if (sched_getaffinity(0, sizeof cpus, cpus) == 0) {
        CPU_AND_S(sizeof cpus, cpus, cpus, task->cpus);
        sched_setaffinity(0, sizeof cpus, CPU_COUNT_S(sizeof cpus, cpus) ? cpus : task->cpus);
    }
}

void become_task(struct task *task)
{
    setsid();
    place_files(task);
    if (task->takes_terminal)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    apply_limits(task);
    umask(task->umask);
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&task->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &task->blocked, NULL);
    environ = task->words + task->word_count + 1;
    execvp(task->words[0], task->words);
    int error = errno;
    dprintf(STDERR_FILENO, "error: cannot run %s in its isolation: %s\n", task->words[0],
            strerror(error));
    if (error == ENOENT)
        dprintf(STDERR_FILENO, "  fix: if it exists on the node, the job does not see its folder: "
                               "start it from there, or have the admin add that to the binds\n");
    _exit(error); /* as Slurm does */
}
