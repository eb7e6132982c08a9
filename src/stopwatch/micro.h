/* The microbenchmarks. Each runs in a process of its own, and reports one metric. */
#ifndef MICRO_H
#define MICRO_H

#include "stopwatch.h"

struct micro {
    const char *name;
    void (*run)(void);
};
extern const struct micro call_micros[], process_micros[], network_micros[], file_micros[];

/* micro_steps.c */
extern char *stopwatch_path;
void run_micro(const struct micro *micro);
int64_t begin_repeating(void); /* sets the alarm for a hang, and returns the time allowed */
void report(double value); /* under the microbenchmark's own name */
void run_in_child(const char *name, void (*run)(void)); /* so that its failure costs no other */
_Noreturn void give_up_on(const char *call);
#define MUST(call) ((call) < 0 ? give_up_on(#call) : (void)0)
/* A partner is a child that sends back what it gets, or only takes it if `to` is -1. */
void start_partner(int from, int to, size_t size);
void await_answer(int from);

/* An operation is compiled into the loop that times it. Under some speculation mitigations, each
 * return that follows a system call is mispredicted, and ours would count as the call's time. */
#define INLINED static inline __attribute__((always_inline))

/* The clock may be a system call itself, so it is read only between batches, which grow. */
INLINED double mean_ns(void (*operation)(void), int64_t least_ns)
{
    int64_t began_ns = now_ns(), took_ns = 0, done = 0;
    for (int64_t batch = 1; took_ns < least_ns; took_ns = now_ns() - began_ns) {
        batch = took_ns < least_ns / 16 ? done + 1 : batch;
        for (int64_t left = batch; left > 0; left--)
            operation();
        done += batch;
    }
    return (double)took_ns / (double)done;
}

/* Repeats the operation for the time allowed, and returns its mean duration. */
INLINED double repeated_ns(void (*operation)(void))
{
    int64_t allowed_ns = begin_repeating();
    mean_ns(operation, allowed_ns / 10);
    return mean_ns(operation, allowed_ns);
}

/* micro_calls.c */
int make_file(const char *path, size_t size);
double select_ns(int descriptor);

#endif
