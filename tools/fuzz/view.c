/* What the inner launcher says that it sees, as the outer one checks it. */
#include "../../plugins/launcher/launcher.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct line arm[] = {
        {"arm", "confined"}, {"expect", "mnt"}, {"see", "no_new_privs 1"}, {"end", ""}};
    static struct launch launch = {.arm = arm};
    static struct view inside;
    take(&inside, sizeof inside, &bytes, &size);
    launch.readings.evidence = 0;
    *launch.fault = '\0';
    bool isolated = is_isolated(&launch, &inside, getpid());
    assert(isolated == !*launch.fault && launch.readings.evidence < 1 << EVIDENCE_KINDS);
    return 0;
}
