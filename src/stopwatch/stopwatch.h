/* The stopwatch times one copy of a workload, from outside and inside its isolation.
 *
 * Inside, it writes marks to standard output, one a line: "@heptare KEY VALUE". That is the one
 * channel that every runtime passes on. Outside, it stamps each mark's arrival, and when all is
 * over prints one report for the worker: "ARRIVAL_NS KEY VALUE" lines. */
#ifndef STOPWATCH_H
#define STOPWATCH_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "../../plugins/launcher/process.h"

#define NO_DEADLINE INT64_MAX
#define STOPWATCH_FAILED 125

/* marks.c */
void send_marks_to_outside(void);
void mark(const char *key, const char *format, ...) __attribute__((format(printf, 2, 3)));
void mark_surroundings(void);
enum wish { NOTHING, ORDER, CENSUS }; /* what the inside now waits for */
enum wish receive_marks(const char *bytes, size_t size);
void print_report(void);
_Noreturn void fail(const char *action, const char *object);

/* child.c */
struct child {
    char **argv;
    int descriptors[4]; /* become its 0 to 3; -1 for none */
    int stream;         /* a pipe from it, whose bytes go to on_bytes */
    void (*on_bytes)(const char *bytes, size_t size);
    bool lifeline; /* whether the end of our standard input means that our caller is gone */
    pid_t pid;
    int status;
    int64_t ended_ns;
    struct rusage usage;
};
enum ending { EXITED, TIMED_OUT, CALLED_OFF };

void become_supervisor(void);
void start_child(struct child *child);
enum ending await_child(struct child *child, int64_t deadline_ns);
const char *ending_name(enum ending ending);

/* workload.c */
int64_t microseconds(struct timeval time);
void prepare_workload(const char *job_path);
int run_workload(bool lifeline, int64_t limit_ns);
bool job_promises_lifeline(void);

/* census.c */
void take_census(const char *job_path);

/* micro.c */
int run_micros(char *program, char **names);

/* request.c */
_Noreturn void serve_and_put(char **words);

/* main.c */
int inside(const char *job_path, int64_t entered_ns);

/* boot.c */
#define OVER_9P "trans=virtio,version=9p2000.L,msize=512000,cache=loose"
void boot_guest(void);
void need(bool done, const char *what);
void mount_new(const char *source, const char *point, const char *kind, const char *options);
void switch_root(void);

/* vm.c. A VM asks for its order, and gets ORDER_BEGINS, the order, the job's path and a newline.
 * The two in the middle are in hexadecimal, since consoles act on some bytes. */
#define ASKING "@heptare?"
#define ORDER_BEGINS '!'
#define PATH_ROOM 4096
struct order {
    int64_t time_ns;
    uint32_t user, group, path_size;
    unsigned char seed[32];
};
void run_vm(char **words);
void raise_loopback(void);

/* runtime.c */
void prepare_runtime(const char *job_path, const char *log_path, char **argv);
void run_runtime(int64_t limit_ns);
char *write_hex(char *text, const void *bytes, size_t size);

#endif
