/* The stopwatch times one copy of a workload, from outside and inside its isolation.
 *
 * Inside, it writes marks to standard output, one a line: "@heptare KEY VALUE". That is the one
 * channel that every runtime passes on. Outside, it stamps each mark's arrival, and when all is
 * over prints one report for the worker: "ARRIVAL_NS KEY VALUE" lines.
 *
 * Before and after the workload, and between its turns, the inside waits for the worker's orders. */
#ifndef STOPWATCH_H
#define STOPWATCH_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "../../plugins/process/process.h"

#define NO_DEADLINE INT64_MAX
#define STOPWATCH_FAILED 125

/* marks.c */
void send_marks_to_outside(void);
void mark(const char *key, const char *format, ...) __attribute__((format(printf, 2, 3)));
void mark_surroundings(void);
bool receive_marks(const char *bytes, size_t size); /* whether a VM has asked for its order */
void print_report(void);
_Noreturn void fail(const char *action, const char *object);

/* child.c */
#define CHILD_DESCRIPTORS 5
#define CHILD_STREAMS 2
struct stream {
    int pipe; /* from the child; -1 for none */
    bool (*on_bytes)(const char *bytes, size_t size); /* returns whether to end the wait */
};
struct child {
    char **argv;
    int descriptors[CHILD_DESCRIPTORS]; /* become its 0, 1, 2 and so on; -1 for none */
    struct stream streams[CHILD_STREAMS];
    bool lifeline; /* whether the end of our standard input means that our caller is gone */
    int relay;     /* where what arrives on the lifeline is passed to; -1 for nowhere */
    bool awaits_stop; /* whether a child that stops ends the wait, as a mark does */
    pid_t pid;
    int status;
    int64_t ended_ns;
    struct rusage usage;
    int64_t reaped_cpu_us; /* includes the orphans that have ended meanwhile */
};
enum ending { EXITED, TIMED_OUT, CALLED_OFF, MARKED };

void become_supervisor(void);
int signal_descriptor(void);
bool told_to_end(void); /* takes the next signal */
void start_child(struct child *child);
enum ending await_child(struct child *child, int64_t deadline_ns);
const char *ending_name(enum ending ending);
int64_t microseconds(struct timeval time);

/* request.c */
struct request {
    char **arguments, **variables; /* each list ends with NULL */
    const char *folder, *stdout_path, *stderr_path;
    const char *orders_path, *replies_path; /* the worker's named pipes */
    cpu_set_t cpus;                         /* the worker's set */
    cpu_set_t pinned;                       /* those that the arms share when they take turns */
    bool wants_turns, promises_lifeline;
};
/* A NUL must follow the entries, and the request points into them. Fails only for lack of memory. */
bool parse_request(struct request *request, char *entries, size_t size);

/* workload.c */
void prepare_workload(const char *request_path);
int run_workload(bool lifeline);
bool request_promises_lifeline(void);

/* orders.c. The states are the letters that the worker reads. */
#define WAITS "waits"
enum state {
    AT_BARRIER = 'B',
    LAUNCHED = 'L',
    LAUNCHED_FOR_TURNS = 'F', /* launched, and able to take turns */
    STOPPED = 'S',
    AT_MILESTONE = 'M', /* stopped, for the first time since it reached a milestone */
    ENDED = 'E',
    UNREACHABLE = 'U', /* no order can get here, so it goes on by itself */
};
struct worker_order {
    bool is_turn;
    int64_t length_ns; /* of the turn, or else of the delay before going on freely */
};
bool open_pipes(const char *orders_path, const char *replies_path);
void use_lifeline(bool lifeline);
bool ask_worker(enum state state, struct worker_order *order); /* false if called off */
void wait_out(const struct worker_order *order);

/* family.c */
struct family_totals {
    int64_t cpu_ns; /* of those that are alive, with the children that they have waited for */
    int64_t queued_ns, peak_bytes;
    bool refused; /* whether a process could not be stopped */
};
bool can_see_family(void);
void set_helpers_aside(void);
bool family_is_waiting(void);
/* Gives up and returns false as soon as pause_for_signal returns false. */
bool stop_family(bool (*pause_for_signal)(int attempt, bool running, pid_t pid));
void continue_family(void);
struct family_totals total_family(void);
int64_t family_demand_ns(void); /* how long its threads have run or queued, as of the last stop */

/* turns.c */
struct milestones { /* at each, the other arms catch up, and then all go on together */
    bool ready, first_event;
};
int64_t turn_clock_ns(void); /* the sum of the turns so far */
enum ending run_in_turns(struct child *child, struct worker_order order, const struct milestones *reached);

/* micro.c */
int run_micros(char *program, char **names);

/* try.c. `account` is "ordinary" if root is to try what a pool account could. */
int run_tries(char *program, char *account, char **words);
int run_one_try(const char *account, const char *wanted, const char *argument);

/* try_threats.c */
int be_decoy(void);

/* bare_image.c */
int run_in_bare_image(char **argv);

/* clear.c */
int clear_folder(const char *path);

/* put.c */
_Noreturn void serve_and_put(char **words);

/* inside.c */
int inside(const char *request_path, int64_t entered_ns);

/* boot.c */
void boot_guest(void);

/* guest.c */
#define OVER_9P "trans=virtio,version=9p2000.L,msize=512000,cache=loose"
void need(bool done, const char *what);
void mount_new(const char *source, const char *point, const char *kind, const char *options);
void switch_root(void);

/* vm.c. A VM asks for its order, and gets ORDER_BEGINS, the order, the request's path and a
 * newline. The two in the middle are in hexadecimal, since consoles act on some bytes. */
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
void prepare_runtime(const char *request_path, const char *log_path, char **argv);
void run_runtime(void);
char *write_hex(char *text, const void *bytes, size_t size);

#endif
