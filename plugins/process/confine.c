/* Confines this process and becomes the command, for arms that have no runtime to do so. */
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CANNOT_CONFINE 125

_Noreturn static void give_up(const char *what, const char *name)
{
    fprintf(stderr, "error: cannot %s %s: %s\n", what, name, strerror(errno));
    exit(CANNOT_CONFINE);
}

static bool wrote(const char *path, const char *before, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    return file >= 0 && dprintf(file, "%s%s", before, text) >= 0 && close(file) == 0;
}

/* In the new namespace, our user and group have the given numbers. */
bool enter_user_namespace(uid_t user, gid_t group)
{
    char users[32], groups[32];
    snprintf(users, sizeof users, "%u %u 1", user, geteuid());
    snprintf(groups, sizeof groups, "%u %u 1", group, getegid());
    return unshare(CLONE_NEWUSER) == 0 && wrote("/proc/self/setgroups", "", "deny") &&
           wrote("/proc/self/uid_map", "", users) && wrote("/proc/self/gid_map", "", groups);
}

/* Only root can have a mount namespace without a user namespace. */
static void bind_privately(const char *source, const char *target)
{
    static bool entered;
    if (!entered && unshare(CLONE_NEWNS) < 0 &&
        (!enter_user_namespace(geteuid(), getegid()) || unshare(CLONE_NEWNS) < 0))
        give_up("make a user namespace for", target);
    entered = true;
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount(source, target, NULL, MS_BIND | MS_REC, NULL) < 0)
        give_up("bind", target);
}

/* This includes all that is mounted below the target, which takes Linux 5.12. */
static void make_read_only(const char *target)
{
    const uint64_t attributes[4] = {1 /* MOUNT_ATTR_RDONLY */};
    const long mount_setattr = 442, recursive = 0x8000;
    if (syscall(mount_setattr, AT_FDCWD, target, recursive, attributes, sizeof attributes) < 0)
        give_up("protect", target);
}

/* Root regains at exec whatever is in its bounding set. Others may not shrink that, and need not. */
static void drop_capabilities(const char *hexadecimal)
{
    uint64_t dropped = strtoull(hexadecimal, NULL, 16);
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];
    for (unsigned long bit = 0; bit < 64; bit++)
        if (dropped >> bit & 1)
            prctl(PR_CAPBSET_DROP, bit, 0UL, 0UL, 0UL);
    if (syscall(SYS_capget, &header, sets) < 0)
        give_up("read", "the capabilities");
    for (int half = 0; half < 2; half++) {
        uint32_t kept = (uint32_t)~(dropped >> 32 * half);
        sets[half].effective &= kept;
        sets[half].permitted &= kept;
        sets[half].inheritable &= kept;
    }
    if (syscall(SYS_capset, &header, sets) < 0)
        give_up("drop", "the capabilities");
}

static void load_filter(const char *path, unsigned long flags)
{
    static struct sock_filter instructions[BPF_MAXINSNS];
    ssize_t size = read(open(path, O_RDONLY | O_CLOEXEC), instructions, sizeof instructions);
    struct sock_fprog program = {(unsigned short)((size_t)size / sizeof *instructions), instructions};
    if (size <= 0 || syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) < 0)
        give_up("load the seccomp filter", path);
}

void confine_and_exec(char **words)
{
    unsigned long filter_flags = 0;
    for (const char *step; (step = *words++) && *words && strcmp(step, "--") != 0;) {
        if (strcmp(step, "no-new-privileges") == 0) {
            prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL);
            continue;
        }
        const char *value = *words++;
        if (strcmp(step, "bind") == 0 && *words) {
            bind_privately(value, *words++);
        } else if (strcmp(step, "read-only") == 0) {
            make_read_only(value);
        } else if (strcmp(step, "apparmor") == 0) {
            if (!wrote("/proc/self/attr/apparmor/exec", "exec ", value))
                give_up("enter the AppArmor profile", value);
        } else if (strcmp(step, "selinux") == 0) {
            if (!wrote("/proc/self/attr/exec", "", value))
                give_up("enter the SELinux context", value);
        } else if (strcmp(step, "drop") == 0) {
            drop_capabilities(value);
        } else if (strcmp(step, "mitigate") == 0) {
            if (!mitigate(value))
                give_up("switch on the mitigation", value);
        } else if (strcmp(step, "seccomp-flags") == 0) {
            filter_flags = strtoul(value, NULL, 10);
        } else if (strcmp(step, "seccomp") == 0) {
            load_filter(value, filter_flags);
        } else {
            return;
        }
    }
    if (words[-1] && *words) {
        execv(*words, words);
        give_up("run", *words);
    }
}
