/* Runs the microbenchmarks that are named, for $MICRO_MS each, and writes to $HEPTARE_METRICS. */
#include "micro.h"

#include <stdio.h>
#include <string.h>

static const struct micro *find(const char *name)
{
    const struct micro *lists[] = {call_micros, process_micros, network_micros, file_micros};
    for (size_t at = 0; at < sizeof lists / sizeof *lists; at++)
        for (const struct micro *micro = lists[at]; micro->name; micro++)
            if (strcmp(micro->name, name) == 0)
                return micro;
    return NULL;
}

int run_micros(char *program, char **names)
{
    stopwatch_path = program;
    for (; *names; names++) {
        const struct micro *micro = find(*names);
        if (!micro) {
            fprintf(stderr, "error: there is no microbenchmark %s\n", *names);
            return 2;
        }
        run_micro(micro);
    }
    return 0;
}
