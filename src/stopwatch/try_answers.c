/* How a try tells the worker what it found. */
#include "try.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool still_root;
const char *try_name;

void say(const char *kind, const char *format, ...)
{
    char line[512];
    int size = snprintf(line, sizeof line, "%s %s ", try_name, kind);
    va_list values;
    va_start(values, format);
    vsnprintf(line + size, sizeof line - (size_t)size - 1, format, values);
    va_end(values);
    if (write(STDOUT_FILENO, line, strlen(strcat(line, "\n"))) < 0)
        _exit(STOPWATCH_FAILED);
}

_Noreturn void conclude(const char *kind, const char *text)
{
    say(kind, "%s", text);
    _exit(0);
}

_Noreturn void conclude_with_errno(void)
{
    say("error", "%d", errno);
    _exit(0);
}
