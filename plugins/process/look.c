/* What this process finds around it: the evidence that an isolation is active. */
#include "process.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define BOOT_ID "/proc/sys/kernel/random/boot_id"
#define PROCFS 0x9fa0

typedef void observer(const char *key, const char *value);

static bool read_text(const char *path, char *text, size_t room)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, text, room - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static void see_line(observer *see, const char *key, const char *text)
{
    char line[960];
    snprintf(line, sizeof line, "%.*s", (int)strcspn(text, "\n"), text);
    see(key, line);
}

static void see_file(observer *see, const char *key, const char *path)
{
    char text[256];
    if (read_text(path, text, sizeof text))
        see_line(see, key, text);
}

static void see_namespaces(observer *see)
{
    static const char *const kinds[] = {"mnt", "pid", "user", "net", "ipc", "uts", "cgroup"};
    for (size_t at = 0; at < COUNT(kinds); at++) {
        char path[32], target[64] = "";
        snprintf(path, sizeof path, "/proc/self/ns/%s", kinds[at]);
        if (readlink(path, target, sizeof target - 1) > 0)
            see(kinds[at], target);
    }
}

static void see_status(observer *see)
{
    static const struct {
        const char *key, *field;
    } wanted[] = {
        {"seccomp", "\nSeccomp:"},
        {"seccomp_filters", "\nSeccomp_filters:"},
        {"capabilities", "\nCapEff:"},
        {"capability_bound", "\nCapBnd:"},
        {"no_new_privs", "\nNoNewPrivs:"},
        {"store_bypass", "\nSpeculation_Store_Bypass:"},
        {"indirect_branch", "\nSpeculationIndirectBranch:"},
        {"cpus", "\nCpus_allowed_list:"},
    };
    static char status[16384];
    if (!read_text("/proc/self/status", status, sizeof status))
        return;
    for (size_t at = 0; at < COUNT(wanted); at++) {
        const char *value = strstr(status, wanted[at].field);
        if (!value)
            continue;
        value += strlen(wanted[at].field);
        see_line(see, wanted[at].key, value + strspn(value, " \t"));
    }
}

void look_around(observer *see)
{
    struct stat root;
    struct statfs holder;
    struct utsname kernel;
    char text[64];
    if (stat("/", &root) == 0) {
        snprintf(text, sizeof text, "%ju:%ju", (uintmax_t)root.st_dev, (uintmax_t)root.st_ino);
        see("rootfs", text);
    }
    if (uname(&kernel) == 0)
        see("kernel_release", kernel.release);
    snprintf(text, sizeof text, "%ju", (uintmax_t)geteuid());
    see("uid", text);
    /* systemd-nspawn and LXC lay a made-up one over it. */
    if (statfs(BOOT_ID, &holder) == 0 && holder.f_type == PROCFS)
        see_file(see, "boot_id", BOOT_ID);
    see_file(see, "lsm", "/proc/self/attr/current");
    see_namespaces(see);
    see_status(see);
    list_mitigations(text, sizeof text);
    if (*text)
        see("mitigations", text);
}
