/* The protections against speculative execution that a process can switch on for itself. Its
 * children inherit them, also across exec. */
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* From linux/prctl.h, which lacks some of them on EL8. */
enum { GET_SPECULATION = 52, SET_SPECULATION = 53, SCHED_CORE = 62 };
enum { SPEC_NOT_AFFECTED = 0, SPEC_ENABLE = 2, SPEC_DISABLE = 4, SPEC_FORCE_DISABLE = 8 };
enum { CORE_GET = 0, CORE_CREATE = 1, CORE_THREAD = 0, CORE_THREAD_GROUP = 1 };

/* The first three have the kernel's numbers. */
enum mitigation { STORE_BYPASS, INDIRECT_BRANCH, L1D_FLUSH, CORE_SCHEDULING, MITIGATIONS };
static const char *const names[MITIGATIONS] = {"store_bypass", "indirect_branch", "l1d_flush",
                                               "core_scheduling"};

static bool cores_are_shared(void)
{
    char active = '0';
    int file = open("/sys/devices/system/cpu/smt/active", O_RDONLY | O_CLOEXEC);
    bool known = file >= 0 && read(file, &active, 1) == 1;
    if (file >= 0)
        close(file);
    return known && active == '1';
}

/* A node on which it is always on, or which has no need of it, protects a job as well. */
static bool is_protected(enum mitigation which)
{
    if (which == CORE_SCHEDULING) {
        uint64_t cookie = 0;
        if (prctl(SCHED_CORE, (unsigned long)CORE_GET, 0UL, (unsigned long)CORE_THREAD, &cookie) < 0)
            return errno == ENODEV; /* no core has a second thread */
        return cookie != 0;
    }
    int state = prctl(GET_SPECULATION, (unsigned long)which, 0UL, 0UL, 0UL);
    if (state < 0)
        return false;
    if (which == L1D_FLUSH) /* Here it is the flush that is enabled, and not the speculation. */
        return state & SPEC_ENABLE;
    return state == SPEC_NOT_AFFECTED || state & (SPEC_DISABLE | SPEC_FORCE_DISABLE);
}

static bool switched_on(enum mitigation which)
{
    if (which == CORE_SCHEDULING)
        return prctl(SCHED_CORE, (unsigned long)CORE_CREATE, 0UL, (unsigned long)CORE_THREAD_GROUP,
                     0UL) == 0;
    /* The kernel would agree, and kill the job with SIGBUS when it next runs on a shared core. */
    if (which == L1D_FLUSH && cores_are_shared()) {
        errno = EOPNOTSUPP;
        return false;
    }
    unsigned long state = which == L1D_FLUSH ? SPEC_ENABLE : SPEC_FORCE_DISABLE;
    return prctl(SET_SPECULATION, (unsigned long)which, state, 0UL, 0UL) == 0;
}

bool mitigate(const char *name)
{
    for (enum mitigation which = 0; which < MITIGATIONS; which++) {
        if (strcmp(name, names[which]) != 0)
            continue;
        if (switched_on(which))
            return true;
        int refusal = errno;
        bool protected = is_protected(which);
        errno = refusal;
        return protected;
    }
    errno = EINVAL;
    return false;
}

void list_mitigations(char *text, size_t room)
{
    *text = '\0';
    for (enum mitigation which = 0; which < MITIGATIONS; which++) {
        size_t used = strlen(text);
        if (is_protected(which))
            snprintf(text + used, room - used, "%s%s", used ? " " : "", names[which]);
    }
}
