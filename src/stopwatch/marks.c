/* Marks: sent from inside, collected outside. */
#include "stopwatch.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#define PREFIX "@heptare "
#define MAX_LINE 1024

static bool sending, to_console;
/* The worker reads the report only after we exit, so it must fit in a pipe: two pages at least. */
static char report[8192];
static size_t report_size;

void send_marks_to_outside(void)
{
    sending = true;
    to_console = isatty(STDOUT_FILENO);
}

static void add_to_report(int64_t arrival_ns, const char *line)
{
    size_t room = sizeof report - report_size;
    int size = snprintf(report + report_size, room, "%" PRId64 " %s\n", arrival_ns, line);
    if (size > 0 && (size_t)size < room)
        report_size += (size_t)size;
}

/* What the inside waits for cannot wait for the report. */
static void pass_on_at_once(const char *state)
{
    dprintf(STDOUT_FILENO, "%c\n", state[0]);
}

void mark(const char *key, const char *format, ...)
{
    char line[MAX_LINE - sizeof PREFIX];
    int key_size = snprintf(line, sizeof line, "%s ", key);
    va_list values;
    va_start(values, format);
    vsnprintf(line + key_size, sizeof line - (size_t)key_size, format, values);
    va_end(values);
    line[strcspn(line, "\n")] = '\0';

    if (!sending && strcmp(key, WAITS) == 0) {
        pass_on_at_once(line + key_size);
        return;
    }
    if (!sending) {
        add_to_report(now_ns(), line);
        return;
    }
    if (to_console) /* a mark that queued behind others would be stamped late */
        tcdrain(STDOUT_FILENO);
    /* The first newline ends whatever a wrapper's banner left open. */
    char text[MAX_LINE + 2];
    int size = snprintf(text, sizeof text, "\n" PREFIX "%s\n", line);
    if (write(STDOUT_FILENO, text, (size_t)size) < 0)
        return; /* the outside is gone, which the lifeline reports */
}

static void mark_seen(const char *key, const char *value)
{
    char name[64];
    snprintf(name, sizeof name, "see.%s", key);
    mark(name, "%s", value);
}

void mark_surroundings(void)
{
    look_around(mark_seen);
}

/* Lines that are not marks are the runtime's own, and go to its log. */
bool receive_marks(const char *bytes, size_t size)
{
    static char line[MAX_LINE];
    static size_t length;
    int64_t arrival_ns = now_ns();
    bool asked = false;
    for (size_t at = 0; at < size; at++) {
        if (bytes[at] != '\n') {
            if (bytes[at] != '\r' && length < sizeof line - 1)
                line[length++] = bytes[at];
            continue;
        }
        line[length] = '\0';
        if (strcmp(line, ASKING) == 0)
            asked = true;
        else if (strncmp(line, PREFIX WAITS " ", strlen(PREFIX WAITS " ")) == 0)
            pass_on_at_once(line + strlen(PREFIX WAITS " "));
        else if (strncmp(line, PREFIX, strlen(PREFIX)) == 0)
            add_to_report(arrival_ns, line + strlen(PREFIX));
        else if (length > 0)
            fprintf(stderr, "%s\n", line);
        length = 0;
    }
    return asked;
}

void print_report(void)
{
    fwrite(report, 1, report_size, stdout);
}

_Noreturn void fail(const char *action, const char *object)
{
    mark("error", "cannot %s %s: %s", action, object, strerror(errno));
    print_report();
    exit(STOPWATCH_FAILED);
}
