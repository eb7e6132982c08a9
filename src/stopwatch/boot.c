/* A guest's first process: makes the host's files its root, and becomes the program that /command
 * names in NUL-terminated words. Whatever the guest writes there stays in its memory. If the first
 * word is "vm", the guest is an arm's, and the rest are for vm.c. */
#include "stopwatch.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_WORDS 16

void boot_guest(void)
{
    static char command[16384];
    char *words[MAX_WORDS + 1] = {0};
    ssize_t size = read(open("/command", O_RDONLY | O_CLOEXEC), command, sizeof command - 1);
    need(size > 0, "/command");
    size_t count = 0;
    for (char *word = command; word < command + size && count < MAX_WORDS; word += strlen(word) + 1)
        words[count++] = word;

    glob_t modules = {0}; /* numbered, so that each comes after those that it needs */
    glob("/*.ko", 0, NULL, &modules);
    for (size_t at = 0; at < modules.gl_pathc; at++) {
        const char *path = modules.gl_pathv[at];
        need(syscall(SYS_finit_module, open(path, O_RDONLY | O_CLOEXEC), "", 0) == 0, path);
    }
    if (strcmp(words[0], "vm") == 0)
        run_vm(words + 1);
    raise_loopback();
    need(mkdir("/host", 0755) == 0 && (mount("host", "/host", "virtiofs", MS_RDONLY, NULL) == 0 ||
                                       mount("host", "/host", "9p", MS_RDONLY, OVER_9P) == 0),
         "the host's files");
    mount_new("memory", "/memory", "tmpfs", "mode=755");
    need(mkdir("/memory/changes", 0755) == 0 && mkdir("/memory/work", 0755) == 0, "/memory");
    mount_new("guest", "/new", "overlay", "lowerdir=/host,upperdir=/memory/changes,workdir=/memory/work");
    switch_root();
    execv(words[0], words);
    need(false, words[0]);
}
