/* What a user gives the Slurm plugin: --isolate, its inherited copy, a partition's name and a
 * task's second word. The input is these and the admin's enforce= list, separated by NULs. */
#include "../../plugins/slurm/option.c"
#include "../../plugins/slurm/step.c"
#include "../../plugins/slurm/task.c"
#include "fuzz.h"

static const char *inherited;

spank_err_t spank_getenv(spank_t spank, const char *name, char *value, int room)
{
    return snprintf(value, (size_t)room, "%s", inherited) < room ? ESPANK_SUCCESS : ESPANK_NOSPACE;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char site[] = "heptare-arms 1\nsurvey {}\narm native\nshare 1\narm podman\nend\n";
    if (!offered.text)
        parse_arms(&offered, strdup(site), strlen(site));
    char *parts[5];
    for (int at = 0; at < 5; at++) {
        size_t length = strnlen((const char *)bytes, size);
        parts[at] = text_of(bytes, length);
        size_t used = length < size ? length + 1 : length;
        bytes += used;
        size -= used;
    }
    const char *name = parts[0];
    bool known = !strcmp(name, "native") || !strcmp(name, "podman") || !strcmp(name, SURVEY);
    assert((take_option(0, name, 0) == 0) == known);

    struct job job = {0};
    *asked = '\0';
    inherited = parts[1];
    find_asked_arm(NULL, &job);
    assert(!*job.asked == !*inherited);
    listed(parts[2], parts[4]);
    may_be_table(parts[3]);
    for (int at = 0; at < 5; at++)
        free(parts[at]);
    return 0;
}
