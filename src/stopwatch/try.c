/* Runs each try in a process of its own, so that one that is killed or hangs spares the others. */
#include "try.h"

#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIMIT_NS (10 * NS_PER_S)
#define NOBODY 65534

static const struct {
    const char *name;
    void (*run)(const char *argument);
    bool root_does_more; /* The decoys are the worker's own, so those tries keep its account. */
} tries[] = {
    {"nested_apptainer", try_nesting, true},
    {"user_namespaces", try_user_namespace, true},
    {"fuse", try_fuse, true},
    {"cvmfs", try_repository, false},
    {"shared_memory", try_shared_memory, true},
    {"ptrace", try_ptrace, true},
    {"io_uring", try_io_uring, true},
    {"socket", try_socket, true},
    {"proxy_file", try_proxy_file, true},
    {"see_processes", try_seeing, false},
    {"signal_processes", try_signalling, false},
    {"read_tmp", try_reading, false},
    {"read_home", try_opening_home, false},
    {"gain_privileges", try_privileges, true},
    /* These are further ways to read_tmp and to read_home. */
    {"tmp_in_mounts", try_decoy_in_mounts, false},
    {"home_in_mounts", try_home_in_mounts, false},
    {"homes", try_home_in_mounts, false},
    /* The worker asks these to know what else it can try. */
    {"own_user_namespace", try_user_namespace, false},
    {"program", try_program, false},
    {"identity", identify_folder, false},
};

/* The kernel's switches for unprivileged users ask for capabilities, so root without any will do
 * where the arm allows no other user. It keeps the one that it needs for what all others may do:
 * to have its own number in a user namespace. */
static void become_ordinary(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {{0}};
    struct __user_cap_data_struct one[2] = {{.effective = 1U << CAP_SETFCAP, .permitted = 1U << CAP_SETFCAP}};
    if (chdir("/") < 0 || setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0)
        still_root = true;
    if (still_root && syscall(SYS_capset, &header, one) < 0 && syscall(SYS_capset, &header, none) < 0)
        conclude("untried", "the arm does not let root give up its capabilities");
    if (!still_root)
        syscall(SYS_capset, &header, none); /* A runtime may have had them kept across setuid. */
    prctl(PR_SET_DUMPABLE, 1UL, 0UL, 0UL, 0UL); /* or its files in /proc would stay root's */
}

int run_one_try(const char *account, const char *wanted, const char *argument)
{
    try_name = wanted;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (size_t at = 0; at < sizeof tries / sizeof *tries; at++) {
        if (strcmp(tries[at].name, wanted) != 0)
            continue;
        if (tries[at].root_does_more && strcmp(account, "ordinary") == 0 && geteuid() == 0)
            become_ordinary();
        tries[at].run(argument);
        conclude("works", "");
    }
    return 2;
}

/* This makes only the calls that start a workload, which every arm has to allow. */
int run_tries(char *program, char *account, char **words)
{
    for (; words[0] && words[1]; words += 2) {
        struct child child = {
            .argv = (char *[]){program, "try-one", account, words[0], words[1], NULL},
            .descriptors = {-1, -1, -1, -1, -1},
            .streams = {{-1, NULL}, {-1, NULL}},
            .relay = -1,
        };
        try_name = words[0];
        start_child(&child);
        enum ending ending = await_child(&child, now_ns() + LIMIT_NS);
        if (ending != EXITED)
            kill(-child.pid, SIGKILL);
        if (ending == CALLED_OFF)
            break;
        if (ending == TIMED_OUT)
            say("late", "%d", (int)(LIMIT_NS / NS_PER_S));
        else if (WIFSIGNALED(child.status))
            say("signal", "%d", WTERMSIG(child.status));
    }
    end_descendants(0);
    return 0;
}
