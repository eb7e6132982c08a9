#include "stopwatch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../plugins/process/emulator.h"

static const char usage[] = "usage: stopwatch outside BARRIER_FD REQUEST LOG COMMAND...\n"
                            "       stopwatch inside REQUEST\n"
                            "       stopwatch native BARRIER_FD REQUEST\n"
                            "       stopwatch confine STEP... -- COMMAND...\n"
                            "       stopwatch put SOCKET RESOURCE BODY COMMAND...\n"
                            "       stopwatch micro NAME...\n"
                            "       stopwatch replay SAMPLE\n"
                            "       stopwatch env [COMMAND...]\n"
                            "       stopwatch try ordinary|same [NAME ARGUMENT]...\n"
                            "       stopwatch in-bare-image COMMAND...\n"
                            "       stopwatch decoy FILE\n"
                            "       stopwatch clear FOLDER\n"
                            "       stopwatch look|idle\n";

/* Tell the worker that this slot is set, and sleep until it closes the barrier's other end. */
static void wait_at_barrier(const char *descriptor)
{
    int barrier = atoi(descriptor);
    char byte;
    if (dprintf(STDOUT_FILENO, "%c\n", AT_BARRIER) < 0)
        fail("write to", "the worker");
    while (read(barrier, &byte, 1) < 0 && errno == EINTR)
        continue;
    close(barrier);
}

int main(int argc, char **argv)
{
    int64_t entered_ns = now_ns();
    const char *role = argc > 1 ? argv[1] : "";
    if (argc > 0 && strcmp(argv[0], "/init") == 0 && getpid() == 1)
        boot_guest();
    if (strcmp(role, "confine") == 0)
        confine_and_exec(argv + 2);
    if (strcmp(role, "put") == 0 && argc > 5)
        serve_and_put(argv + 2);
    if (strcmp(role, "micro") == 0)
        return run_micros(argv[0], argv + 2);
    if (strcmp(role, "replay") == 0 && argc == 3)
        return replay(argv[2]);
    if (strcmp(role, "env") == 0)
        return show_environment(argv + 2);
    if (strcmp(role, "try-one") == 0 && argc == 5)
        return run_one_try(argv[2], argv[3], argv[4]);
    if (strcmp(role, "decoy") == 0)
        return be_decoy();
    if (strcmp(role, "clear") == 0 && argc == 3)
        return clear_folder(argv[2]);
    if (strcmp(role, "idle") == 0) /* as the init of a system container */
        for (raise_loopback();;)
            pause();
    become_supervisor();

    if (strcmp(role, "inside") == 0 && argc == 3)
        return inside(argv[2], entered_ns);
    if (strcmp(role, "try") == 0 && argc > 2)
        return run_tries(argv[0], argv[2], argv + 3);
    if (strcmp(role, "in-bare-image") == 0 && argc > 2)
        return run_in_bare_image(argv + 2);

    if (strcmp(role, "outside") == 0 && argc > 5) {
        prepare_runtime(argv[3], argv[4], argv + 5);
        wait_at_barrier(argv[2]);
        run_runtime();
    } else if (strcmp(role, "native") == 0 && argc == 4) {
        prepare_workload(argv[3]);
        wait_at_barrier(argv[2]);
        run_workload(true);
    } else if (strcmp(role, "look") == 0 && argc == 2) {
        mark_surroundings();
        mark("see.emulator", "%s", hypervisor_is_emulator() ? "yes" : "no");
    } else {
        fputs(usage, stderr);
        return 2;
    }
    print_report();
    return 0;
}
