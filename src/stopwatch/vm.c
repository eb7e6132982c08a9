/* The first process of a VM that runs one slot. Until the outside answers, it knows nothing of its
 * request and has touched no disk of its own, so it can be saved there as a template. */
#include "stopwatch.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/random.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define ASK_EVERY_MS 5
#define DEVICE_WAIT_NS (60 * NS_PER_S)

/* A device's file can be there before the device. */
static int await_device(const char *path, int flags)
{
    int device;
    for (int64_t until_ns = now_ns() + DEVICE_WAIT_NS; (device = open(path, flags)) < 0; usleep(1000))
        need(now_ns() < until_ns, path);
    return device;
}

static void open_channel(const char *path)
{
    struct termios raw;
    int channel = await_device(path, O_RDWR | O_NOCTTY | O_NONBLOCK);
    need(tcgetattr(channel, &raw) == 0, path);
    cfmakeraw(&raw);
    raw.c_cflag |= CLOCAL;
    need(tcsetattr(channel, TCSANOW, &raw) == 0 && fcntl(channel, F_SETFL, 0) == 0, path);
    for (int target = 0; target < 3; target++)
        dup2(channel, target);
    close(channel);
}

void raise_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK};
    int handle = socket(AF_INET, SOCK_DGRAM, 0);
    need(ioctl(handle, SIOCSIFFLAGS, &request) == 0, "its loopback interface");
    close(handle);
}

static void read_exactly(void *place, size_t size)
{
    for (ssize_t got; size > 0; size -= (size_t)got, place = (char *)place + got)
        need((got = read(STDIN_FILENO, place, size)) > 0, "its order");
}

static void read_hex(void *place, size_t size)
{
    static char text[2 * PATH_ROOM];
    need(size < PATH_ROOM, "its order");
    read_exactly(text, 2 * size);
    for (size_t at = 0; at < size; at++)
        ((char *)place)[at] = (char)strtol((char[]){text[2 * at], text[2 * at + 1], 0}, NULL, 16);
}

/* A question from before a restore has been heard by nobody, so it is repeated. */
static void await_order(struct order *order, char *request_path)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    for (char byte = 0; byte != ORDER_BEGINS;)
        if (poll(&input, 1, ASK_EVERY_MS) == 1)
            read_exactly(&byte, 1);
        else
            need(write(STDOUT_FILENO, "\n" ASKING "\n", sizeof ASKING + 1) > 0, "its console");
    read_hex(order, sizeof *order);
    read_hex(request_path, order->path_size);
}

/* The kernel makes up the boot ID when that is first read, which is after this. */
static void become_unique(const struct order *order, char *identity)
{
    struct {
        int bits, size;
        unsigned char seed[sizeof order->seed];
    } entropy = {8 * sizeof order->seed, sizeof order->seed, {0}};
    memcpy(entropy.seed, order->seed, sizeof order->seed);
    int pool = open("/dev/urandom", O_RDWR | O_CLOEXEC);
    need(ioctl(pool, RNDADDENTROPY, &entropy) == 0 && ioctl(pool, RNDRESEEDCRNG) == 0, "randomness");
    struct timespec now = {order->time_ns / NS_PER_S, order->time_ns % NS_PER_S};
    need(clock_settime(CLOCK_REALTIME, &now) == 0, "its clock");
    unsigned char bytes[16];
    need(read(pool, bytes, sizeof bytes) == sizeof bytes, "its identity");
    write_hex(identity, bytes, sizeof bytes);
    need(sethostname(identity, 12) == 0, "its name");
}

static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755);
    }
    mkdir(path, 0755);
}

/* The system's disk is read-only. What changes in it goes to the slot's own, as the work does. */
static void mount_disks(const char *work_disk, const char *request_path)
{
    char slot[PATH_ROOM + 8];
    mount_new(work_disk, "/slot", "ext4", "noinit_itable");
    need(mkdir("/slot/.changes", 0755) == 0 && mkdir("/slot/.overlay", 0755) == 0, "/slot");
    mount_new("own", "/new", "overlay", "lowerdir=/system,upperdir=/slot/.changes,workdir=/slot/.overlay");
    int folder_size = (int)(strrchr(request_path, '/') - request_path);
    snprintf(slot, sizeof slot, "/new%.*s", folder_size, request_path);
    make_folders(slot);
    need(mount("/slot", slot, NULL, MS_BIND, NULL) == 0, slot);
    /* The stopwatch is in the scratch folder, which the image cannot know. */
    for (int up = 0; up < 2; up++)
        *strrchr(slot, '/') = '\0';
    make_folders(strcat(slot, "/bin"));
    close(open(strcat(slot, "/stopwatch"), O_CREAT, 0755));
    need(mount("/init", slot, NULL, MS_BIND, NULL) == 0, slot);
}

static void enter_root(const char *identity)
{
    int file = open("/machine-id", O_WRONLY | O_CREAT | O_CLOEXEC, 0444);
    need(dprintf(file, "%s\n", identity) > 0, "its machine ID");
    mount("/machine-id", "/new/etc/machine-id", NULL, MS_BIND, NULL); /* if the image has one */
    need(mount("/dev", "/new/dev", NULL, MS_MOVE, NULL) == 0 &&
             mount("proc", "/new/proc", "proc", 0, NULL) == 0 &&
             mount("sysfs", "/new/sys", "sysfs", 0, NULL) == 0,
         "/dev, /proc and /sys");
    switch_root();
}

/* The words are the console for the marks, and either a file system or two disks. */
void run_vm(char **words)
{
    static char request_path[PATH_ROOM];
    char identity[33];
    struct order order;
    mount_new("dev", "/dev", "devtmpfs", NULL);
    mount_new("shm", "/dev/shm", "tmpfs", "mode=1777");
    mount_new("pts", "/dev/pts", "devpts", NULL);
    need(symlink("/proc/self/fd", "/dev/fd") == 0 && symlink("fd/0", "/dev/stdin") == 0 &&
             symlink("fd/1", "/dev/stdout") == 0 && symlink("fd/2", "/dev/stderr") == 0, "/dev");
    raise_loopback();
    bool on_disks = words[2] != NULL;
    if (on_disks) {
        close(await_device(words[1], O_RDONLY));
        close(await_device(words[2], O_RDONLY));
        need(mkdir("/system", 0755) == 0 && mount(words[1], "/system", "squashfs", MS_RDONLY, NULL) == 0,
             words[1]);
    }
    open_channel(words[0]);
    await_order(&order, request_path);
    become_unique(&order, identity);
    if (on_disks)
        mount_disks(words[2], request_path);
    else
        mount_new("root", "/new", words[1], strcmp(words[1], "9p") == 0 ? OVER_9P : NULL);
    enter_root(identity);
    pid_t child = fork();
    if (child == 0) {
        need(setgroups(0, NULL) == 0 && setgid(order.group) == 0 && setuid(order.user) == 0, "its user");
        become_supervisor();
        _exit(inside(request_path, now_ns()));
    }
    need(waitpid(child, NULL, 0) == child, "the stopwatch");
    sync();
    tcdrain(STDOUT_FILENO);
    reboot(RB_AUTOBOOT); /* which ends every hypervisor as it is set up here, and needs no ACPI */
}
