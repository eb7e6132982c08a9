/* The inner stopwatch's start, in a container or in a VM. */
#include "stopwatch.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#define LIFELINE_WAIT_MS 1000

/* The outside sends one byte. It proves that standard input leads there, and not to a wrapper's
 * /dev/null. It must also be read before we exit, or podman's conmon drops our last marks. */
static bool byte_arrives(int within_ms)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    char byte;
    return poll(&input, 1, within_ms) == 1 && read(STDIN_FILENO, &byte, 1) == 1;
}

int inside(const char *request_path, int64_t entered_ns)
{
    send_marks_to_outside();
    mark("enter", "%" PRId64, entered_ns);
    prepare_workload(request_path);
    bool lifeline = byte_arrives(LIFELINE_WAIT_MS) || request_promises_lifeline();
    return run_workload(lifeline);
}
