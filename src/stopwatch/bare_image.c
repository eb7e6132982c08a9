/* Runs a command in a new folder that Apptainer takes for an image. An arm may have no mkdir. */
#include "stopwatch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns the command's exit status. The folder is made in the working one, or else in /tmp. */
int run_in_bare_image(char **argv)
{
    static const char *const folders[] = {"dev", "etc", "proc", "sys", "tmp", "var", "var/tmp"};
    char here[] = "heptare-image-XXXXXX", in_tmp[] = "/tmp/heptare-image-XXXXXX";
    char *image = mkdtemp(here) ? here : mkdtemp(in_tmp);
    int before = open(".", O_PATH | O_CLOEXEC);
    if (!image || chdir(image) < 0)
        fail("make", "a folder for an image");
    for (size_t at = 0; at < sizeof folders / sizeof *folders; at++)
        mkdir(folders[at], 0755);
    struct child child = {
        .argv = argv,
        .descriptors = {-1, -1, -1, -1, -1},
        .streams = {{-1, NULL}, {-1, NULL}},
        .relay = -1,
    };
    start_child(&child);
    bool exited = await_child(&child, NO_DEADLINE) == EXITED && WIFEXITED(child.status);
    end_descendants(0);
    if (clear_folder(".") == 0 && fchdir(before) == 0)
        rmdir(image);
    return exited ? WEXITSTATUS(child.status) : STOPWATCH_FAILED;
}
