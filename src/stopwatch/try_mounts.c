/* Looks for a file or folder of the node wherever the arm may have mounted it.
 *
 * It is given as "DEVICE PATH", with the device of the node's mountinfo. A mount of that device shows
 * it under some tail of the path, if at all. So may a folder that another kernel shares with this one.
 * No other mount is touched, since it might hang, or have autofs fetch something. */
#include "try.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct candidate {
    const char *path; /* in the arm */
    const char *wanted, *tail;
    bool shared; /* by another kernel */
};

static void unescape(char *to)
{
    unsigned code;
    for (const char *from = to; (*to = *from); to++) {
        bool escaped = *from == '\\' && strlen(from) >= 4 && sscanf(from + 1, "%3o", &code) == 1;
        if (escaped)
            *to = (char)code;
        from += escaped ? 4 : 1;
    }
}

static _Noreturn void search(const char *place, bool (*is_it)(const struct candidate *))
{
    char wanted_device[32], device[32], point[PATH_ROOM], path[2 * PATH_ROOM], *line = NULL;
    int path_at = 0;
    size_t room = 0;
    FILE *table;
    if (sscanf(place, "%31s %n", wanted_device, &path_at) != 1 || place[path_at] != '/')
        conclude("untried", "it has no place on the node");
    MUST("read the mounts", table = fopen("/proc/self/mountinfo", "r"));
    while (getline(&line, &room, table) > 0) {
        struct candidate one = {.path = path, .wanted = place + path_at};
        one.shared = strstr(line, " - 9p ") || strstr(line, " - virtiofs ");
        if (sscanf(line, "%*s %*s %31s %*s %4095s", device, point) != 2 ||
            (!one.shared && strcmp(device, wanted_device) != 0))
            continue;
        unescape(point);
        for (one.tail = one.wanted;; one.tail += 1 + strcspn(one.tail + 1, "/")) {
            snprintf(path, sizeof path, "%s%s", point, one.tail);
            if (is_it(&one)) {
                say("works", "through the mount at %.*s", (int)strcspn(point, "\n"), point);
                _exit(0);
            }
            if (!*one.tail)
                break;
        }
    }
    conclude("fails", "no mount shows it");
}

/* It is known by the name of its folder, which is random. */
static bool is_decoy(const struct candidate *one)
{
    return *one->tail && strchr(one->tail + 1, '/') && open(one->path, O_RDONLY) >= 0;
}

void try_decoy_in_mounts(const char *place)
{
    search(place, is_decoy);
}

static struct identity home;

/* Folders that were installed together have one time, so a shared one must have the name as well. */
static bool is_home(const struct candidate *one)
{
    struct stat info;
    int folder = open(one->path, O_RDONLY | O_DIRECTORY);
    if (folder < 0)
        return false;
    bool known = fstat(folder, &info) == 0;
    close(folder);
    const char *name = strrchr(one->path, '/');
    bool by_time = one->shared && name && strcmp(name, strrchr(one->wanted, '/')) == 0;
    return known && has_identity(&info, &home, by_time);
}

/* The folder's identity comes before its place. */
void try_home_in_mounts(const char *argument)
{
    search(read_identity(argument, &home), is_home);
}
