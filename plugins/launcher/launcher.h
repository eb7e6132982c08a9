/* The launcher runs one task under one arm, with the rights of the job's user.
 *
 * Outside, it starts the runtime, which starts the launcher again inside with a socket on
 * descriptor 3. The inner one says what it finds. Only if that is the arm's isolation does it get
 * the task: words, environment, open files and limits. So the runtime sees nothing of the user's,
 * and has nothing to pass on but that socket. */
#ifndef HEPTARE_LAUNCHER_H
#define HEPTARE_LAUNCHER_H

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

#include "../policy/policy.h"
#include "../process/process.h"

#define FIRST_SOCKET 3
#define MAX_FILES 128
#define MAX_SIGHTS 32

/* outside.c */
struct launch {
    const struct arms *arms;
    const struct line *arm; /* its "arm" line */
    char **words;
    const char *wrapped_program; /* if the first word is a wrapper; may be NULL */
    bool lacks_folder;           /* the arm started, but without the task's working folder */
    struct readings readings;
    void (*report)(const struct readings *readings); /* called at each stage; may be NULL */
    char scratch[PATH_MAX];
    char fault[MESSAGE_ROOM];
};
int run_isolated(struct launch *launch); /* a wait status */
_Noreturn void exit_like(int status);

/* inside.c */
int run_inside(uid_t user, gid_t group);
struct ending {
    int64_t status, cpu_ns, max_rss_bytes;
};

/* evidence.c */
struct view {
    struct {
        char key[24], value[232];
    } sights[MAX_SIGHTS];
};
void take_view(struct view *view);
bool is_isolated(struct launch *launch, struct view *inside, pid_t inner);

/* handover.c */
struct task {
    size_t word_count, variable_count, text_size;
    int file_count, numbers[MAX_FILES];
    mode_t umask;
    sigset_t blocked, ignored;
    cpu_set_t cpus[8];
    struct rlimit limits[RLIM_NLIMITS];
    bool takes_terminal;
    char folder[PATH_MAX];
    /* Filled in on arrival. */
    int files[MAX_FILES];
    char **words;
};
bool describe_task(struct task *task);
bool send_task(int socket, struct task *task, char **words);
bool receive_task(int socket, struct task *task);
_Noreturn void become_task(struct task *task);

/* channel.c */
bool send_all(int socket, const void *bytes, size_t size);
bool receive_all(int socket, void *bytes, size_t size);
bool send_files(int socket, const int *files, int count);
bool receive_files(int socket, int *files, int count);
int list_open_files(int *files, int room);

/* command.c */
struct command {
    char **words, **environment;
};
bool expand_command(struct command *command, struct launch *launch, const char *folder);

/* binds.c */
#define MAX_BINDS 256
struct bind {
    const char *path;
    bool read_only;
};
size_t find_binds(struct bind *binds, const struct launch *launch, const char *folder);

/* scratch.c */
bool make_scratch(struct launch *launch);
void remove_scratch(const struct launch *launch);

#define FAULT(launch, ...) (snprintf((launch)->fault, sizeof(launch)->fault, __VA_ARGS__), false)

#endif
