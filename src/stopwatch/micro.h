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
/* Repeats the operation for the time allowed, and returns its mean duration. */
double repeated_ns(void (*operation)(void));
void report(double value); /* under the microbenchmark's own name */
void run_in_child(const char *name, void (*run)(void)); /* so that its failure costs no other */
_Noreturn void give_up_on(const char *call);
#define MUST(call) ((call) < 0 ? give_up_on(#call) : (void)0)
/* A partner is a child that sends back what it gets, or only takes it if `to` is -1. */
void start_partner(int from, int to, size_t size);
void await_answer(int from);

/* micro_calls.c */
int make_file(const char *path, size_t size);
double select_ns(int descriptor);

#endif
