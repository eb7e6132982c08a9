/* Preloaded into pbpb by accuracy_study.py: each event takes 5% more CPU time, and the first event
 * and the exit each take half a second more. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EVENT_SHARE 0.05
#define ONCE_S 0.5

static double event_began_s;

static double cpu_s(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static void spin(double seconds)
{
    for (double until_s = cpu_s() + seconds; cpu_s() < until_s;)
        continue;
}

static void spin_once(void)
{
    spin(ONCE_S);
}

/* The workload's marks are single bytes, on the descriptors 3 for ready and 4 for an event. */
ssize_t write(int descriptor, const void *bytes, size_t size)
{
    if (descriptor == 4 && size == 1)
        spin(EVENT_SHARE * (cpu_s() - event_began_s));
    ssize_t written = syscall(SYS_write, descriptor, bytes, size);
    if (descriptor == 3 && size == 1) {
        spin_once();
        atexit(spin_once);
    }
    if ((descriptor == 3 || descriptor == 4) && size == 1)
        event_began_s = cpu_s();
    return written;
}
