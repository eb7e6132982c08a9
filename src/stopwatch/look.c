/* What this process finds around it: the evidence that an isolation is active. */
#include "stopwatch.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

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

static void mark_file(const char *key, const char *path)
{
    char text[256];
    if (read_text(path, text, sizeof text))
        mark(key, "%s", text);
}

static void mark_namespaces(void)
{
    static const char *const kinds[] = {"mnt", "pid", "user", "net", "ipc", "uts", "cgroup"};
    for (size_t at = 0; at < COUNT(kinds); at++) {
        char path[32], key[32], target[64];
        snprintf(path, sizeof path, "/proc/self/ns/%s", kinds[at]);
        snprintf(key, sizeof key, "see.%s", kinds[at]);
        ssize_t size = readlink(path, target, sizeof target);
        if (size > 0)
            mark(key, "%.*s", (int)size, target);
    }
}

static void mark_status(void)
{
    static const struct {
        const char *key, *field;
    } wanted[] = {
        {"see.seccomp", "\nSeccomp:"},
        {"see.seccomp_filters", "\nSeccomp_filters:"},
        {"see.capabilities", "\nCapEff:"},
        {"see.capability_bound", "\nCapBnd:"},
        {"see.no_new_privs", "\nNoNewPrivs:"},
        {"see.store_bypass", "\nSpeculation_Store_Bypass:"},
        {"see.indirect_branch", "\nSpeculationIndirectBranch:"},
        {"see.cpus", "\nCpus_allowed_list:"},
    };
    static char status[16384];
    if (!read_text("/proc/self/status", status, sizeof status))
        return;
    for (size_t at = 0; at < COUNT(wanted); at++) {
        const char *value = strstr(status, wanted[at].field);
        if (!value)
            continue;
        value += strlen(wanted[at].field);
        mark(wanted[at].key, "%s", value + strspn(value, " \t"));
    }
}

void look_around(void)
{
    struct stat root;
    struct utsname kernel;
    if (stat("/", &root) == 0)
        mark("see.rootfs", "%ju:%ju", (uintmax_t)root.st_dev, (uintmax_t)root.st_ino);
    if (uname(&kernel) == 0)
        mark("see.kernel_release", "%s", kernel.release);
    mark("see.uid", "%ju", (uintmax_t)geteuid());
    mark_file("see.boot_id", "/proc/sys/kernel/random/boot_id");
    mark_file("see.lsm", "/proc/self/attr/current");
    mark_namespaces();
    mark_status();
}
