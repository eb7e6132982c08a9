/* Runs the workload only in the turns that the worker gives, and adds those up.
 *
 * A sleep or a disk request would go on while the workload is stopped, and so cost nothing. So a
 * turn does not end while the workload waits: only when it has work to do again. */
#include "stopwatch.h"

#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LOOK_EVERY_NS 500000 /* how often a waiting workload is looked at */
#define PAUSE_NS 200000 /* the time that a process gets to act on SIGSTOP */
#define SLICE_NS 100000

static struct child *workload;
static enum ending ending = TIMED_OUT; /* which here means that only the turn is over */
static int64_t counted_ns, turn_began_ns;
static int64_t prolonged_ns; /* how much longer the turns lasted because the workload waited */
static int64_t parallel_ns;  /* the CPU time that it wanted beyond that of one CPU */

/* We share a CPU with the workload, so this clock stands still while we use that. */
static int64_t others_clock_ns(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return now_ns() - (used.tv_sec * NS_PER_S + used.tv_nsec);
}

int64_t turn_clock_ns(void)
{
    return counted_ns + others_clock_ns() - turn_began_ns;
}

/* Returns false if the workload is over. */
static bool run_until(int64_t deadline_ns)
{
    ending = await_child(workload, deadline_ns);
    return ending == TIMED_OUT || ending == MARKED;
}

/* A running process acts on SIGSTOP as soon as we give way, and if it is our child we hear of that.
 * One that sleeps must be woken, and the work goes on meanwhile. Were we back too soon from that,
 * the scheduler would hold us until its next tick. */
static bool pause_for_signal(int attempt, bool running, pid_t pid)
{
    bool our_child = pid == workload->pid;
    bool brief = running && !our_child && attempt < 4;
    workload->awaits_stop = running && our_child;
    bool alive = run_until(now_ns() + (brief ? PAUSE_NS / 10 : PAUSE_NS));
    workload->awaits_stop = false;
    return alive;
}

/* Since Linux 6.12, only a task with a shorter time slice gets a busy CPU as soon as it wakes.
 * Older kernels ignore the request. */
static void wake_promptly(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } scheduling = {0};
    prctl(PR_SET_TIMERSLACK, 1);
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) == 0 &&
        scheduling.policy == SCHED_OTHER) {
        scheduling.slice_ns = SLICE_NS;
        syscall(SYS_sched_setattr, 0, &scheduling, 0);
    }
}

/* Returns false if the workload is over, and otherwise leaves it stopped. */
static bool take_turn(int64_t length_ns)
{
    int64_t deadline_ns = now_ns() + length_ns;
    int64_t counted_before_ns = counted_ns, demand_before_ns = family_demand_ns();
    turn_began_ns = others_clock_ns();
    if (workload->pid) {
        continue_family();
    } else {
        start_child(workload);
        wake_promptly(); /* only now, so that the workload does not inherit it */
    }
    bool alive = run_until(deadline_ns);
    while (alive && family_is_waiting()) {
        int64_t looked_ns = now_ns();
        alive = run_until(looked_ns + LOOK_EVERY_NS);
        prolonged_ns += now_ns() - looked_ns;
    }
    alive = alive && stop_family(pause_for_signal);
    counted_ns = turn_clock_ns();
    int64_t beyond_ns = family_demand_ns() - demand_before_ns - (counted_ns - counted_before_ns);
    if (beyond_ns > length_ns / 10) /* A smaller excess is only our signals, or rounding. */
        parallel_ns += beyond_ns;
    return alive;
}

static void mark_totals(const char *key)
{
    struct family_totals totals = total_family();
    totals.cpu_ns += 1000 * workload->reaped_cpu_us;
    mark(key, "%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %d",
         counted_ns, totals.cpu_ns, totals.queued_ns, prolonged_ns, parallel_ns, totals.peak_bytes,
         totals.refused);
}

enum ending run_in_turns(struct child *child, struct worker_order order, const struct milestones *reached)
{
    struct milestones told = {0};
    workload = child;
    set_helpers_aside();
    mark_totals("at.start");
    while (take_turn(order.length_ns)) {
        bool is_news = reached->ready != told.ready || reached->first_event != told.first_event;
        if (reached->ready != told.ready)
            mark_totals("at.ready");
        told = *reached;
        if (!ask_worker(is_news ? AT_MILESTONE : STOPPED, &order))
            return CALLED_OFF;
    }
    mark_totals("at.end");
    return ending;
}
