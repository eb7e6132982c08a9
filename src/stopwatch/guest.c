/* The steps that every kind of guest takes while it boots. */
#include "stopwatch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

void need(bool done, const char *what)
{
    if (!done) { /* the kernel then panics, and QEMU ends */
        fprintf(stderr, "error: the guest cannot set up %s: %s\n", what, strerror(errno));
        exit(STOPWATCH_FAILED);
    }
}

void mount_new(const char *source, const char *point, const char *kind, const char *options)
{
    mkdir(point, 0755);
    need(mount(source, point, kind, 0, options) == 0, point);
}

/* Makes /new the root. In a mere chroot the kernel would refuse user namespaces. */
void switch_root(void)
{
    need(chdir("/new") == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0, "its root");
}
