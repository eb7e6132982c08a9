#ifndef HEPTARE_STARTER_H
#define HEPTARE_STARTER_H

#include <stdbool.h>
#include <stdio.h>

FILE *open_ad(const char *variable, const char *name);
bool is_sshd(char **words);
bool is_pid_namespace_init(char **words);
bool works_in_sandbox(void);
void report_node_fault(const char *why);
void report_status_as_init(int status);

#endif
