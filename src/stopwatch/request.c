/* Parses the request, which tells the stopwatch what to run.
 *
 * A request is a list of NUL-terminated KEY=VALUE entries, so no runtime or wrapper can quote,
 * split or expand what is in it. */
#include "stopwatch.h"

#include <stdlib.h>
#include <string.h>

static char *value_of(char *entry, const char *key)
{
    size_t size = strlen(key);
    return strncmp(entry, key, size) == 0 && entry[size] == '=' ? entry + size + 1 : NULL;
}

bool parse_request(struct request *request, char *entries, size_t size)
{
    size_t argument_count = 0, variable_count = 0;
    *request = (struct request){.arguments = calloc(size + 1, sizeof *request->arguments),
                                .variables = calloc(size + 1, sizeof *request->variables)};
    if (!request->arguments || !request->variables)
        return false;
    for (char *entry = entries, *value; entry < entries + size; entry += strlen(entry) + 1) {
        if ((value = value_of(entry, "argument")))
            request->arguments[argument_count++] = value;
        else if ((value = value_of(entry, "variable")))
            request->variables[variable_count++] = value;
        else if ((value = value_of(entry, "cpu")))
            CPU_SET((size_t)atoi(value), &request->cpus);
        else if ((value = value_of(entry, "pin")))
            CPU_SET((size_t)atoi(value), &request->pinned);
        else if ((value = value_of(entry, "folder")))
            request->folder = value;
        else if ((value = value_of(entry, "stdout")))
            request->stdout_path = value;
        else if ((value = value_of(entry, "stderr")))
            request->stderr_path = value;
        else if ((value = value_of(entry, "orders")))
            request->orders_path = value;
        else if ((value = value_of(entry, "replies")))
            request->replies_path = value;
        else if (value_of(entry, "turns"))
            request->wants_turns = true;
        else if (value_of(entry, "lifeline"))
            request->promises_lifeline = true;
    }
    return true;
}
