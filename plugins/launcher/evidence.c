/* Whether the inner launcher is where the arm says that it would be. */
#include "launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct view *filling;
static size_t filled;

static void keep(const char *key, const char *value)
{
    if (filled == MAX_SIGHTS)
        return;
    snprintf(filling->sights[filled].key, sizeof filling->sights->key, "%s", key);
    snprintf(filling->sights[filled++].value, sizeof filling->sights->value, "%s", value);
}

void take_view(struct view *view)
{
    filling = view;
    filled = 0;
    look_around(keep);
}

static const char *sight(const struct view *view, const char *key)
{
    for (size_t at = 0; at < MAX_SIGHTS; at++)
        if (strcmp(view->sights[at].key, key) == 0)
            return view->sights[at].value;
    return "";
}

/* What could not be read on either side proves nothing. */
static bool differs(const struct view *inside, const struct view *outside, const char *kind)
{
    const char *key = strcmp(kind, "kernel") == 0 ? "boot_id" : kind;
    const char *in = sight(inside, key), *out = sight(outside, key);
    return (*in && *out && strcmp(in, out) != 0) ||
           (strcmp(kind, "seccomp") == 0 && differs(inside, outside, "seccomp_filters"));
}

/* Each line is ID:CONTROLLERS:PATH. Each of the inner one's paths must be ours, or lie below it. */
static bool shares_cgroups(pid_t inner)
{
    char path[64], *ours = NULL, *theirs = NULL;
    size_t our_room = 0, their_room = 0;
    snprintf(path, sizeof path, "/proc/%d/cgroup", inner);
    FILE *our_list = fopen("/proc/self/cgroup", "re"), *their_list = fopen(path, "re");
    bool shared = true;
    for (ssize_t size; our_list && shared && (size = getline(&ours, &our_room, our_list)) > 1;) {
        size -= ours[size - 2] == '/' ? 2 : 1;
        shared = their_list && getline(&theirs, &their_room, their_list) > size &&
                 strncmp(ours, theirs, (size_t)size) == 0 && strchr("/\n", theirs[size]);
    }
    if (our_list)
        fclose(our_list);
    if (their_list)
        fclose(their_list);
    free(ours);
    free(theirs);
    return shared;
}

bool is_isolated(struct launch *launch, struct view *inside, pid_t inner)
{
    static struct view outside;
    take_view(&outside);
    for (size_t at = 0; at < MAX_SIGHTS; at++) {
        inside->sights[at].key[sizeof inside->sights->key - 1] = '\0';
        inside->sights[at].value[sizeof inside->sights->value - 1] = '\0';
    }
    for (int kind = 0; kind < EVIDENCE_KINDS; kind++)
        launch->readings.evidence |= differs(inside, &outside, evidence_kinds[kind]) << kind;
    EACH_LINE(line, launch->arm + 1, "expect")
        if (!differs(inside, &outside, line->value))
            return FAULT(launch, "the isolation was not active: %s is as outside", line->value);
    EACH_LINE(line, launch->arm + 1, "see") {
        bool seen = false;
        for (size_t at = 0; at < MAX_SIGHTS; at++) {
            const char *wanted = after_word(line->value, inside->sights[at].key);
            seen |= wanted && strstr(inside->sights[at].value, wanted);
        }
        if (!seen)
            return FAULT(launch, "the isolation was not active: it lacked %s", line->value);
    }
    return shares_cgroups(inner) ||
           FAULT(launch, "the runtime left the job's cgroup, and with that its limits");
}
