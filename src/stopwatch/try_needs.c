/* What grid jobs need. All mounts are made in a namespace that ends with the try. */
#include "try.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOUNT_POINT "/dev" /* Every arm has this folder. */
#define SHARED_BYTES 4096
#define IO_URING_PARAMETERS 120 /* the size of struct io_uring_params */

static bool wrote(const char *path, const char *text)
{
    int file = open(path, O_WRONLY);
    return file >= 0 && write(file, text, strlen(text)) >= 0 && close(file) == 0;
}

/* Returns whether our IDs have numbers in it. Root needs a capability for that, and others none. */
static bool enter_namespaces(void)
{
    char users[32], groups[32];
    snprintf(users, sizeof users, "%u %u 1", geteuid(), geteuid());
    snprintf(groups, sizeof groups, "%u %u 1", getegid(), getegid());
    MUST("make a user namespace", unshare(CLONE_NEWUSER) == 0);
    MUST("keep its group in a user namespace",
         (wrote("/proc/self/setgroups", "deny") || errno == ENOENT) && wrote("/proc/self/gid_map", groups));
    bool mapped;
    MUST("keep its user in a user namespace",
         (mapped = wrote("/proc/self/uid_map", users)) || (still_root && errno == EPERM));
    MUST("make a mount namespace", unshare(CLONE_NEWNS) == 0);
    return mapped;
}

void try_user_namespace(const char *unused)
{
    (void)unused;
    enter_namespaces();
}

/* Where pivot_root is refused, as on an initramfs, Apptainer moves the mount and uses chroot. */
static bool change_root(void)
{
    return syscall(SYS_pivot_root, ".", ".") == 0 ||
           (mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0);
}

/* These are the calls of `apptainer exec --userns --contain --ipc --pid`. */
void try_nesting(const char *unused)
{
    (void)unused;
    pid_t first;
    int status;
    enter_namespaces();
    MUST("find /proc/self/setgroups", access("/proc/self/setgroups", F_OK) == 0); /* gVisor has none */
    MUST("make an IPC namespace", unshare(CLONE_NEWIPC) == 0);
    MUST("make a PID namespace", unshare(CLONE_NEWPID) == 0 && (first = fork()) >= 0);
    if (first > 0) {
        if (waitpid(first, &status, 0) == first && WIFSIGNALED(status))
            say("signal", "%d", WTERMSIG(status));
        _exit(0);
    }
    MUST("enter its own mount namespace", setns(open("/proc/self/ns/mnt", O_RDONLY), CLONE_NEWNS) == 0);
    MUST("mount", mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0);
    MUST("mount a /proc", mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0);
    MUST("mount a tmpfs", mount("tmpfs", MOUNT_POINT, "tmpfs", MS_NOSUID | MS_NODEV, NULL) == 0);
    MUST("change its root", chdir(MOUNT_POINT) == 0 && change_root());
}

/* As Apptainer mounts a SIF. The device has to be opened in the namespace that mounts it. */
void try_fuse(const char *unused)
{
    (void)unused;
    char options[96];
    struct stat info;
    int device;
    MUST("open /dev/fuse", open("/dev/fuse", O_RDWR) >= 0);
    if (still_root && stat("/dev/fuse", &info) == 0 && !(info.st_mode & S_IWOTH))
        conclude("untried", "root may open /dev/fuse, and an ordinary user may not");
    if (!enter_namespaces())
        conclude("untried", "root cannot mount it without capabilities; an ordinary user may");
    MUST("open /dev/fuse", (device = open("/dev/fuse", O_RDWR)) >= 0);
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=%u,group_id=%u", device,
             geteuid(), getegid());
    MUST("mount through FUSE", mount("heptare", MOUNT_POINT, "fuse", MS_NOSUID | MS_NODEV, options) == 0);
}

void try_repository(const char *path)
{
    DIR *folder;
    MUST("open the repository", folder = opendir(path));
    for (struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return;
    conclude("fails", "the repository is an empty folder");
}

/* The file has lost its name before any further call can end the try. */
static int nameless_file(char *pattern)
{
    int file = mkstemp(pattern);
    return file >= 0 && unlink(pattern) == 0 ? file : -1;
}

void try_shared_memory(const char *unused)
{
    (void)unused;
    static const char zeros[SHARED_BYTES];
    char path[] = "/dev/shm/heptare-XXXXXX";
    int file, segment;
    MUST("write in /dev/shm", (file = nameless_file(path)) >= 0 && write(file, zeros, sizeof zeros) > 0);
    MUST("map a file of /dev/shm",
         mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) != MAP_FAILED);
    /* A segment that could be made and not removed would stay on the node. */
    MUST("use System V shared memory", shmctl(-1, IPC_RMID, NULL) < 0 && errno == EINVAL &&
                                           (segment = shmget(IPC_PRIVATE, SHARED_BYTES, 0600)) >= 0 &&
                                           shmctl(segment, IPC_RMID, NULL) == 0);
}

/* As a debugger attaches to a program that it has started. The child ends when we do. */
void try_ptrace(const char *unused)
{
    (void)unused;
    int lifeline[2];
    char byte;
    pid_t child;
    MUST("start a child", pipe2(lifeline, 0) == 0 && (child = fork()) >= 0);
    if (child == 0) {
        close(lifeline[1]);
        _exit(read(lifeline[0], &byte, 1) < 0);
    }
    MUST("trace its own child", ptrace(PTRACE_ATTACH, child, NULL, NULL) == 0);
    kill(child, SIGKILL);
}

void try_io_uring(const char *unused)
{
    (void)unused;
    uint64_t parameters[IO_URING_PARAMETERS / sizeof(uint64_t)] = {0};
    long ring;
    MUST("set up a ring", (ring = syscall(SYS_io_uring_setup, 1, parameters)) >= 0);
    MUST("enter a ring", syscall(SYS_io_uring_enter, ring, 0, 0, 0, NULL, 0) >= 0);
}

static bool has_only_loopback(void)
{
    struct ifaddrs *address;
    if (getifaddrs(&address) < 0)
        return false;
    for (; address; address = address->ifa_next)
        if ((address->ifa_flags & IFF_UP) && !(address->ifa_flags & IFF_LOOPBACK))
            return false;
    return true;
}

/* The port is that of the worker's own listener, on the node's loopback interface. */
void try_socket(const char *port)
{
    struct sockaddr_in listener = {.sin_family = AF_INET,
                                   .sin_port = htons((uint16_t)atoi(port)),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int handle;
    MUST("make a socket", (handle = socket(AF_INET, SOCK_STREAM, 0)) >= 0);
    say("step", "connect");
    if (connect(handle, (struct sockaddr *)&listener, sizeof listener) == 0)
        return;
    if (errno != ECONNREFUSED && errno != ENETUNREACH)
        conclude_with_errno();
    if (has_only_loopback())
        conclude("fails", "it has no network but a loopback of its own");
    conclude("untried", "it has a network of its own, which does not lead to the node's loopback");
}

/* Grid clients write the proxy there, and refuse one that is not their user's alone. */
void try_proxy_file(const char *unused)
{
    (void)unused;
    char path[] = "/tmp/heptare-x509up-XXXXXX";
    struct stat info;
    int file;
    MUST("write in /tmp", (file = mkstemp(path)) >= 0);
    int unknown = fstat(file, &info); /* Over 9p, a file without a name has no status. */
    MUST("remove a file in /tmp", unlink(path) == 0);
    if (unknown || info.st_uid != geteuid() || (info.st_mode & 077))
        conclude("fails", "a file in /tmp is not its user's alone");
}

void try_program(const char *path)
{
    MUST("find the program", access(path, X_OK) == 0);
}
